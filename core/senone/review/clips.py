"""What a reviewer is shown of a result: short clips, each with its words and their rivals."""

import io
import math
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import soundfile

from senone.interfaces import Floats, Hypothesis, Word
from senone.language.text import Normalizer

LONGEST_SECONDS, SHORTEST_CUT_SECONDS = 40, 10
"""A longer recording is cut between words, since nobody could check it in one go."""
HIGHEST_RATE = 48_000


@dataclass(frozen=True)
class Clip:
    name: str
    flac: bytes
    text: str
    confidence: float
    words: list[tuple[str, float]]
    alternatives: list[str]


def clips_of(
    result: Hypothesis, blocks: Iterable[Floats], rate: int, start: float, normalizer: Normalizer
) -> Iterator[Clip]:
    """`start` is that of the blocks, on the clock of the words."""
    if result.duration <= LONGEST_SECONDS:
        samples = np.concatenate([np.zeros(0, np.float32), *blocks])
        rivals = [one.text for one in result.alternatives if one.text != result.text]
        given = result.text, result.confidence or 0.0, _rated(result.words), rivals
        yield from [Clip(result.id, _flac(samples, rate), *given)] if len(samples) else []
        return
    held, remaining, words = np.zeros(0, np.float32), iter(blocks), [*result.words]
    while True:
        while len(held) <= LONGEST_SECONDS * rate and (block := next(remaining, None)) is not None:
            held = np.concatenate([held, block])
        if not len(held):
            return
        count = min(len(held), LONGEST_SECONDS * rate)
        near = words[: bisect(words, start + LONGEST_SECONDS, key=lambda word: word.start)]
        count = count if count == len(held) else round((_cut(near, start) - start) * rate)
        end = start + count / rate
        own = [word for word in near if word.start + word.end < 2 * end]
        text, rated = normalizer.join(word.word for word in own), _rated(own)
        sureness = math.prod(chance for _, chance in rated) if own else 0.0
        yield Clip(
            f"{result.id}-{start:.0f}s", _flac(held[:count], rate), text, sureness, rated, []
        )
        held, words, start = held[count:], words[len(own) :], end


def _cut(words: Sequence[Word], start: float) -> float:
    """The middle of the longest pause that leaves a clip of a good length."""
    first, last = start + SHORTEST_CUT_SECONDS, start + LONGEST_SECONDS
    near = [word for word in words if word.end > first and word.start < last]
    pauses = zip([first, *(w.end for w in near)], [*(w.start for w in near), last], strict=True)
    begin, end = max(pauses, key=lambda pause: pause[1] - pause[0])
    return min(max((begin + end) / 2, first), last)


def _rated(words: Sequence[Word]) -> list[tuple[str, float]]:
    return [(word.word, word.confidence or 0.0) for word in words]


def _flac(samples: Floats, rate: int) -> bytes:
    """In 24 bits, so that a quiet recording loses nothing."""
    soundfile.write(file := io.BytesIO(), samples, rate, "PCM_24", format="FLAC")
    return file.getvalue()
