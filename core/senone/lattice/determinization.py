"""A lattice with one path for each sequence of labels: the best that it had.

This is Mohri's subset construction (1997), with unlabelled arcs removed on the way. States are made
best first, so that it can stop at the beam or at a number of states.
"""

import heapq

import numpy as np

from senone.interfaces import ARC, BACK_OFF, EPSILON, NO_LABEL, Array, Floats, Ints, Lattice
from senone.kernels import kernel, step, wide

from .paths import costs_to_end, sorted_lattice

STATES_PER_FRAME, SPARE_STATES = 10, 2000
QUANTUM = 0.01
"""Subsets whose costs agree to about this are taken as one."""

Steps = list[tuple[int, int, float]]
"""Each is a label, the state that it leads to, and the cost."""


def determinize(lattice: Lattice, beam: float, keep_back_offs: bool = False) -> Lattice:
    """A state has the frame of the best path through it. Some may lead nowhere."""
    graph, most = lattice.graph, SPARE_STATES + STATES_PER_FRAME * int(lattice.frames.max())
    ignored = NO_LABEL if keep_back_offs else BACK_OFF
    sources, arcs, final, origins = _determinize(
        graph.bounds, graph.arcs, graph.final, costs_to_end(graph), ignored, beam, most
    )
    is_early = np.zeros(len(graph.final), bool)  # A label comes before its arc's frame.
    has_both = (graph.arcs["input"] != EPSILON) & (graph.arcs["label"] != NO_LABEL)
    is_early[graph.arcs["target"][has_both]] = True
    frames = (lattice.frames - is_early)[origins]
    return sorted_lattice(sources, arcs, final, frames, lattice.offset)


@kernel
def _determinize(
    bounds: Ints, arcs: Array, final: Floats, ahead: Array, ignored: int, beam: float, most: int
) -> tuple[Ints, Array, Floats, Ints]:
    members, starts = [(0, 0.0)], [0, 1]  # Each subset's states, with what they still owe.
    behind, endings, origins, done = [0.0], [np.inf], [0], [False]
    numbers, queue = {0: 0}, [(ahead[0], 0)]
    edges = [(0, 0, 0.0, 0) for _ in range(0)]
    costs = np.full(len(final), np.inf)
    while queue and (len(behind) < most or queue[0][0] <= ahead[0] + QUANTUM):
        promise, subset = heapq.heappop(queue)
        if done[subset]:
            continue
        done[subset], own = True, members[starts[subset] : starts[subset + 1]]
        limit = promise - behind[subset] + beam
        steps, endings[subset] = _close(bounds, arcs, final, ahead, ignored, own, limit, costs)
        steps.sort()
        first = 0
        while first < len(steps):
            label, last = steps[first][0], first
            while last < len(steps) and steps[last][0] == label:
                last += 1
            _, origin, cost = steps[first]
            for _, state, other in steps[first:last]:
                if other + ahead[state] < cost + ahead[origin]:
                    origin, cost = state, other
            reached = behind[subset] + cost
            if reached + ahead[origin] <= ahead[0] + beam:
                key = _add_members(steps[first:last], cost, members)
                if key in numbers:
                    del members[starts[-1] :]
                else:
                    numbers[key] = len(behind)
                    starts.append(len(members))
                    behind.append(np.inf)
                    endings.append(np.inf)
                    origins.append(origin)
                    done.append(False)
                target = numbers[key]
                if reached < behind[target]:
                    behind[target] = reached
                    heapq.heappush(queue, (reached + ahead[origin], target))
                edges.append((subset, label, cost, target))
            first = last
    sources, made = np.empty(len(edges), np.int32), np.empty(len(edges), ARC)
    for index, edge in enumerate(edges):
        arc = made[index]
        arc.input = EPSILON
        sources[index], arc.label, arc.cost, arc.target = edge
    return sources, made, np.array(endings, np.float32), np.array(origins, np.int32)


@kernel
def _close(
    bounds: Ints, arcs: Array, final: Floats, ahead: Array, ignored: int,
    members: list[tuple[int, float]], limit: float, costs: Array,
) -> tuple[Steps, float]:  # fmt: skip
    """The labelled arcs that unlabelled ones lead to, and the cost of ending instead. `costs` is
    infinite before and after."""
    steps, ending = [(0, 0, 0.0) for _ in range(0)], np.inf
    for state, cost in members:
        costs[state] = cost
    state, pending = members[0][0], len(members)
    while pending:
        while costs[np.uint32(state)] == np.inf:
            state += 1
        before, costs[state] = costs[state], np.inf
        pending, ending = pending - 1, min(ending, before + final[state])
        for index in range(np.uint32(bounds[2 * state]), np.uint32(bounds[2 * state + 2])):
            arc = arcs[index]
            cost, target = before + arc.cost, np.uint32(arc.target)
            if not cost + ahead[target] <= limit:
                continue
            if arc.label in (NO_LABEL, ignored):
                pending += costs[target] == np.inf
                costs[target] = min(costs[target], cost)
            else:
                steps.append((wide(arc.label), wide(arc.target), cost))
    return steps, ending


@step
def _add_members(steps: Steps, paid: float, members: list[tuple[int, float]]) -> int:
    """Append the cheapest step into each state, and return a hash of them and their label."""
    key, previous = steps[0][0] * 0x3D4D51CB, -1
    for _, state, cost in steps:
        if state != previous:
            members.append((state, cost - paid))
            key = (key + state) * 0x2545F4914F6CDD1D + round((cost - paid) / QUANTUM)
            key, previous = (key ^ key >> 29) * 0x5851F42D4C957F2D, state
    return key
