"""Putting a lattice in order, and the best paths through it."""

import numpy as np

from senone.graph.drafting import arc_sources
from senone.graph.expansion import flatten
from senone.interfaces import (
    EPSILON,
    FIRST_WORD,
    NO_LABEL,
    UNKNOWN_LABEL,
    Array,
    Floats,
    Graph,
    Ints,
    Lattice,
)
from senone.kernels import kernel, wide


def sorted_lattice(
    sources: Array, arcs: Array, final: Floats, frames: Ints, offset: float
) -> Lattice:
    """From an acyclic graph that starts in state 0, with its states in any order."""
    graph = flatten(sources, arcs, final)
    order = topological_order(graph.bounds, graph.arcs, False)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    arcs["target"] = ranks[arcs["target"]]
    return Lattice(flatten(ranks[sources], arcs, final[order]), frames[order], offset)


def thinned(lattice: Lattice, most: int) -> Lattice:
    """Within a beam narrow enough to leave about so many arcs."""
    graph = lattice.graph
    if len(graph.arcs) <= most:
        return lattice
    sources, behind, ahead = arc_sources(graph), costs_from_start(graph), costs_to_end(graph)
    through = behind[sources] + graph.arcs["cost"] + ahead[graph.arcs["target"]]
    limit = np.partition(through, most)[most] + 1e-3
    kept = through <= limit
    states = np.unique(np.concatenate([[0], sources[kept], graph.arcs["target"][kept]]))
    arcs = graph.arcs[kept]
    arcs["target"] = np.searchsorted(states, arcs["target"])
    kept_graph = flatten(np.searchsorted(states, sources[kept]), arcs, graph.final[states])
    return Lattice(kept_graph, lattice.frames[states], lattice.offset)


def costs_to_end(graph: Graph) -> Array:
    return _costs_to_end(graph.bounds, graph.arcs, graph.final)


def costs_from_start(graph: Graph) -> Array:
    return _costs_from_start(graph.bounds, graph.arcs)


def best_inputs(graph: Graph) -> Ints:
    """The column of the scores that the best path reads in each frame."""
    return _best_inputs(graph.bounds, graph.arcs, graph.final, costs_to_end(graph))


@kernel
def _best_inputs(bounds: Ints, arcs: Array, final: Floats, ahead: Array) -> Ints:
    inputs, count, state = np.empty(len(final), np.int32), 0, 0
    while ahead[state] < final[state]:
        for index in range(bounds[2 * state], bounds[2 * state + 2]):
            arc = arcs[index]
            if arc.cost + ahead[arc.target] <= ahead[state]:
                inputs[count] = arc.input
                count, state = count + (arc.input != EPSILON), arc.target
                break
    return inputs[:count]


@kernel
def topological_order(bounds: Ints, arcs: Array, epsilons_only: bool) -> Ints:
    """Kahn's, breadth first. States on or after a cycle are left out."""
    count = len(bounds) // 2
    waiting, order = np.zeros(count, np.int32), np.empty(count, np.int32)
    for arc in arcs:
        waiting[arc.target] += arc.input == EPSILON or not epsilons_only
    found = done = 0
    for state in range(count):
        if not waiting[state]:
            order[found] = state
            found += 1
    while done < found:
        state = order[done]
        done += 1
        for index in range(bounds[2 * state + epsilons_only], bounds[2 * state + 2]):
            target = arcs[index].target
            waiting[target] -= 1
            if not waiting[target]:
                order[found] = target
                found += 1
    return order[:found]


@kernel
def _costs_to_end(bounds: Ints, arcs: Array, final: Floats) -> Array:
    costs = np.empty(len(final))
    for state in range(len(final) - 1, -1, -1):
        least = np.float64(final[state])
        for index in range(bounds[2 * state], bounds[2 * state + 2]):
            least = min(least, arcs[index].cost + costs[arcs[index].target])
        costs[state] = least
    return costs


@kernel
def _costs_from_start(bounds: Ints, arcs: Array) -> Array:
    costs = np.full(len(bounds) // 2, np.inf)
    costs[0] = 0
    for state in range(len(costs)):
        for index in range(bounds[2 * state], bounds[2 * state + 2]):
            arc = arcs[index]
            costs[arc.target] = min(costs[arc.target], costs[state] + arc.cost)
    return costs


@kernel
def best_labels(
    bounds: Ints, arcs: Array, final: Floats,
    scores: Floats, scale: float, shifts: Floats, word_penalty: float, unknown_penalty: float,
) -> Ints:  # fmt: skip
    """Those of the best path if each arc costs `scale * scores[arc] + shifts[1 + arc.input]`
    less, and words and unknown words so much more."""
    costs, chosen = np.empty(len(final), np.float32), np.empty(len(final), np.int32)
    for state in range(len(final) - 1, -1, -1):
        least, best = final[state], -1
        for index in range(np.uint32(bounds[2 * state]), np.uint32(bounds[2 * state + 2])):
            arc = arcs[index]
            cost = arc.cost - np.float32(scale) * scores[index] - shifts[np.uint32(1 + arc.input)]
            if arc.label >= FIRST_WORD:
                cost += np.float32(word_penalty + (arc.label == UNKNOWN_LABEL) * unknown_penalty)
            cost = cost + costs[np.uint32(arc.target)]
            if cost < least:
                least, best = cost, wide(index)
        costs[state], chosen[state] = least, best
    labels, count, state = np.empty(len(final), np.int32), 0, 0
    while chosen[state] >= 0:
        arc = arcs[chosen[state]]
        labels[count] = arc.label
        count, state = count + (arc.label != NO_LABEL), arc.target
    return labels[:count].copy()
