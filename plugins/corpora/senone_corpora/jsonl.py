"""JSON Lines: an object for each utterance."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from senone.corpus.naming import named
from senone.errors import Problem, SenoneError
from senone.files import numbered_lines
from senone.interfaces import Place, ReadOptions, Utterance

from .fields import check_choices, known_columns, millisecond_fields, utterance_from
from .locating import AudioFinder
from .manifest import Manifest, audio_finder

# Numbers stay as written, so that the id 1.10 is not 1.1. NaN is how pandas writes null.
DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda word: None if word == "NaN" else word
)


class JsonLines(Manifest):
    suffixes = (".jsonl", ".ndjson", ".json")

    def names_audio(self, line: str, finder: AudioFinder) -> bool:
        return line.startswith("{") and any(map(finder.names_audio, line.split('"')))

    def read(self, path: Path, options: ReadOptions) -> list[Utterance]:
        @cache
        def columns_of(keys: tuple[str, ...]) -> tuple[dict[str, int], list[str]]:
            columns = known_columns(keys, options.columns)
            check_choices(options.columns, columns, keys)
            if "audio" not in columns:
                raise ValueError(
                    f"No key names the audio among: {', '.join(keys)}. Choose one in `columns`,"
                    " or with --column audio=KEY."
                )
            return columns, millisecond_fields(keys, columns)

        finder = audio_finder(path, options.root)
        utterances, problems = [], []
        for number, line in numbered_lines(path):
            place = Place(path, number)
            if line == "{" or line.startswith("["):
                raise SenoneError("This is not JSON Lines. Write one object on each line.", place)
            try:
                row = _object(line)
                keys = tuple(row)
                columns, in_ms = columns_of(keys)
                given = {field: keys[at] for field, at in columns.items()}
                fields = {
                    f: _text(key, row[key]) for f, key in given.items() if row[key] is not None
                }
                utterances.append(utterance_from(fields, in_ms, finder, place))
            except ValueError as error:
                problems.append(Problem(str(error), place))
        if problems:
            raise SenoneError(problems)
        return named(utterances)


def _object(line: str) -> dict[str, Any]:
    try:
        row = DECODER.decode(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"This is not valid JSON: {error.msg} (column {error.colno}).") from None
    except RecursionError:
        raise ValueError("This line is nested too deeply.") from None
    if not isinstance(row, dict):
        raise ValueError("This line is not a JSON object.")
    return row


def _text(key: str, value: object) -> str:
    if isinstance(value, dict):
        value = value.get("path")  # As Hugging Face's datasets write audio.
    if not isinstance(value, str):
        raise ValueError(f'The value of "{key}" must be a string or a number.')
    return value.strip()
