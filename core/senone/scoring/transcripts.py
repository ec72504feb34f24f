"""Files of transcripts without audio: JSON Lines, tables, ids with text, and sclite's trn."""

import csv
import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from senone.errors import Problem, SenoneError
from senone.files import open_text
from senone.interfaces import Place
from senone.scoring.rates import Reference

# Sphinx puts a score after the id.
TRN = re.compile(r"([^\t]*)\t?\(([^()]+?)(?: -\d+)?\)\s*")
DELIMITED = re.compile(r'(?:"[^"]*"|[^\s,;|"]+)([,;|])|"[^"]*"(\t)')
HEADINGS = {"id": "id", "text": "text", "transcript": "text", "speaker": "speaker"}

Parser = Callable[[str], Reference]


def read_transcripts(path: Path) -> list[Reference]:
    """Read references or hypotheses, in the format that most of the lines have."""
    with open_text(path) as stream:
        lines = [(line, text) for line, text in enumerate(stream, 1) if text.strip(" \t\n,;")]
    for index, (_, text) in enumerate(lines[:10]):
        if parse := _parser_below(text):
            del lines[: index + 1]
            break
    else:
        parse = _parser_for([text for _, text in lines[:1000]])

    transcripts, problems = [], []
    first_lines: dict[str, int] = {}
    for line, text in lines:
        try:
            transcript = parse(text)
            if not transcript.id:
                raise ValueError("This line has no id.")
            if (first := first_lines.setdefault(transcript.id, line)) != line:
                raise ValueError(f'The id "{transcript.id}" is also on line {first}.')
            transcripts.append(transcript)
        except (ValueError, csv.Error) as error:
            problems.append(Problem(str(error), Place(path, line)))
    if problems:
        raise SenoneError(problems)
    return transcripts


def _parser_below(header: str) -> Parser | None:
    """For the rows of a table, if this line is its header."""
    for delimiter in "\t,;|":
        names = [HEADINGS.get(cell.strip(' \n"').lower()) for cell in header.split(delimiter)]
        if "id" in names and "text" in names:
            return partial(_from_table, delimiter, names)
    return None


def _parser_for(texts: list[str]) -> Parser:
    def usually(test: Callable[[str], object]) -> bool:
        return 2 * sum(bool(test(text)) for text in texts) > len(texts)

    if usually(re.compile(r'\s*\{\s*"').match) or (texts and texts[0].strip() in ("{", "[")):
        return _from_json
    if usually(TRN.fullmatch):
        return _from_trn
    if usually(lambda text: "\t" in text and not text.startswith('"')):
        return _from_tabs
    if usually(DELIMITED.match):
        match = next(filter(None, map(DELIMITED.match, texts)))
        return partial(_from_table, match[1] or match[2], ["id", "text"])
    return _from_spaces


def _from_json(text: str) -> Reference:
    try:
        record = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"Each line must be one JSON object ({error.msg}).") from None
    match record:
        case {"id": str() | int() as name, "text": str() as words}:
            speaker = record.get("speaker")
            return Reference(str(name), words, None if speaker in (None, "") else str(speaker))
    raise ValueError('Each line must be a JSON object with an "id" and a "text".')


def _from_trn(text: str) -> Reference:
    if not (match := TRN.fullmatch(text)):
        raise ValueError("This line does not end with its id in parentheses, as the others do.")
    return Reference(match[2].strip(), match[1].strip())


def _from_table(delimiter: str, names: list[str | None], text: str) -> Reference:
    cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    # Cells beyond the last column are the rest of a text with unquoted commas.
    cells[len(names) - 1 :] = [" ".join(cells[len(names) - 1 :])]
    row = {name: cell.strip() for name, cell in zip(names, cells, strict=False)}
    return Reference(row.get("id", ""), row.get("text", ""), row.get("speaker") or None)


def _from_tabs(text: str) -> Reference:
    name, _, words = text.partition("\t")
    if "\t" in words.strip():
        raise ValueError("With more than two columns, a header must name the id and the text.")
    return Reference(name.strip(), words.strip())


def _from_spaces(text: str) -> Reference:
    name, *words = text.split() or [""]
    return Reference(name, " ".join(words))
