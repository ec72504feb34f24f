"""The made-up inputs of the contracts, and the checks that several of them make."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from senone.hmm.alignment import even_alignment
from senone.hmm.tree import monophone_tree
from senone.interfaces import (
    BEGINS_WORD,
    ENDS_WORD,
    FILLERS,
    POSITIONS,
    WORD_MARK,
    AnyComponent,
    Array,
    Batch,
    Floats,
    FrameStream,
    Head,
    Task,
    Units,
)
from senone.storage import load_arrays, save_arrays

Make = Callable[[], Any]
SIZE, PHONES = 10, (*FILLERS, "a", "b", "c")
LENGTHS, SAID = (31, 18, 24), ((3, 4, 5), (4,), (5, 3))
SOURCE = Units(PHONES, monophone_tree(len(PHONES), 3), np.full(3 * len(PHONES), 0.5, "f4"), 100.0)


def task(**facts: Any) -> Task:
    spellings = {f"{WORD_MARK}{word}": 5 for word in ("abc", "b", "ca")}
    return Task(
        PHONES, SIZE, 100.0, sum(LENGTHS), [sum(LENGTHS)], SOURCE, spellings=spellings, **facts
    )


def features(lengths: Sequence[int] = LENGTHS) -> list[Floats]:
    chance = np.random.default_rng(0)
    return [chance.normal(size=(length, SIZE)).astype(np.float32) for length in lengths]


def batch(head: Head, numbers: Sequence[int] = (0, 1, 2)) -> Batch:
    """Each transcript is one word, whose phones share the frames evenly."""
    own, alignments = [features()[number] for number in numbers], []
    for frames, number in zip(own, numbers, strict=True):
        placed = np.array(SAID[number], np.int32) * POSITIONS
        placed[0] += BEGINS_WORD
        placed[-1] += ENDS_WORD
        alignments.append(even_alignment(placed, head.frames(len(frames)), head.units.states))
    lengths = np.array([*map(len, own)], np.int32)
    return Batch(np.concatenate(own), lengths, alignments, [None] * len(own))


def reloaded(component: AnyComponent, fresh: Any) -> Any:
    """The fresh one, with the other's state by way of a file."""
    with tempfile.TemporaryDirectory() as folder:
        save_arrays(path := Path(folder, "state"), component.state())
        fresh.restore(load_arrays(path)[0], component.state_version)
    return fresh


def streamed(stream: FrameStream, whole: Floats, size: int) -> Array:
    parts = [stream(whole[at : at + size], False) for at in range(0, len(whole), size)]
    return np.concatenate([part for part in (*parts, stream(whole[:0], True)) if len(part)])


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def require_same(first: Any, second: Any, otherwise: str, tolerance: float = 1e-3) -> None:
    require(
        np.shape(first) == np.shape(second),
        f"{otherwise} {np.shape(first)} is not {np.shape(second)}.",
    )
    np.testing.assert_allclose(
        first, second, tolerance, tolerance, equal_nan=False, err_msg=otherwise
    )
