"""From a lattice of labels to one of whole words, each with its start and end."""

import heapq
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from senone.interfaces import (
    FIRST_WORD,
    WORD_ARC,
    WORD_END,
    Array,
    Floats,
    Ints,
    Lattice,
    WordLattice,
)
from senone.kernels import kernel, wide

from .paths import costs_from_start, costs_to_end

PART_SECONDS = 20
TICKS = 1e4
MOST_STEPS = 2000
"""From one state. It bounds the spellings of unknown words, of which the best are kept."""


def word_lattice(
    lattice: Lattice, beam: float, name: Callable[[Sequence[int]], str], times: Array
) -> WordLattice:
    """`lattice` is deterministic. `name` gives the word for some labels, or "" for none.
    `times` are those of its states, and then the end."""
    graph = lattice.graph
    behind, ahead = costs_from_start(graph), costs_to_end(graph)
    closes_words = bool((graph.arcs["label"] == WORD_END).any())
    arcs, sequences = _gather(
        graph.bounds, graph.arcs, graph.final, behind, ahead, beam + 1e-3, closes_words
    )
    last = len(graph.final)
    if not len(arcs):  # The search had no path at all.
        arcs = np.array([(0, last, 0, 0.0)], WORD_ARC)
    if not closes_words:  # Each label then opens its word, which lasts until the next.
        opened = np.zeros(last + 1, np.int32)
        opened[arcs["target"]] = arcs["word"]
        arcs["word"] = opened[arcs["source"]]
    used, positions = np.unique(arcs["word"], return_inverse=True)
    words = {"": 0}
    named = (name(_labels(sequences, number)) for number in used.tolist())
    arcs["word"] = np.array([words.setdefault(word, len(words)) for word in named])[positions]
    arcs["cost"][arcs["target"] == last] += lattice.offset
    states = np.union1d(arcs["source"], arcs["target"])
    for end in ("source", "target"):
        arcs[end] = np.searchsorted(states, arcs[end])
    return WordLattice(tuple(words), times[states], arcs)


def parts_of(lattice: WordLattice) -> list[WordLattice]:
    """Cut at states that every path passes, as some work grows with the square of the length."""
    arcs, times, cuts = lattice.arcs, lattice.times, [(0, 0)]
    if times[-1] - times[0] <= 2 * PART_SECONDS:
        return [lattice]
    passed = np.maximum.accumulate(arcs["target"])[:-1] == arcs["source"][1:]
    for index in (np.flatnonzero(passed) + 1).tolist():
        if times[state := arcs["source"][index]] - times[cuts[-1][1]] > PART_SECONDS:
            cuts.append((index, state))
    parts = []
    for (start, first), (end, last) in pairwise([*cuts, (len(arcs), len(times) - 1)]):
        own = arcs[start:end].copy()
        used, own["word"] = np.unique(own["word"], return_inverse=True)
        own["word"] += used[0] != 0
        own["source"] -= first
        own["target"] -= first
        words = ("", *(lattice.words[word] for word in used.tolist() if word))
        parts.append(WordLattice(words, times[first : last + 1], own))
    return parts


def _labels(sequences: list[tuple[int, int]], number: int) -> list[int]:
    labels = []
    while number:
        number, label = sequences[number]
        labels.append(label)
    return labels[::-1]


@kernel
def _gather(
    bounds: Ints, arcs: Array, final: Floats,
    behind: Array, ahead: Array, beam: float, closes_words: bool,
) -> tuple[Array, list[tuple[int, int]]]:  # fmt: skip
    """An arc for each way from one `WORD_END` to the next, or else for each label. Its word is the
    number of a sequence of labels, which is listed as a shorter one and a label."""
    sequences, numbers = [(0, 0)], {(0, 0): 0}
    found, last = [(0, 0, 0, 0.0) for _ in range(0)], len(final)
    is_start = np.arange(last) == 0
    for source in range(last):
        if not (is_start[source] and ahead[source] < np.inf):
            continue
        limit = ahead[0] + beam - behind[source]
        queue = [(round(ahead[source] * TICKS), -source, 0.0, 0, False)]
        steps, known = 0, len(found)
        while queue and (steps < MOST_STEPS or len(found) == known):
            steps += 1
            _, behind_by, cost, sequence, closed = heapq.heappop(queue)
            state = -behind_by  # Of equals, the furthest goes first.
            if closed:
                found.append((source, state, sequence, cost))
                is_start[state] = True
                continue
            if final[state] < np.inf and cost + final[state] <= limit:
                found.append((source, last, sequence, cost + final[state]))
            for index in range(bounds[2 * state], bounds[2 * state + 2]):
                arc = arcs[index]
                total, target, longer = cost + arc.cost, wide(arc.target), sequence
                if not total + ahead[target] <= limit:
                    continue
                if arc.label >= FIRST_WORD or arc.label < 0:
                    key = (sequence, wide(arc.label))
                    if key not in numbers:
                        numbers[key] = len(sequences)
                        sequences.append(key)
                    longer = numbers[key]
                closes = arc.label == WORD_END or not closes_words
                promise = round((total + ahead[target]) * TICKS)
                heapq.heappush(queue, (promise, -target, total, longer, closes))
    made, count = np.empty(len(found), WORD_ARC), len(found)
    leads_on = np.arange(last + 1) == last
    for edge in found[::-1]:  # Rounding at the edge of the beam can leave a dead end.
        if leads_on[edge[1]]:
            count, leads_on[edge[0]] = count - 1, True
            arc = made[count]
            arc.source, arc.target, arc.word, arc.cost = edge
    return made[count:], sequences
