"""Pronunciation dictionaries, as CMUdict, Kaldi and spreadsheets write them."""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from sys import intern
from typing import NamedTuple

from senone.errors import Problem, SenoneError
from senone.files import open_text
from senone.interfaces import Place
from senone.language.text import Normalizer

COMMENT = re.compile(r"^\s*(#|;;;|//).*|\s#.*")
DELIMITER = re.compile(r'(?:"[^"]+"|[^\s,;|]+) ?([,;|])|\S[^\t]*(\t)\s*\S')
VARIANT = re.compile(r"(?<=.)\(\d+\)$")
DECIMAL = re.compile(r"-?(\d*[.,]\d+(e[-+]?\d+)?|\d+e-\d+)", re.IGNORECASE)
STRESSED_VOWEL = re.compile(r"(A[AEHOWXY]|AXR|E[HRY]|I[HXY]|O[WY]|U[HWX])[012]", re.IGNORECASE)
FILLER_PHONE = re.compile(r"sil|spn|nsn|\+.+\+", re.IGNORECASE)
HEADINGS = (
    re.compile(r"(head)?words?|spelling|orthography|graphemes?|entry", re.IGNORECASE),
    re.compile(r"prob(ability)?|weight", re.IGNORECASE),
    re.compile(r"phones?|phonemes?|pron(unciations?)?|transcription|ipa|arpabet", re.IGNORECASE),
)


@dataclass(frozen=True, slots=True)
class Pronunciation:
    phones: tuple[str, ...]
    probability: float = 1.0
    place: Place | None = None


Lexicon = dict[str, list[Pronunciation]]


class _Row(NamedTuple):
    line: int
    entry: str
    fields: tuple[str, ...]
    """Phones and probabilities."""


def read_lexicon(path: Path, normalizer: Normalizer) -> Lexicon:
    """Read a word and its phones from each line. Fillers and phrases are left out."""
    rows = _read_rows(path)
    words = normalizer.vocabulary({row.entry: None for row in rows}, Place(path))
    symbols = {symbol for row in rows for symbol in row.fields}
    numbers = _probability_symbols(symbols, rows)
    fillers = set(filter(FILLER_PHONE.fullmatch, symbols))
    unstressed = _without_stress(symbols - numbers)

    plain: Lexicon = {}
    punctuated: Lexicon = {}
    problems = []
    for line, entry, fields in rows:
        place = Place(path, line)
        phones = tuple([unstressed[field] for field in fields if field not in numbers])
        # Further numbers are the probabilities of silence around the word.
        written = next(filter(numbers.__contains__, fields), "1")
        probability = float(written.replace(",", "."))
        if not entry:
            problems.append(Problem("There is no word before these phones.", place))
        elif not phones:
            problems.append(Problem(f'"{entry}" has no phones. Add them after the word.', place))
        elif not 0 < probability <= 1:
            message = f'"{entry}" has the probability {written}. It must be above 0 and at most 1.'
            problems.append(Problem(message, place))
        elif (word := words.get(entry)) and not fillers.issuperset(phones):
            lexicon = plain if normalizer.is_plain(entry, word) else punctuated
            _add(lexicon.setdefault(word, []), Pronunciation(phones, probability, place))
    if problems:
        raise SenoneError(problems)
    if not plain and not punctuated:
        raise SenoneError("This lexicon has no words.", Place(path))
    # "IN." is said "inch", so it must not count as a way to say "IN".
    return plain | {word: known for word, known in punctuated.items() if word not in plain}


def read_words(path: Path, normalizer: Normalizer) -> set[str]:
    """Those of a lexicon, or of a plain list."""
    entries = {row.entry: None for row in _read_rows(path)}
    if words := set(normalizer.vocabulary(entries, Place(path)).values()):
        return words
    raise SenoneError("There are no words in this file.", Place(path))


def _add(known: list[Pronunciation], new: Pronunciation) -> None:
    for index, old in enumerate(known):
        if old.phones == new.phones:
            known[index] = new if new.probability > old.probability else old
            return
    known.append(new)


def _read_rows(path: Path) -> list[_Row]:
    with open_text(path) as stream:
        texts = (COMMENT.sub("", text).rstrip().lstrip(" ") for text in stream)
        lines = [(line, text) for line, text in enumerate(texts, 1) if text.strip('\t ,;|"')]
    columns = None
    for (index, (_, text)), delimiter in product(enumerate(lines[:10]), (*"\t,;|", None)):
        if (not delimiter or delimiter in text) and (columns := _columns(_cells(text, delimiter))):
            del lines[: index + 1]
            break
    else:
        delimiter = _delimiter([text for _, text in lines[:1000]])
    rows = []
    for line, text in lines:
        cells = _cells(text, delimiter)
        if columns and delimiter and delimiter in text:
            cells = [cells[column] for column in columns if column < len(cells)] or [""]
        fields = tuple(map(intern, " ".join(cells[1:]).split()))
        rows.append(_Row(line, VARIANT.sub("", cells[0].strip()), fields))
    return rows


def _delimiter(texts: list[str]) -> str | None:
    """What follows the word on most lines, or None for spaces."""
    matches = map(DELIMITER.match, texts)
    found = Counter(match[1] or match[2] if match else None for match in matches)
    return found.most_common(1)[0][0] if found else None


def _cells(text: str, delimiter: str | None) -> list[str]:
    if not delimiter or delimiter not in text:
        return text.split()
    if '"' in text:
        with suppress(csv.Error):  # A lone quote is a letter, or SAMPA's stress mark.
            return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True, strict=True))
    return text.split(delimiter)


def _columns(cells: list[str]) -> list[int] | None:
    """Where a header puts the word, the probability if any, and the phones."""
    word, probability, phones = (
        [column for column, cell in enumerate(cells) if heading.fullmatch(cell.strip())][:1]
        for heading in HEADINGS
    )
    return word + probability + phones if word and phones else None


def _probability_symbols(symbols: set[str], rows: list[_Row]) -> set[str]:
    """Digits can be phones or tones, so "1" is a probability only in a column of them."""
    decimals = set(filter(DECIMAL.fullmatch, symbols))
    numbers = decimals | {"0", "1"}
    leading = 2 * sum(row.fields[0] in numbers for row in rows if row.fields) > len(rows)
    trailing = all(row.fields[-1] in numbers for row in rows if row.fields)
    return numbers if leading or trailing else decimals


def _without_stress(phones: set[str]) -> dict[str, str]:
    """Each phone without its stress digit, if the digits are ARPAbet's and not tones."""
    stressed = set(filter(STRESSED_VOWEL.fullmatch, phones))
    arpabet = 2 * len(stressed) > sum(phone[-1].isdigit() for phone in phones)
    return {phone: phone[:-1] if arpabet and phone in stressed else phone for phone in phones}
