"""Word and phone times, from a search's path or from an alignment."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from senone.graph.compilation import DecodingGraph
from senone.interfaces import (
    ENDS_WORD,
    FILLERS,
    FIRST_WORD,
    POSITIONS,
    UNKNOWN_LABEL,
    WORD_END,
    WORD_MARK,
    Alignment,
    BestPath,
    Ints,
    Phone,
    Units,
    Word,
)
from senone.kernels import brief_kernel, wide
from senone.language.text import Normalizer, with_jamo
from senone.language.vocabulary import FILLER_WORDS, Vocabulary


@dataclass(frozen=True)
class Clock:
    start: float
    frame_rate: float

    def time(self, frame: int) -> float:
        return round(self.start + frame / self.frame_rate, 3)


def recognized_words(path: BestPath, frames: int, graph: DecodingGraph, clock: Clock) -> list[Word]:
    """A word runs from the `WORD_END` before its label to the one after it. In another toolkit's
    graph, which has none, it runs to the next word's label."""
    spans = _spans(path.labels, path.frames, frames, path.complete)
    times = ((clock.start + spans[3:] / clock.frame_rate) * 1000).round() / 1000
    words = []
    for first, last, word, start, end in zip(*spans[:3].tolist(), *times.tolist(), strict=True):
        if text := graph.words[word] if word else word_of(graph, path.labels[first:last].tolist()):
            words.append(Word(text, start, end))
    return words


@brief_kernel
def _spans(labels: Ints, frames: Ints, total: int, complete: bool) -> Ints:
    """(5, words): each one's first and last label, its number, and its first and last frame."""
    spans, is_marked = np.empty((5, len(labels)), np.int32), not complete
    for label in labels:
        is_marked |= label == WORD_END
    count, start, first = 0, 0, -1
    for index in range(len(labels) + 1):
        label, frame = (
            (wide(labels[index]), wide(frames[index]))
            if index < len(labels)
            else (wide(WORD_END), total)
        )
        if label == WORD_END or (label >= FIRST_WORD and (first >= 0 or not is_marked)):
            if first >= 0:
                spans[0, count], spans[1, count] = first, index
                spans[2, count] = labels[first] - FIRST_WORD
                spans[3, count], spans[4, count] = start, frame
                count += 1
            start, first = frame, -1
        if label >= FIRST_WORD:
            first = index
    return spans[:, :count]


def word_of(graph: DecodingGraph, labels: Sequence[int]) -> str:
    """For a word's label, or the unknown word's and its letters'."""
    if labels and labels[0] > UNKNOWN_LABEL:
        return graph.words[labels[0] - FIRST_WORD]
    letters = "".join(graph.letters[~label] for label in labels if label < 0)
    return unicodedata.normalize("NFC", letters.replace(WORD_MARK, ""))


def spelled_words(
    path: BestPath, frames: int, units: Units, normalizer: Normalizer, clock: Clock
) -> list[Word]:
    """From a `UnitDecoder`'s path. A word runs from its first letter's unit to its last one's."""
    edges = [*map(clock.time, (*path.frames.tolist(), frames))]
    pieces = dict(
        [*zip((~units.tree.roots[:, 0]).tolist(), units.phones, strict=True)][len(FILLERS) :]
    )
    letters = [
        (letter, edges[index], edges[index + 1])
        for index, output in enumerate(path.labels.tolist())
        for letter in pieces.get(output, "")
    ]
    words = []
    for is_mark, run in groupby(letters, lambda timed: timed[0] == WORD_MARK):
        text, starts, ends = zip(*run, strict=True)
        at = 0  # A script without spaces has many words between marks.
        for word in (
            [] if is_mark else normalizer.words(unicodedata.normalize("NFC", "".join(text)))
        ):
            first, at = min(at, len(text) - 1), min(at + len(with_jamo(word)), len(text))
            words.append(Word(word, starts[first], ends[at - 1]))
    return words


def aligned_words(
    alignment: Alignment, tokens: Sequence[str], vocabulary: Vocabulary, clock: Clock
) -> list[Word]:
    """`tokens` are the transcript's. Tags, like pauses, give no word."""
    remaining = (token for token in tokens if token not in FILLER_WORDS)
    words, phones, start = [], [], 0
    ends = alignment.durations.sum(axis=1).cumsum().tolist()
    for placed, end in zip(alignment.phones.tolist(), ends, strict=True):
        name = vocabulary.phones[placed // POSITIONS]
        if not vocabulary.is_pause(placed) and name != WORD_MARK:  # A mark lies in the pause.
            phones.append(Phone(name, clock.time(start), clock.time(end)))
            if placed & ENDS_WORD:
                words.append(
                    Word(next(remaining), phones[0].start, phones[-1].end, None, (*phones,))
                )
                phones = []
        start = end
    return words
