"""Making a graph from arrays of arcs."""

import numpy as np
from numpy.typing import ArrayLike

from senone.interfaces import ARC, EPSILON, NO_LABEL, Array, Graph

from .expansion import flatten


def arc_sources(graph: Graph) -> Array:
    return np.repeat(np.arange(len(graph.final), dtype=np.int32), np.diff(graph.bounds[::2]))


def ranges(starts: Array, counts: Array) -> Array:
    """Each start and the numbers after it, laid end to end."""
    shifts = np.repeat(starts - counts.cumsum() + counts, counts)
    return np.asarray(np.arange(len(shifts)) + shifts)


class Draft:
    """A graph that is being added to."""

    def __init__(self, base: Graph | None = None) -> None:
        self.sources, self.arcs = ([arc_sources(base)], [base.arcs]) if base else ([], [])
        self.final = base.final.copy() if base else np.zeros(0, np.float32)

    def states(self, count: int) -> Array:
        """New ones, where no path ends until `final` says so."""
        self.final = np.pad(self.final, (0, count), constant_values=np.inf)
        return np.arange(len(self.final) - count, len(self.final))

    def add(
        self,
        sources: ArrayLike,
        targets: ArrayLike,
        inputs: ArrayLike = EPSILON,
        labels: ArrayLike = NO_LABEL,
        costs: ArrayLike = 0.0,
    ) -> None:
        """The arguments are broadcast together. Arcs of infinite cost are left out."""
        own, *columns = np.broadcast_arrays(sources, inputs, labels, costs, targets)
        possible = columns[2] < np.inf
        arcs = np.empty(np.count_nonzero(possible), ARC)
        for name, column in zip(("input", "label", "cost", "target"), columns, strict=True):
            arcs[name] = column[possible]
        self.sources.append(own[possible])
        self.arcs.append(arcs)

    def graph(self) -> Graph:
        return flatten(np.concatenate(self.sources), np.concatenate(self.arcs), self.final)
