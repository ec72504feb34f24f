"""Faults in what the user supplied, as opposed to bugs."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from senone.interfaces import Place

MOST_SHOWN = 30


@dataclass(frozen=True)
class Problem:
    """What is wrong and what to do about it, in whole sentences."""

    message: str
    place: Place | None = None

    def __str__(self) -> str:
        return f"{self.place}  {self.message}" if self.place else self.message


class SenoneError(Exception):
    """One or more problems. The CLI prints them without a traceback."""

    def __init__(self, problems: str | Iterable[Problem], place: Place | None = None) -> None:
        self.problems = [Problem(problems, place)] if isinstance(problems, str) else [*problems]
        super().__init__(self.problems)

    def at(self, place: Place | None) -> list[Problem]:
        """The problems, with this place for any that has none."""
        return [Problem(problem.message, problem.place or place) for problem in self.problems]

    def shown(self) -> list[Problem]:
        """The problems, cut short if there are very many."""
        rest = len(self.problems) - MOST_SHOWN
        return self.problems[:MOST_SHOWN] + [Problem(f"... and {rest:,} more.")] * (rest > 0)

    def __str__(self) -> str:
        return "\n".join(map(str, self.shown()))


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else all of them."""
    known = sorted(choices)
    if close := get_close_matches(name.lower(), known, n=1):
        return f'Did you mean "{close[0]}"?'
    return f"The choices are: {', '.join(known)}." if known else "There are none to choose from."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
