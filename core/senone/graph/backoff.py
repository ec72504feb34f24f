"""Walking an LM's graph by exact back-off, for the kernels of searches and lattices.

A state's inputs are words, in order, and its one epsilon arc is taken only for a word it lacks.
"""

import numpy as np

from senone.interfaces import Array, Floats, Ints
from senone.kernels import bare_kernel

INFINITY = np.float32(np.inf)


@bare_kernel
def follow_lm(bounds: Ints, arcs: Array, state: np.int32, word: int) -> tuple[np.float32, np.int32]:
    """The word's cost and the next state."""
    cost = np.float32(0)
    while True:
        first, back_off = np.int64(bounds[2 * state]), np.int64(bounds[2 * state + 1])
        if first < back_off and arcs[first].input <= word <= arcs[back_off - 1].input:
            # Words differ by at least 1, which leaves few places in a state that has nearly all.
            low = max(first, back_off - 1 - (arcs[back_off - 1].input - word))
            span = min(back_off, first + 1 + word - arcs[first].input) - low
            while span > 1:
                half = span >> 1
                low += half * (arcs[np.uint32(low + half)].input <= word)
                span -= half
            if arcs[low].input == word:
                return cost + arcs[low].cost, arcs[low].target
        if back_off == bounds[2 * state + 2]:
            return INFINITY, state
        cost, state = cost + arcs[back_off].cost, arcs[back_off].target


@bare_kernel
def lm_ending(bounds: Ints, arcs: Array, final: Floats, state: np.int32) -> float:
    """The cost of ending the sentence; 0 where there is no LM."""
    if len(final) == 0:
        return 0.0
    cost = 0.0
    while final[state] == INFINITY and bounds[2 * state + 1] < bounds[2 * state + 2]:
        arc = arcs[bounds[2 * state + 1]]
        cost, state = cost + arc.cost, arc.target
    return cost + final[state]  # type: ignore[no-any-return]
