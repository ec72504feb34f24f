"""The labels of the paths that are alive."""

import numpy as np

from senone.graph.backoff import lm_ending
from senone.interfaces import Array, Floats, Ints
from senone.kernels import brief_kernel, kernel


@kernel
def collect(alive: Array, trace: Array) -> int:
    """Drop the entries that no token leads back to, and return how many are left."""
    moved = np.zeros(len(trace) + 1, np.int32)
    for token in alive:  # Entry e has the slot e + 1, so that -1, for none, needs no test.
        moved[token.trace + 1] = 1
    for index in range(len(trace) - 1, -1, -1):
        moved[trace[index].previous + 1] |= moved[index + 1]
    kept, moved[0] = 0, -1
    for index in range(len(trace)):
        if moved[index + 1]:
            trace[kept] = trace[index]
            trace[kept].previous, moved[index + 1] = moved[trace[index].previous + 1], kept
            kept += 1
    for token in alive:
        token.trace = moved[token.trace + 1]
    return kept


@brief_kernel
def ending_costs(
    final: Floats, lm_bounds: Ints, lm_arcs: Array, lm_final: Floats, alive: Array
) -> tuple[Floats, bool]:
    """Each token's cost if the utterance ends here, and whether any is in a final state. If none
    is, all may end."""
    costs, complete = np.empty(len(alive), np.float32), False
    for index, token in enumerate(alive):
        ending = final[token.state] + lm_ending(lm_bounds, lm_arcs, lm_final, token.lm_state)
        costs[index] = token.cost + ending
        complete |= costs[index] < np.inf
    for index in range(0 if complete else len(alive)):
        costs[index] = alive[index].cost
    return costs, complete


@brief_kernel
def trace_back(alive: Array, costs: Floats, trace: Array) -> tuple[Ints, Ints, float]:
    """The labels, frames and cost of the cheapest."""
    last, least = -1, np.inf
    for index, token in enumerate(alive):
        if costs[index] < least:
            last, least = token.trace, costs[index]
    length, entry = 0, last
    while entry >= 0:
        length, entry = length + 1, trace[entry].previous
    labels, frames = np.empty(length, np.int32), np.empty(length, np.int32)
    for position in range(length - 1, -1, -1):
        labels[position], frames[position] = trace[last].label, trace[last].frame
        last = trace[last].previous
    return labels, frames, least
