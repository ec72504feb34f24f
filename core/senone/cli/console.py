"""Results go to stdout, and everything else to stderr. Users' text is never markup."""

import json
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from senone.errors import Problem, SenoneError

CONTROLS = dict.fromkeys((*range(32), *range(127, 160)), "�")
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def plain(text: object, style: str = "") -> Text:
    """Text that cannot move the cursor or change the terminal."""
    return Text(str(text).translate(CONTROLS), style)


def show_problem(problem: Problem, label: str = "note", style: str = "yellow") -> None:
    place = plain(f"{problem.place}  " if problem.place else "", "bold")
    err.print(Text.assemble((f"{label}: ", style), place, plain(problem.message)), soft_wrap=True)


def show_failure(problem: Problem) -> None:
    show_problem(problem, "error", "bold red")


def show_error(error: SenoneError | OSError) -> None:
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        error = SenoneError(f"{where}{error.strerror or error}.")
    for problem in error.shown():
        show_failure(problem)


def say(text: str, style: str = "") -> None:
    out.print(plain(text, style), soft_wrap=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False))


def table(*headings: str, left: int = 1) -> Table:
    """The first `left` columns hold words, and the rest figures."""
    result = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for number, heading in enumerate(headings):
        result.add_column(heading, justify="left" if number < left else "right", overflow="fold")
    return result


def sizes(counts: dict[str, int]) -> Text:
    return Text("\n").join(plain(f"{count:,} {part}") for part, count in counts.items())


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s" if seconds < 20 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
