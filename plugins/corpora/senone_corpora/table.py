"""CSV, TSV and the like, with or without a header."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from senone.corpus.delimited import SEPARATORS, split_cells, split_rows
from senone.corpus.naming import named
from senone.errors import Problem, SenoneError, counted
from senone.files import all_lines
from senone.interfaces import Place, ReadOptions, Utterance

from .fields import check_choices, known_columns, millisecond_fields, utterance_from
from .locating import AudioFinder, has_audio_suffix
from .manifest import OPENING_LINES, Manifest, audio_finder

Choices = Mapping[str, str | int]
Rows = list[tuple[int, list[str]]]

NAME_COLUMNS = (
    "Say which is which, by heading or number: --column audio=1 --column text=2, or in a spec's"
    " `columns`."
)


@dataclass(frozen=True)
class Opening:
    separator: str
    headings: list[str]
    """Empty for a table without a header."""
    first_row: int
    """The index of the line where the rows begin."""


class Table(Manifest):
    suffixes = (".csv", ".tsv", ".psv", ".tab", ".txt", ".list", ".lst")

    def names_audio(self, line: str, finder: AudioFinder) -> bool:
        return _separator_of_row(line, finder) is not None

    def read(self, path: Path, options: ReadOptions) -> list[Utterance]:
        lines = [line.removesuffix("\n") for _, line in all_lines(path)]
        finder = audio_finder(path, options.root)
        opening = _opening(lines[:OPENING_LINES], options.columns, finder)
        rows = self.rows(lines, opening, finder)
        if not rows:
            return []
        headings = opening.headings or [""] * _usual_width(rows, options.columns)
        try:
            columns = _columns(headings, rows, options.columns, finder)
        except ValueError as error:
            line = opening.first_row if opening.headings else rows[0][0]
            raise SenoneError(str(error), Place(path, line)) from None
        in_ms = millisecond_fields(headings, columns)
        # Some programs end every row but the header with a separator.
        if all(len(cells) > len(headings) and not cells[-1].strip() for _, cells in rows):
            rows = [(number, cells[:-1]) for number, cells in rows]
        utterances, problems = [], []
        for number, cells in rows:
            place = Place(path, number)
            if [cell.strip() for cell in cells] == opening.headings:
                continue  # Tables joined end to end repeat the header.
            try:
                fields = _fields(cells, headings, columns, opening.separator)
                utterances.append(utterance_from(fields, in_ms, finder, place))
            except ValueError as error:
                problems.append(Problem(str(error), place))
        if problems:
            raise SenoneError(problems)
        return named(utterances)

    def rows(self, lines: list[str], opening: Opening, finder: AudioFinder) -> Rows:
        def begins_row(line: str) -> bool:
            return self.names_audio(line, finder)

        return [*split_rows(lines, opening.first_row, opening.separator, begins_row)]


def _separator_of_row(line: str, finder: AudioFinder) -> str | None:
    """The separator that sets an audio file apart in this line, leaving its name shortest."""
    names = [
        (len(cell), len(cells) == 1, SEPARATORS.index(separator))
        for separator in SEPARATORS
        for cells in [split_cells(line, separator)]
        for cell in cells
        if finder.names_audio(cell.strip())
    ]
    if not names:
        return None
    return SEPARATORS[min(names)[2]]


def _opening(lines: list[str], chosen: Choices, finder: AudioFinder) -> Opening:
    """Find the header: of the lines above the first row, that with the most known headings."""
    by_heading = {field: name for field, name in chosen.items() if not str(name).isdecimal()}
    best, most = None, (0, 0)
    for at, line in enumerate(lines):
        if separator := _separator_of_row(line, finder):
            # One known word in a line with another separator is a title, not a header.
            if best and (most[0] > 1 or most[1] == 1 or best.separator == separator):
                return best
            if by_heading and at:
                return Opening(separator, split_cells(lines[at - 1], separator), at)
            return Opening(separator, [], _first_row(lines[: at + 1], separator))
        for separator in SEPARATORS:
            headings = [cell.strip() for cell in split_cells(line, separator)]
            merit = len(known_columns(headings, by_heading)), len(headings)
            if merit[0] and merit > most:
                best, most = Opening(separator, headings, at + 1), merit
    return best or Opening(max(SEPARATORS, key=lambda s: sum(s in line for line in lines)), [], 0)


def _first_row(lines: list[str], separator: str) -> int:
    """Where a table without known headings begins, given that the last line names audio."""
    rows = [[cell.strip() for cell in split_cells(line, separator)] for line in lines]
    if any(map(has_audio_suffix, rows[-1])):
        return len(lines) - 1
    # Without suffixes to go by, a line of two cells may be a row whose audio is missing.
    return next((at for at, row in enumerate(rows) if sum(map(bool, row)) > 1), len(lines) - 1)


def _usual_width(rows: Rows, chosen: Choices) -> int:
    """The columns of a table without a header. Separators in the text only widen a row."""
    filled = (max(at for at, cell in enumerate(cells, 1) if cell.strip()) for _, cells in rows)
    widths = sorted(width for width in filled if width > 1) or [1]
    numbers = [int(choice) for choice in chosen.values() if str(choice).isdecimal()]
    widest = max(len(cells) for _, cells in rows)
    return max(widths[len(widths) // 10], min(max(numbers, default=0), widest))


def _columns(
    headings: list[str], rows: Rows, chosen: Choices, finder: AudioFinder
) -> dict[str, int]:
    columns = known_columns(headings, chosen)
    check_choices(chosen, columns, headings)
    if "audio" not in columns:
        with_audio = (
            at
            for _, cells in rows[:OPENING_LINES]
            for at, cell in enumerate(cells[: len(headings)])
            if at != columns.get("text") and finder.names_audio(cell.strip())
        )
        if (audio := next(with_audio, None)) is None:
            raise ValueError(f"No column names audio files. {NAME_COLUMNS}")
        columns["audio"] = audio
    if "text" in columns or any(headings):
        return columns
    others = [at for at in range(len(headings)) if at not in columns.values()]
    if others == [0, 2]:
        distinct = len({cells[0] for _, cells in rows}) == len(rows)
        columns["id" if distinct else "speaker"] = others.pop(0)
    if len(others) > 1:
        raise ValueError(f"There are {len(headings)} columns and no known headings. {NAME_COLUMNS}")
    return columns | {"text": others[0]} if others else columns


def _fields(
    cells: list[str], headings: list[str], columns: Mapping[str, int], separator: str
) -> dict[str, str]:
    text = columns.get("text")
    if len(cells) <= max(columns["audio"], text or 0):
        raise ValueError(_misfit(cells, headings))
    if len(cells) > len(headings):
        # Spare cells can be put back only into a last column, and digits at its start are more
        # likely the decimals of the one before.
        is_last = text is not None and (text == len(headings) - 1 or _ends_at(headings, text))
        if text is None or not is_last or (len(headings) > 2 and cells[text].isdecimal()):
            raise ValueError(
                f"{_misfit(cells, headings)} Put quotes around a cell that holds {separator!r}."
            )
        cells = [*cells[:text], separator.join(cells[text:]).rstrip(separator + " ")]
    return {field: cells[at].strip() for field, at in columns.items() if at < len(cells)}


def _misfit(cells: list[str], headings: list[str]) -> str:
    return f"This row has {counted(len(cells), 'cell')}, and the table has {len(headings)}."


def _ends_at(headings: list[str], column: int) -> bool:
    return bool(headings[column]) and not any(headings[column + 1 :])
