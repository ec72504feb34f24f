"""Writing a language model in the ARPA text format."""

import gzip
import lzma
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from senone.files import replacing
from senone.interfaces import Array, Floats, Ints
from senone.kernels import in_threads, kernel, step

from .ngram import NgramModel, sort_keys

LINES_AT_ONCE = 1 << 16
DECIMALS, NUMBER_BYTES = 6, 12
TAB, NEWLINE, SPACE, MINUS, POINT, ZERO = b"\t\n -.0"
# Both formats allow a file of several streams, so the parts are compressed side by side.
COMPRESSORS = {
    ".gz": lambda part: gzip.compress(part, 3, mtime=0),
    ".xz": lambda part: lzma.compress(part, preset=1),
}


def write_arpa(model: NgramModel, path: Path) -> None:
    """Compressed if the name ends in .gz or .xz. The n-grams are sorted, as some readers need."""
    with replacing(path.resolve()) as scratch, scratch.open("wb") as file:
        file.writelines(in_threads(COMPRESSORS.get(path.suffix.lower(), bytes), _parts(model)))


def _parts(model: NgramModel) -> Iterator[bytes]:
    encoded = [word.encode() for word in model.vocabulary]
    letters, bounds = np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)])
    counts = "".join(f"ngram {n}={len(ngrams)}\n" for n, ngrams in enumerate(model.orders, 1))
    yield f"\\data\\\n{counts}".encode()
    for order, ngrams in enumerate(model.orders, 1):
        yield f"\n\\{order}-grams:\n".encode()
        rows = np.argsort(sort_keys(ngrams.words, len(encoded)), kind="stable")
        for start in range(0, len(rows), LINES_AT_ONCE):
            part = ngrams.take(rows[start : start + LINES_AT_ONCE])
            size = (bounds[part.words + 1] - bounds[part.words] + 1).sum() + 2 * NUMBER_BYTES * len(
                part
            )
            text = np.empty(size, np.uint8)
            yield text[
                : _lines(part.words, part.log_probs, part.backoffs, letters, bounds, text)
            ].tobytes()
    yield b"\n\\end\\\n"


@kernel
def _lines(
    words: Ints, log_probs: Floats, backoffs: Floats, letters: Array, bounds: Array, text: Array
) -> int:
    at = 0
    for row in range(len(words)):
        at = _number(log_probs[row], text, at)
        for column, word in enumerate(words[row]):
            text[at] = SPACE if column else TAB
            at += 1
            for letter in range(bounds[word], bounds[word + 1]):
                text[at] = letters[letter]
                at += 1
        if backoffs[row] != 0:
            text[at] = TAB
            at = _number(backoffs[row], text, at + 1)
        text[at] = NEWLINE
        at += 1
    return at


@step
def _number(natural_log: float, text: Array, at: int) -> int:
    """In base 10, within ±99, which is the format's infinity."""
    size = abs(natural_log) / math.log(10)
    digits = round((size if size < 98.999 else 99.0) * 10**DECIMALS)
    if natural_log < 0:
        text[at] = MINUS
        at += 1
    point = at + (2 if digits >= 10 ** (DECIMALS + 1) else 1)
    text[point] = POINT
    for place in range(point + DECIMALS, at - 1, -1):
        if place != point:
            text[place], digits = ZERO + digits % 10, digits // 10
    return point + DECIMALS + 1
