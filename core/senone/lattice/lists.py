"""The best paths of a word lattice: by their costs, or by their likeness to a reference."""

import heapq
from collections.abc import Sequence

import numpy as np

from senone.interfaces import Array, Ints, WordLattice
from senone.kernels import kernel

Ranked = list[tuple[float, tuple[str, ...]]]
"""Sequences of words, each after its cost, the cheapest first."""


def best_path(lattice: WordLattice) -> Array:
    """Its arcs."""
    chosen, state, path = _backwards(lattice.arcs, len(lattice.times))[1], 0, []
    while state < len(lattice.times) - 1:
        path.append(chosen[state])
        state = lattice.arcs["target"][chosen[state]]
    return lattice.arcs[path]


def nbest(lattice: WordLattice, count: int) -> Ranked:
    """Distinct ones, by A* with the exact cost ahead (Mohri and Riley, 2002)."""
    states, arcs = len(lattice.times), lattice.arcs.tolist()
    ahead = _backwards(lattice.arcs, states)[0].tolist()
    starts = np.searchsorted(lattice.arcs["source"], np.arange(states + 1)).tolist()
    queue: list[tuple[float, int, float, tuple[str, ...]]] = [(ahead[0], 0, 0.0, ())]
    seen, ranked = set(), Ranked()
    while queue and len(ranked) < count:
        _, minus_state, cost, words = heapq.heappop(queue)  # Of equals, the furthest goes first.
        if (key := (state := -minus_state, words)) in seen:
            continue
        seen.add(key)
        if state == states - 1:
            ranked.append((cost, words))
        for _, target, word, own in arcs[starts[state] : starts[state + 1]]:
            longer = (*words, lattice.words[word]) if word else words
            heapq.heappush(queue, (cost + own + ahead[target], -target, cost + own, longer))
    return ranked


def joined(lists: Sequence[Ranked], count: int) -> Ranked:
    """The best of all ways to take one from each list in turn."""
    ways: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    for ranked in lists:
        longer = (
            (cost + ranked[rank][0], (*ranks, rank))
            for place, (cost, ranks) in enumerate(ways, 1)
            for rank in range(min(count // place, len(ranked)))
        )
        ways = heapq.nsmallest(count, longer)
    return [
        (cost, tuple(w for ranked, n in zip(lists, ranks, strict=True) for w in ranked[n][1]))
        for cost, ranks in ways
    ]


def oracle_errors(lattices: Sequence[WordLattice], reference: Sequence[str]) -> int:
    """The fewest edits between the reference and any path through the lattices in turn."""
    errors = np.arange(len(reference) + 1, dtype=np.int32)
    for lattice in lattices:
        numbers = {word: number for number, word in enumerate(lattice.words)}
        said = np.array([numbers.get(word, -1) for word in reference], np.int32)
        errors = _edits(lattice.arcs, len(lattice.times), said, errors)
    return int(errors[-1])


@kernel
def _backwards(arcs: Array, states: int) -> tuple[Array, Ints]:
    """Each state's least cost to the end, and the arc that it starts with."""
    ahead, chosen = np.full(states, np.inf), np.zeros(states, np.int32)
    ahead[-1] = 0
    for index in range(len(arcs) - 1, -1, -1):
        arc = arcs[index]
        if arc.cost + ahead[arc.target] <= ahead[arc.source]:
            ahead[arc.source], chosen[arc.source] = arc.cost + ahead[arc.target], index
    return ahead, chosen


@kernel
def _edits(arcs: Array, states: int, said: Ints, first: Ints) -> Ints:
    """For each length of the reference, the fewest edits at the end, given those at the start."""
    errors = np.full((states, len(first)), 1 << 30, np.int32)
    for length in range(len(first)):
        errors[0, length] = first[length]
    for arc in arcs:
        before, after, is_word = errors[arc.source], errors[arc.target], arc.word != 0
        after[0] = min(after[0], before[0] + is_word)
        for length in range(1, len(first)):
            paired = before[length - 1] + (arc.word != said[length - 1])
            after[length] = min(
                after[length], paired, before[length] + is_word, after[length - 1] + 1
            )
    return errors[-1]  # type: ignore[no-any-return]
