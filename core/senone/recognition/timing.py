"""Word and phone times, from a search's path or from an alignment."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from senone.interfaces import (
    ENDS_WORD,
    FILLERS,
    FIRST_WORD,
    POSITIONS,
    WORD_END,
    WORD_MARK,
    Alignment,
    BestPath,
    Phone,
    Units,
    Word,
)
from senone.language.text import Normalizer, with_jamo
from senone.language.vocabulary import FILLER_WORDS, Vocabulary


@dataclass(frozen=True)
class Clock:
    start: float
    frame_rate: float

    def time(self, frame: int) -> float:
        return round(self.start + frame / self.frame_rate, 3)


def recognized_words(
    path: BestPath, frames: int, vocabulary: Vocabulary, clock: Clock
) -> list[Word]:
    """A word runs from the end before its label to the end after it."""
    words, start, pending = [], 0, None
    marks = [*zip(path.labels.tolist(), path.frames.tolist(), strict=True), (WORD_END, frames)]
    for label, frame in marks:
        if label >= FIRST_WORD:
            pending = vocabulary.words[label - FIRST_WORD]
            continue
        if pending is not None and frame > start:
            words.append(Word(pending, clock.time(start), clock.time(frame)))
        start, pending = frame, None
    return words


def spelled_words(
    path: BestPath, frames: int, units: Units, normalizer: Normalizer, clock: Clock
) -> list[Word]:
    """From a `UnitDecoder`'s path. A word runs from its first letter's unit to its last one's."""
    edges = [*map(clock.time, (*path.frames.tolist(), frames))]
    letters = [
        (letter, edges[index], edges[index + 1])
        for index, output in enumerate(path.labels.tolist())
        if output >= len(FILLERS)
        for letter in units.phones[output]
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
        if not vocabulary.is_pause(placed):
            name = vocabulary.phones[placed // POSITIONS]
            phones.append(Phone(name, clock.time(start), clock.time(end)))
            if placed & ENDS_WORD:
                words.append(
                    Word(next(remaining), phones[0].start, phones[-1].end, None, (*phones,))
                )
                phones = []
        start = end
    return words
