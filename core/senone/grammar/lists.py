"""Lists of phrases, for a grammar or as hotwords: one on each line, or in each row of a table."""

import re
from dataclasses import dataclass
from pathlib import Path

from senone.corpus.delimited import MAYBE_THOUSANDS, SEPARATORS, split_cells
from senone.errors import SenoneError
from senone.files import plain_suffix
from senone.interfaces import Place

from .rules import INTENT

TABLE_SUFFIXES, OPENING_ROWS = (".csv", ".tsv"), 10
SURE_HEADING = re.compile(r"(phrase|sentence|utterance|example|(hot|key) ?word)s?")
LIKELY_HEADINGS = ("text", "word", "words", "term", "terms", "command", "commands", "name", "names")
"""These could also be a phrase, or an intent."""
WEIGHT = re.compile(r"(weight|boost|count)s?")
NUMBER = re.compile(r"[-+]?(\d{1,20}([.,]\d*)?|[.,]\d+)(e[-+]?\d\d?)?", re.IGNORECASE)
SEPARATOR = re.compile(r"[;；、]|(?<=\D),(?=\S)")
LONGEST_PHRASE = 10_000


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
    is_table, separator = plain_suffix(Path(file)) in TABLE_SUFFIXES, "\t"
    if is_table:
        separator = max(SEPARATORS, key=lambda mark: sum(mark in line for _, line in lines))
    rows = [(Place(file, n), _cells(line, separator, Place(file, n))) for n, line in lines]
    rows = [(place, cells) for place, cells in rows if any(cells)]
    for at, (place, cells) in enumerate(rows[:OPENING_ROWS]):
        if (is_table or len(cells) > 1) and (
            columns := _columns(cells, remarks, at == 0 and is_table, place)
        ):
            return [_by_heading(*row, columns, len(cells), separator) for row in rows[at + 1 :]]
    for place, (phrase, *_) in () if is_table else rows:
        if mark := SEPARATOR.search(phrase):
            advice = (
                "Put each phrase on a line of its own, with tabs between columns; or save a .csv."
            )
            raise SenoneError(f'What "{mark[0]}" separates is unclear. {advice}', place)
    return [_by_order(*row, remarks[0], separator) for row in rows]


def _cells(line: str, separator: str, place: Place) -> list[str]:
    if len(line) > LONGEST_PHRASE:
        raise SenoneError("This line is too long. Put each phrase on one of its own.", place)
    if line.count('"') % 2 and re.search(f'(^|[{separator}]) *"', line):
        raise SenoneError("A quote is left open. Keep each phrase on one line.", place)
    return [cell.strip() for cell in split_cells(line, separator)]


def _columns(
    cells: list[str], remarks: tuple[str, ...], opens_table: bool, place: Place
) -> list[int | None] | None:
    """If this is a header: where the phrase, the weight and the remark are."""
    names = [cell.casefold() for cell in cells]
    weight = next((at for at, name in enumerate(names) if WEIGHT.fullmatch(name)), None)
    remark = next((names.index(name) for name in remarks if name in names), None)
    has_others = (weight, remark) != (None, None)
    sure = [at for at, name in enumerate(names) if SURE_HEADING.fullmatch(name)]
    likely = [names.index(name) for name in LIKELY_HEADINGS if name in names]
    if any(NUMBER.fullmatch(name) for name in names):
        return None
    if not (sure or (likely and (has_others or (opens_table and likely[0] == 0)))):
        if opens_table and len(names) > 1 and remarks[0] in names:
            raise SenoneError('No column is headed "phrase". Name one so.', place)
        return None
    phrase = [*sure, *likely][0]
    if remark is None and remarks[0] == INTENT and len(names) == 2 + (weight is not None):
        other = min({*range(len(names))} - {phrase, weight})
        remark = other if names[other] in ("command", "name", "action", "meaning") else None
    return [phrase, weight, remark]


def _by_heading(
    place: Place, cells: list[str], columns: list[int | None], width: int, separator: str
) -> Phrase:
    if any(cells[width:]):
        raise SenoneError("This row has more cells than the header. Put quotes around each.", place)
    text, weight, remark = ("" if at is None or at >= len(cells) else cells[at] for at in columns)
    return Phrase(text, place, _number(weight, place, separator) if weight else None, remark)


def _by_order(place: Place, cells: list[str], remark: str, separator: str) -> Phrase:
    text, *rest = cells
    weights = [_number(cell, place, separator) for cell in rest if NUMBER.fullmatch(cell)]
    others = [cell for cell in rest if cell and not NUMBER.fullmatch(cell)]
    if weights[1:] or others[1:]:
        raise SenoneError(f"Give the columns a header: phrase, weight or {remark}.", place)
    return Phrase(text, place, weights[0] if weights else None, "".join(others))


def _number(cell: str, place: Place, separator: str) -> float:
    # Where semicolons part the cells, a point may part the thousands.
    if MAYBE_THOUSANDS.fullmatch(cell) and ("," in cell or separator == ";"):
        raise SenoneError(f'"{cell}" could be thousands or decimals. Write it otherwise.', place)
    if not NUMBER.fullmatch(cell):
        raise SenoneError(f'The weight "{cell}" is not a number.', place)
    return float(cell.replace(",", "."))
