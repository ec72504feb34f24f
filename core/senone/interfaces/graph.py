"""Weighted graphs in flat arrays, and what a search finds in them."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array, Floats, Ints

ARC = np.dtype([("input", "i4"), ("label", "i4"), ("cost", "f4"), ("target", "i4")])
EPSILON = -1
"""The input of an arc that consumes no frame."""
NO_LABEL = 0
WORD_END = 1
"""The label at the end of each word and pause."""
BACK_OFF = 2
"""The label of a compiled LM's back-off, so that a lattice can tell what that LM charged."""
FIRST_WORD = 3
"""Word `w` has the label `FIRST_WORD + w`, some way before its `WORD_END`."""
UNKNOWN_LABEL = FIRST_WORD
"""Opens a word that the LM lacks. The label `~phone` follows for each of its letters."""


@dataclass(frozen=True)
class Graph:
    """A weighted transducer that starts in state 0. Costs are negative natural logs.

    State `s` has the consuming arcs `bounds[2s]:bounds[2s + 1]`, and then the epsilon arcs
    `bounds[2s + 1]:bounds[2s + 2]`, which form no cycle. In a graph for the search, an arc's
    input is a column of the score matrix.
    """

    bounds: Ints
    arcs: Array
    final: Floats
    """The cost of ending in each state; infinite where a path cannot end."""


NO_LM = Graph(np.zeros(1, np.int32), np.zeros(0, ARC), np.zeros(0, np.float32))
"""For a kernel, in place of None."""


@dataclass(frozen=True)
class BestPath:
    labels: Ints
    frames: Ints
    """How many frames had been consumed when each label's arc was taken."""
    cost: float
    complete: bool
    """Whether the path ends in a final state."""


@dataclass(frozen=True)
class Lattice:
    """The paths of a search that came near the best."""

    graph: Graph
    """Every arc leads to a later state. Only whole paths' costs have a meaning."""
    frames: Ints
    """How many frames had been consumed in each state."""
    offset: float = 0.0
    """What to add to the cost of each path."""
