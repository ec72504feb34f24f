"""Pronunciation dictionaries, as CMUdict, Kaldi and spreadsheets write them."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from sys import intern
from typing import NamedTuple

from senone.corpus.delimited import SEPARATORS, split_cells
from senone.errors import Problem, SenoneError
from senone.files import all_lines
from senone.interfaces import Place
from senone.language.text import Normalizer

COMMENT = re.compile(r"^\s*(#|;;;|//).*|\s#.*")
DELIMITER = re.compile(r'(?:"[^"]+"|[^\s,;|]+) ?([,;|])|\S[^\t]*(\t)\s*\S')
VARIANT = re.compile(r"(?<=.)\(\d+\)$")
DECIMAL = re.compile(r"-?(\d*[.,]\d+(e[-+]?\d+)?|\d+e[-+]\d+)", re.IGNORECASE)
STRESSED_VOWEL = re.compile(r"(A[AEHOWXY]|AXR|E[HRY]|I[HXY]|O[WY]|U[HWX])[012]", re.IGNORECASE)
FILLER_PHONE = re.compile(r"sil|spn|nsn|\+.+\+", re.IGNORECASE)
MOST_WHOLE_WORDS = 200
"""A small vocabulary may have one phone for each word. In a larger one, the spaces are missing."""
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
    fault: str | None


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
    for line, entry, fields, fault in rows:
        place = Place(path, line)
        phones = tuple([unstressed[field] for field in fields if field not in numbers])
        # Further numbers are the probabilities of silence around the word.
        written = next(filter(numbers.__contains__, fields), "1")
        probability = float(written.replace(",", "."))
        if not entry:
            problems.append(Problem("There is no word before these phones.", place))
        elif fault:
            problems.append(Problem(fault, place))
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
    _require_spaces(plain)
    # "IN." is said "inch", so it must not count as a way to say "IN".
    return plain | {word: known for word, known in punctuated.items() if word not in plain}


def read_words(path: Path, normalizer: Normalizer) -> set[str]:
    """Those of a lexicon, or of a plain list."""
    entries = {row.entry: None for row in _read_rows(path)}
    if words := set(normalizer.vocabulary(entries, Place(path)).values()):
        return words
    raise SenoneError("There are no words in this file.", Place(path))


def _require_spaces(lexicon: Lexicon) -> None:
    lone = {way.phones: way for ways in lexicon.values() for way in ways if len(way.phones) == 1}
    if len(lone) > max(MOST_WHOLE_WORDS, 0.8 * len(lexicon)):
        way = next(iter(lone.values()))
        message = f'Most words have one phone of their own, such as "{way.phones[0]}".'
        raise SenoneError(f"{message} Put spaces between the phones.", way.place)


def _add(known: list[Pronunciation], new: Pronunciation) -> None:
    for index, old in enumerate(known):
        if old.phones == new.phones:
            known[index] = new if new.probability > old.probability else old
            return
    known.append(new)


def _read_rows(path: Path) -> list[_Row]:
    texts = ((line, COMMENT.sub("", text).rstrip().lstrip(" ")) for line, text in all_lines(path))
    lines = [(line, text) for line, text in texts if text.strip('\t ,;|"')]
    columns = None
    for (index, (_, text)), delimiter in product(enumerate(lines[:10]), (*SEPARATORS, None)):
        if (not delimiter or delimiter in text) and (columns := _columns(_cells(text, delimiter))):
            del lines[: index + 1]
            break
    else:
        delimiter = _delimiter([text for _, text in lines[:1000]])
    rows = []
    for line, text in lines:
        cells, fault = _cells(text, delimiter), None
        if delimiter and delimiter in text:
            if columns:
                cells = [cells[column] if column < len(cells) else "" for column in columns]
            fault = _weight_fault(cells) if columns else _column_fault(cells)
        fields = tuple(map(intern, " ".join(cells[1:]).split()))
        rows.append(_Row(line, VARIANT.sub("", cells[0].strip()), fields, fault))
    return rows


def _weight_fault(cells: list[str]) -> str | None:
    """Under a header. What is no number would pass for a phone."""
    written = cells[1].strip() if len(cells) == len(HEADINGS) else ""
    if written in ("", "0", "1") or DECIMAL.fullmatch(written):
        return None
    return f'The probability "{written}" is not a number above 0 and at most 1.'


def _column_fault(cells: list[str]) -> str | None:
    """Without a header, the phones are all in one cell, or each in its own."""
    parts = (cell.split() for cell in cells[1:])
    spoken = [own for own in parts if not all(x in "01" or DECIMAL.fullmatch(x) for x in own)]
    if len(spoken) > 1 and max(map(len, spoken)) > 1:
        return 'Several columns could hold the phones. Add a header that names "word" and "phones".'
    return None


def _delimiter(texts: list[str]) -> str | None:
    """What follows the word on most lines, or None for spaces."""
    matches = map(DELIMITER.match, texts)
    found = Counter(match[1] or match[2] if match else None for match in matches)
    return found.most_common(1)[0][0] if found else None


def _cells(text: str, delimiter: str | None) -> list[str]:
    return split_cells(text, delimiter) if delimiter and delimiter in text else text.split()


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
