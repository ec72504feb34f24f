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
FIRST_WORD = 2
"""Word `w` has the label `FIRST_WORD + w`, some way before its `WORD_END`."""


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


@dataclass(frozen=True)
class BestPath:
    labels: Ints
    frames: Ints
    """How many frames had been consumed when each label's arc was taken."""
    cost: float
    complete: bool
    """Whether the path ends in a final state."""


@dataclass(frozen=True)
class WordEnds:
    """Every labelled arc taken within the beam, whether or not it won: a lattice's raw form."""

    labels: Ints
    frames: Ints
    previous: Ints
    """The entry before this one on its path, or -1."""
    costs: Array
    """The cost of that path so far. Entries with one frame and target are alternatives."""
    targets: Ints


@dataclass(frozen=True)
class SearchSettings:
    """What one search does differently from the decoder's options."""

    lm_weight: float
    """Scores are divided by this before they are added to the graph's costs."""
    word_penalty: float = 0.0
    beam_scale: float = 1.0
    alternatives: bool = False
    """Keep the word ends that lose. Otherwise memory holds only the paths still alive."""
