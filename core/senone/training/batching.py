"""Sharing utterances, or stretches of them, out among batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, pairwise

import numpy as np

from senone.interfaces import Array, Head

BATCH_FRAMES = 8000
LENGTH_BLUR = 0.15
Numbers = Sequence[int]


@dataclass(frozen=True)
class Portion:
    """What a batch is made of."""

    numbers: Numbers
    spans: Sequence[range] = ()
    """The frames of features to take from each utterance, if not all."""


def in_order(numbers: Numbers, lengths: Array) -> list[Portion]:
    groups = np.cumsum(lengths[numbers]) // BATCH_FRAMES
    edges = [0, *(np.flatnonzero(np.diff(groups)) + 1), len(numbers)]
    return [Portion(numbers[start:end]) for start, end in pairwise(edges)]


def shuffled(
    numbers: Numbers, lengths: Array, frames: int, chance: np.random.Generator
) -> list[Portion]:
    return [Portion([numbers[n] for n in own]) for own in _alike(lengths[numbers], frames, chance)]


def chunked(
    numbers: Numbers,
    lengths: Array,
    frames: int,
    size: int,
    head: Head,
    chance: np.random.Generator,
) -> list[Portion]:
    """A batch then has many more voices and sentences. The cuts move each time, and fall where a
    frame of the head starts."""
    stride = next(n for n in count(1) if head.frames(1000 * n) == 1000 * head.frames(n))
    chunks = []
    for number in numbers:
        length, shift = int(lengths[number]), chance.uniform(-0.5, 0.5)
        for place in range(max(round(length / size), 1)):
            start = (
                int(np.clip((place + shift) * size, 0, max(length - size, 0))) // stride * stride
            )
            chunks.append((number, range(start, min(start + size, length))))
    groups = _alike(np.array([len(span) for _, span in chunks]), frames, chance)
    return [Portion([chunks[n][0] for n in own], [chunks[n][1] for n in own]) for own in groups]


def _alike(lengths: Array, frames: int, chance: np.random.Generator) -> list[list[int]]:
    """Those of nearly one length go together, but not the same ones each time."""
    blurred = lengths * chance.uniform(1, 1 + LENGTH_BLUR, len(lengths))
    groups: list[list[int]] = [[]]
    longest = 0
    for index in np.argsort(blurred).tolist():
        longest = max(longest, int(lengths[index]))
        if groups[-1] and longest * (len(groups[-1]) + 1) > frames:
            groups.append([])
            longest = int(lengths[index])
        groups[-1].append(index)
    return [groups[index] for index in chance.permutation(len(groups))]
