"""Merging the states that have the same future (Moore, 1956). On a graph of words it takes few
rounds, and is several times quicker than OpenFst's."""

import numpy as np

from senone.interfaces import Array, Floats, Graph, Ints
from senone.kernels import kernel, step

from .drafting import arc_sources
from .expansion import flatten

COST_STEPS = 1024
"""Costs are rounded to so many in a nat, so that those which nearly agree are merged."""
ROUNDS_AT_ONCE = 6


def minimize(graph: Graph) -> Graph | None:
    """Of a deterministic graph, without the states that lead nowhere. None if no path ends.

    A state is known by a 64-bit hash of its final cost, its arcs and their targets' hashes.
    """
    sources, arcs = arc_sources(graph), graph.arcs
    if not (is_live := _live(sources, arcs, graph.final))[0]:
        return None
    kept = is_live[arcs["target"]]
    sources, arcs = sources.compress(kept), arcs.compress(kept)
    arcs["cost"], final = _rounded(arcs["cost"]), _rounded(graph.final)
    symbols = _symbols(arcs.view(np.uint32).reshape(-1, 4))
    targets = arcs["target"].astype(np.uint32)
    hashes, before, count = final.view(np.uint32).astype(np.uint64), -1, 0
    while count > before:
        hashes = _refined(hashes, sources, symbols, targets)
        before, count = count, int(np.count_nonzero(np.diff(np.sort(hashes)))) + 1
    firsts, numbers = _numbered(hashes, is_live)
    arcs = arcs.compress(kept := firsts[sources])
    arcs["target"] = numbers[arcs["target"]]
    return flatten(numbers[sources.compress(kept)], arcs, final[firsts])


def _rounded(costs: Floats) -> Floats:
    """Adding 0 leaves one kind of zero."""
    return np.asarray(np.round(costs * COST_STEPS) / COST_STEPS + 0, np.float32)


@step
def _mixed(value: np.uint64) -> np.uint64:
    """SplitMix64's finaliser."""
    value = value + np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return value ^ value >> np.uint64(31)


@kernel
def _symbols(fields: Array) -> Array:
    """A hash of each arc's input, label and cost."""
    symbols = np.zeros(len(fields), np.uint64)
    for index in range(len(fields)):
        for column in range(3):
            symbols[index] = _mixed(symbols[index] ^ np.uint64(fields[index, column]))
    return symbols


@kernel
def _refined(hashes: Array, sources: Ints, symbols: Array, targets: Array) -> Array:
    for _ in range(ROUNDS_AT_ONCE):
        onward = np.empty_like(hashes)
        for state in range(len(hashes)):
            onward[state] = _mixed(hashes[state])
        for index in range(len(targets)):
            onward[np.uint32(sources[index])] += _mixed(symbols[index] ^ hashes[targets[index]])
        hashes = onward
    return hashes


@kernel
def _numbered(hashes: Array, is_live: Array) -> tuple[Array, Ints]:
    """Which live states are the first with their hash, and each state's new number."""
    firsts, numbers = np.zeros(len(hashes), np.bool_), np.zeros(len(hashes), np.int32)
    seen = {hashes[0]: 0}
    for state in np.flatnonzero(is_live):
        count = len(seen)
        numbers[state] = seen.setdefault(hashes[state], count)
        firsts[state] = state == 0 or len(seen) > count
    return firsts, numbers


@kernel
def _live(sources: Ints, arcs: Array, final: Floats) -> Array:
    """Whether a path can end from each state."""
    is_live, has_grown = final < np.inf, True
    while has_grown:
        has_grown = False
        for index in range(len(arcs) - 1, -1, -1):
            if not is_live[sources[index]] and is_live[arcs[index].target]:
                is_live[sources[index]] = has_grown = True
    return is_live
