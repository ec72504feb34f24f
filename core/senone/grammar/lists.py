"""Lists of phrases, for a grammar or as hotwords: one on each line, or in each row of a table."""

import csv
import math
import re
from dataclasses import dataclass
from pathlib import Path

from senone.errors import SenoneError
from senone.interfaces import Place

TABLE_SUFFIXES, OPENING_ROWS = (".csv", ".tsv"), 10
PHRASE = re.compile(r"(phrase|text|sentence|utterance|command|(hot|key)? ?word|term|name)s?")
WEIGHT = re.compile(r"(weight|boost|count)s?")


@dataclass(frozen=True)
class Phrase:
    text: str
    place: Place | None = None
    weight: float | None = None
    remark: str = ""
    """A grammar's intent, or a hotword's phones."""


def parse_phrases(text: str, file: str, remarks: tuple[str, ...]) -> list[Phrase]:
    """`remarks` are the headings of that column. Without a header, the phrase comes first, and of
    the other cells a number is its weight."""
    lines = [
        (number, line)
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip() and not line.lstrip().startswith("#")
    ]
    is_table, separator = Path(file).suffix.lower() in TABLE_SUFFIXES, "\t"
    if is_table:
        separator = max("\t;|,", key=lambda mark: sum(mark in line for _, line in lines))
    rows = [(Place(file, number), _cells(line, separator)) for number, line in lines]
    rows = [(place, cells) for place, cells in rows if any(cells)]
    for at, (_, cells) in enumerate(rows[:OPENING_ROWS]):
        headings = [cell.casefold() for cell in cells]
        if (is_table or len(cells) > 1) and _is_header(headings, remarks, at == 0):
            return [_by_heading(*row, headings, remarks) for row in rows[at + 1 :]]
    return [_by_order(*row, remarks[0]) for row in rows]


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator)) if '"' in line else line.split(separator)
    return [cell.strip() for cell in cells]


def _is_header(cells: list[str], remarks: tuple[str, ...], is_first: bool) -> bool:
    """A lone word further down is a phrase."""
    others = sum(cell in remarks or bool(WEIGHT.fullmatch(cell)) for cell in cells)
    return any(map(PHRASE.fullmatch, cells)) and (bool(others) or is_first)


def _by_heading(
    place: Place, cells: list[str], headings: list[str], remarks: tuple[str, ...]
) -> Phrase:
    if any(cells[len(headings) :]):
        raise SenoneError("This row has more cells than the header. Put quotes around each.", place)
    row = [*zip(headings, cells, strict=False)]
    text = next((cell for heading, cell in row if PHRASE.fullmatch(heading)), "")
    weight = next((cell for heading, cell in row if WEIGHT.fullmatch(heading)), "")
    if weight and _number(weight) is None:
        raise SenoneError(f'The weight "{weight}" is not a number.', place)
    remark = next((cell for heading, cell in row if heading in remarks), "")
    return Phrase(text, place, _number(weight), remark)


def _by_order(place: Place, cells: list[str], remark: str) -> Phrase:
    text, *rest = cells
    weights = [number for cell in rest if (number := _number(cell)) is not None]
    others = [cell for cell in rest if cell and _number(cell) is None]
    if weights[1:] or others[1:]:
        raise SenoneError(f"Give the columns a header: phrase, weight or {remark}.", place)
    return Phrase(text, place, weights[0] if weights else None, "".join(others))


def _number(cell: str) -> float | None:
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
