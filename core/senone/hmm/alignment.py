"""Forced alignment: the decoder's search on a transcript's graph."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from senone.graph.compilation import transcript_graph
from senone.interfaces import (
    EPSILON,
    POSITIONS,
    SILENCE,
    Alignment,
    Array,
    BestPath,
    Decoder,
    Floats,
    Head,
    Ints,
    SearchSettings,
)
from senone.kernels import kernel
from senone.language.vocabulary import WHOLE_WORD, Vocabulary

# A failure within one beam is retried with the next.
ATTEMPTS = [SearchSettings(lm_weight=10.0, beam_scale=scale) for scale in (0.7, 3.0, 30.0)]
PAUSE = SILENCE * POSITIONS + WHOLE_WORD


@dataclass(frozen=True)
class Aligner:
    head: Head
    decoder: Decoder[Any]
    vocabulary: Vocabulary

    def align(self, features: Floats, words: Ints, adaptation: Array | None) -> Alignment | None:
        """None if the words do not fit the speech within the widest beam."""
        units = self.head.units
        graph = transcript_graph(words, self.vocabulary, units)
        outputs = _renumber_inputs(graph.arcs, units.outputs)  # Only these need scores.
        for settings in ATTEMPTS:
            search = self.decoder.start(graph, settings)
            for scores in self.head.score(features, adaptation, outputs):
                search.feed(scores)
            path = search.best()
            if path.complete:
                return _read_states(path, len(features), units.states)
        return None


def even_alignment(phones: Ints, frames: int, states: int) -> Alignment:
    """The flat start: the phones, between two pauses, share the frames equally."""
    padded = np.array([PAUSE, *phones, PAUSE], np.int32)
    edges = np.linspace(0, frames, len(padded) * states + 1).round().astype(np.int32)
    return Alignment(padded, np.diff(edges).reshape(-1, states))


def _read_states(path: BestPath, frames: int, states: int) -> Alignment:
    return Alignment(*_durations(path.labels, path.frames, frames, states))


@kernel
def _durations(labels: Ints, starts: Ints, frames: int, states: int) -> tuple[Ints, Ints]:
    count = 0
    for label in labels:
        count += label < 0
    phones = np.empty(count // states, np.int32)
    durations = np.empty((count // states, states), np.int32)
    for index in range(len(labels) - 1, -1, -1):
        if labels[index] < 0:
            count -= 1
            phones[count // states] = ~labels[index] // states
            durations[count // states, count % states] = frames - starts[index]
            frames = starts[index]
    return phones, durations


@kernel
def _renumber_inputs(arcs: Array, output_count: int) -> Ints:
    """Number the outputs that the arcs use from 0, and return which they are."""
    columns, used = np.zeros(output_count, np.int32), np.empty(output_count, np.int32)
    count = 0
    for arc in arcs:
        if arc.input != EPSILON:
            if columns[arc.input] == 0:
                used[count] = arc.input
                count += 1
                columns[arc.input] = count
            arc.input = columns[arc.input] - 1
    return used[:count]
