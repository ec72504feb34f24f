"""Praat's TextGrid files. The long form is the short form with labels between the values."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from senone.errors import SenoneError
from senone.interfaces import Place

from .tiers import Interval, Tier, read_annotation

VALUE = re.compile(r'"((?:[^"]++|"")*+)"|(?<![^\s=])(-?[\d.]++(?:[eE][-+]?\d+)?)(?!\S)|!.*')


class _Values:
    """The strings and numbers of a file, in order."""

    def __init__(self, path: Path) -> None:
        self.source = read_annotation(path)
        self.found: Iterator[re.Match[str]] = filter(_is_value, VALUE.finditer(self.source))
        self.line, self.position = 1, 0

    def text(self) -> str:
        return " ".join(self._next(1, "text in quotes").replace('""', '"').split())

    def number(self) -> float:
        if not math.isfinite(number := float(self._next(2, "a number"))):
            raise ValueError("this number is too large")
        return number

    def _next(self, group: int, kind: str) -> str:
        if not (value := next(self.found, None)):
            raise ValueError("it ends too early")
        self.line += self.source.count("\n", self.position, value.start())
        self.position = value.start()
        if value[group] is None:
            raise ValueError(f"{kind} should stand here")
        return value[group]


def _is_value(found: re.Match[str]) -> bool:
    return found.lastindex is not None


def read_textgrid(path: Path) -> list[Tier]:
    values = _Values(path)
    try:
        if not values.text().startswith("ooTextFile") or values.text() != "TextGrid":
            raise ValueError("it does not begin as one")
        values.number(), values.number()
        return [tier for _ in range(int(values.number())) if (tier := _tier(values))]
    except ValueError as error:
        message = f"This is not a valid TextGrid: {error}."
        raise SenoneError(message, Place(path, values.line)) from None


def _tier(values: _Values) -> Tier | None:
    """The next tier, unless it marks points."""
    has_intervals, name = values.text() == "IntervalTier", values.text()
    values.number(), values.number()
    intervals = []
    for _ in range(int(values.number())):
        start = values.number()
        end = values.number() if has_intervals else start
        if text := values.text():
            intervals.append(Interval(start, end, text, values.line))
    return Tier(name, intervals) if has_intervals else None
