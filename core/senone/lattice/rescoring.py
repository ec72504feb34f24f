"""Exchanging the LM of a lattice for another, exactly."""

from dataclasses import dataclass

import numpy as np

from senone.graph.backoff import follow_lm, lm_ending
from senone.interfaces import ARC, BACK_OFF, FIRST_WORD, Array, Floats, Graph, Ints, Lattice
from senone.kernels import kernel

from .determinization import determinize
from .paths import sorted_lattice


@dataclass(frozen=True)
class Rescoring:
    """Two LMs as graphs of words."""

    old: Graph
    new: Graph

    def apply(self, lattice: Lattice, beam: float) -> Lattice:
        """A compiled LM may have backed off early. Its labels tell where, and so the cost."""
        labelled = determinize(lattice, beam, keep_back_offs=True)
        graph, old, new = labelled.graph, self.old, self.new
        sources, arcs, final, origins = _compose(
            graph.bounds, graph.arcs, graph.final,
            old.bounds, old.arcs, old.final,
            new.bounds, new.arcs, new.final,
        )  # fmt: skip
        return sorted_lattice(sources, arcs, final, labelled.frames[origins], lattice.offset)


@kernel
def _compose(
    bounds: Ints, arcs: Array, final: Floats,
    old_bounds: Ints, old_arcs: Array, old_final: Floats,
    new_bounds: Ints, new_arcs: Array, new_final: Floats,
) -> tuple[Ints, Array, Floats, Ints]:  # fmt: skip
    """A state is one of the lattice, of the old LM and of the new."""
    keys = [(np.int32(0), np.int32(0), np.int32(0))]
    numbers, endings = {keys[0]: 0}, [0.0 for _ in range(0)]
    edges = [(0, 0, 0.0, 0) for _ in range(0)]
    while len(endings) < len(keys):
        source = len(endings)
        state, old, new = keys[source]
        ending = final[state] + 0.0
        if ending < np.inf:
            ending += lm_ending(new_bounds, new_arcs, new_final, new)
            ending -= min(lm_ending(old_bounds, old_arcs, old_final, old), 1e3)
        endings.append(ending)
        for index in range(bounds[2 * state], bounds[2 * state + 2]):
            arc, next_old, next_new = arcs[index], old, new
            charged = due = np.float32(0)
            if arc.label == BACK_OFF:
                back_off = old_arcs[old_bounds[2 * old + 1]]
                charged, next_old = back_off.cost, back_off.target
            elif arc.label >= FIRST_WORD:
                charged, next_old = follow_lm(old_bounds, old_arcs, old, arc.label - FIRST_WORD)
                due, next_new = follow_lm(new_bounds, new_arcs, new, arc.label - FIRST_WORD)
            key = (arc.target, next_old, next_new)
            if key not in numbers:
                numbers[key] = len(keys)
                keys.append(key)
            edges.append((source, index, np.float64(due - charged), numbers[key]))
    sources, made = np.empty(len(edges), np.int32), np.empty(len(edges), ARC)
    for number, (source, index, change, target) in enumerate(edges):
        sources[number], made[number] = source, arcs[index]
        made[number].cost, made[number].target = arcs[index].cost + change, target
    return sources, made, np.array(endings, np.float32), np.array([key[0] for key in keys])
