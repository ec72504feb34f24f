"""Files of transcripts without audio: JSON Lines, tables, ids with text, and sclite's trn."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from senone.corpus.delimited import SEPARATORS, split_cells, split_rows
from senone.corpus.naming import composed
from senone.errors import Problem, SenoneError
from senone.files import all_lines
from senone.interfaces import Place
from senone.scoring.rates import Reference

# Sphinx puts a score after the id.
TRN = re.compile(r"([^\t]*)\t?\(([^()]+?)(?: -\d+)?\)\s*")
DELIMITED = re.compile(r'(?:"[^"]*"|[^\s,;|"]+)([,;|])|"[^"]*"(\t)')
HEADINGS = {"id": "id", "speaker": "speaker"} | dict.fromkeys(
    ("text", "transcript", "transcription", "sentence"), "text"
)
TOO_WIDE = "With more than two columns, a header must name the id and the text."

Parser = Callable[[str], Reference]


@dataclass(frozen=True)
class _Table:
    separator: str
    names: list[str | None]

    def rows(self, lines: list[str], first: int) -> Iterator[tuple[int, list[str]]]:
        """A quoted cell may go on in a line that has too few cells to be a row itself."""

        def begins_row(line: str) -> bool:
            return line.partition('"')[0].count(self.separator) >= len(self.names) - 1

        return split_rows(lines, first, self.separator, begins_row)

    def __call__(self, cells: list[str]) -> Reference:
        # Cells beyond the last column are the rest of a text with unquoted commas.
        last = len(self.names) - 1
        if self.separator == "\t" and len([*filter(str.strip, cells[last:])]) > 1:
            raise ValueError(TOO_WIDE if last == 1 else "This row has more cells than the header.")
        cells[last:] = [" ".join(cells[last:])]
        row = {name: cell.strip() for name, cell in zip(self.names, cells, strict=False)}
        return Reference(row.get("id", ""), row.get("text", ""), row.get("speaker") or None)


def read_transcripts(path: Path) -> list[Reference]:
    """Read references or hypotheses, in the format that most of the lines have."""
    parse, rows = _rows([line.removesuffix("\n") for _, line in all_lines(path)])
    transcripts, problems = [], []
    first_lines: dict[str, int] = {}
    for line, row in rows:
        try:
            found = parse(row)
            if not (name := composed(found.id)):
                raise ValueError("This line has no id.")
            if (first := first_lines.setdefault(name, line)) != line:
                raise ValueError(f'The id "{name}" is also on line {first}.')
            transcripts.append(
                Reference(name, found.text, found.speaker and composed(found.speaker))
            )
        except ValueError as error:
            problems.append(Problem(str(error), Place(path, line)))
    if problems:
        raise SenoneError(problems)
    return transcripts


def _rows(lines: list[str]) -> tuple[Callable[[Any], Reference], Iterable[tuple[int, Any]]]:
    """A parser, and what it takes of each numbered row."""
    filled = [(line, text) for line, text in enumerate(lines, 1) if text.strip(" \t,;")]
    for line, text in filled[:10]:
        if table := _table_below(text):
            return table, table.rows(lines, line)
    parse = _parser_for([text for _, text in filled[:1000]])
    return parse, parse.rows(lines, 0) if isinstance(parse, _Table) else filled


def _table_below(header: str) -> _Table | None:
    for separator in SEPARATORS:
        names = [HEADINGS.get(cell.strip().lower()) for cell in split_cells(header, separator)]
        if "id" in names and "text" in names:
            return _Table(separator, names)
    return None


def _parser_for(texts: list[str]) -> Parser | _Table:
    def usually(test: Callable[[str], object]) -> bool:
        return 2 * sum(bool(test(text)) for text in texts) > len(texts)

    if usually(re.compile(r'\s*\{\s*"').match) or (texts and texts[0].strip() in ("{", "[")):
        return _from_json
    if usually(TRN.fullmatch):
        return _from_trn
    if usually(lambda text: "\t" in text and not text.startswith('"')):
        return _Table("\t", ["id", "text"])
    if usually(DELIMITED.match):
        match = next(filter(None, map(DELIMITED.match, texts)))
        return _Table(match[1] or match[2], ["id", "text"])
    return _from_spaces


def _from_json(text: str) -> Reference:
    try:
        record = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"Each line must be one JSON object ({error.msg}).") from None
    except RecursionError:
        raise ValueError("This line is nested too deeply.") from None
    match record:
        case {"id": str() | int() as name, "text": str() as words}:
            speaker = record.get("speaker")
            return Reference(str(name), words, None if speaker in (None, "") else str(speaker))
    raise ValueError('Each line must be a JSON object with an "id" and a "text".')


def _from_trn(text: str) -> Reference:
    if not (match := TRN.fullmatch(text)):
        raise ValueError("This line does not end with its id in parentheses, as the others do.")
    return Reference(match[2].strip(), match[1].strip())


def _from_spaces(text: str) -> Reference:
    name, *words = text.split() or [""]
    return Reference(name, " ".join(words))
