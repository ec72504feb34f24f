"""Splitting delimited text into cells, as spreadsheets write it and as people type it.

The `csv` module lets one unclosed quote swallow the rows after it. Here a quote counts only if it
closes at the end of a cell, before the next row begins.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

SEPARATORS = "\t|;,"
TALLEST_CELL = 20
MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
"""Which of the two marks parts thousands depends on the country."""


@cache
def _cell(separator: str) -> re.Pattern[str]:
    mark = re.escape(separator)
    return re.compile(rf'(?: *"((?:[^"]|"")*+)" *|([^{mark}]*))(?:{mark})')


def split_cells(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split(separator)
    found = _cell(separator).findall(line + separator)
    return [plain or quoted.replace('""', '"') for quoted, plain in found]


def split_rows(
    lines: Sequence[str], first: int, separator: str, begins_row: Callable[[str], bool]
) -> Iterator[tuple[int, list[str]]]:
    """The rows from `lines[first]` on that are not blank, with their line numbers."""
    at = first
    while at < len(lines):
        is_open = lines[at].count('"') % 2
        height = _height(lines[at : at + TALLEST_CELL], separator, begins_row) if is_open else 1
        cells = split_cells(" ".join(lines[at : at + height]), separator)
        if any(map(str.strip, cells)):
            yield at + 1, cells
        at += height


def _height(lines: Sequence[str], separator: str, begins_row: Callable[[str], bool]) -> int:
    """How many of these lines the first row takes up, given that a quoted cell may break."""
    row = lines[0]
    for height, following in enumerate([*lines[1:], None], 1):
        cells = _cell(separator).findall(row + separator)
        if not any(re.match(r' *"(?:[^"]|"")*+$', plain) for _, plain in cells):
            return height
        if following is None or begins_row(following):
            break
        row += " " + following
    return 1
