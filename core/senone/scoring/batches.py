"""Aligning many short utterances side by side. Each gets what `edits.align` would give it."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count

import numpy as np

from senone.interfaces import Array

from .edits import EDITS, align

LONGEST, MOST_CELLS = 200, 1 << 20
"""Past that many words, aligning one pair in bits is quicker."""
NO_EDIT, LETTERS = 0, np.frombuffer(f" {''.join(EDITS)}".encode(), np.uint8)
CORRECT, SUBSTITUTION, DELETION, INSERTION = np.arange(1, 5, dtype=np.uint8)
Sentences = Sequence[Sequence[str]]


def align_all(references: Sentences, hypotheses: Sentences) -> list[str]:
    lengths = [*map(max, map(len, references), map(len, hypotheses))]
    edits = [""] * len(lengths)
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    while waiting:
        if (longest := lengths[waiting[-1]]) > LONGEST:
            number = waiting.pop()
            edits[number] = align(references[number], hypotheses[number])
            continue
        size = min(MOST_CELLS // (longest + 1) ** 2, len(waiting))
        batch = [waiting.pop() for _ in range(size)]
        sides = ([side[number] for number in batch] for side in (references, hypotheses))
        for number, own in zip(batch, _align_batch(*sides), strict=True):
            edits[number] = own
    return edits


def _align_batch(references: Sentences, hypotheses: Sentences) -> list[str]:
    numbers = defaultdict[str, int](count().__next__)
    (said, said_lengths), (heard, heard_lengths) = (
        _padded(side, numbers) for side in (references, hypotheses)
    )
    moves = _last_edits(said[:, None] == heard)
    down, across = moves.strides[:2]
    steps_back = np.array([0, down + across, down + across, down, across])
    places = said_lengths * down + heard_lengths * across + np.arange(len(references))
    trail = []
    while (edit := moves.take(places)).any():
        trail.append(edit)
        places -= steps_back.take(edit)
    rows = LETTERS[np.array([*reversed(trail), edit])].T
    rows[:, -1] = ord("\n")
    return str(rows.tobytes(), "ascii").replace(" ", "").splitlines()


def _padded(sentences: Sentences, numbers: dict[str, int]) -> tuple[Array, Array]:
    """(longest, sentences) of words as numbers, and the lengths."""
    lengths = np.array([*map(len, sentences)])
    words = np.zeros((len(sentences), lengths.max()), np.int32)
    flat = np.fromiter(map(numbers.__getitem__, chain.from_iterable(sentences)), np.int32)
    words[np.arange(words.shape[1]) < lengths[:, None]] = flat
    return np.ascontiguousarray(words.T), lengths


def _last_edits(matches: Array) -> Array:
    """From (said, heard, pairs), the edit that ends the best alignment of each two prefixes."""
    said, heard, pairs = matches.shape
    gains = np.zeros((said + 1, heard + 1, pairs), np.int16)
    diagonal = matches * np.int16(2) + np.int16(1)
    for row, above, onward in zip(gains[1:], gains, diagonal, strict=False):
        onward += above[:-1]
        np.maximum(onward, above[1:], out=row[1:])
        for power in range(heard.bit_length()):  # A running maximum, in doubling steps.
            row[1 << power :] = np.maximum(row[1 << power :], row[: -(1 << power)])
    moves = np.full(gains.shape, DELETION)
    moves[:, 1:] += gains[:, 1:] == gains[:, :-1]
    inner = moves[1:, 1:]
    inner -= (diagonal == gains[1:, 1:]) * (inner - SUBSTITUTION + matches)
    moves[0, 0] = NO_EDIT
    return moves
