"""The rivals in lattice-free training: every sequence of phones that an n-gram of them allows.

After Povey et al. (2016). The n-gram never backs off, so that it stays small.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from senone.hmm.tree import POSITION, tied_outputs
from senone.interfaces import ENDS_WORD, EPSILON, POSITIONS, Alignment, Graph, Ints, Units

from .drafting import Draft, arc_sources, ranges
from .expansion import add_context, add_loops, add_states, flatten

MOST_LONG_HISTORIES, LEAST_COUNT = 2000, 5
"""Of more than two phones."""
MIXING_STEPS = 100


def denominator(alignments: Sequence[Alignment], units: Units, order: int) -> Graph:
    """It has no epsilon arcs, and a path may start and end anywhere, as a chunk does."""
    sequences = [alignment.phones for alignment in alignments]
    if units.topology != "ctc" and POSITION not in units.tree.nodes[:, 0]:
        sequences = [own - own % POSITIONS for own in sequences]
    phones, contexts = add_context(phone_ngrams(sequences, order), units)
    states = add_states(_shared(phones, contexts, units), contexts, units)
    return _entered_anywhere(add_loops(_without_epsilons(states), units))


def phone_ngrams(sequences: Sequence[Ints], order: int) -> Graph:
    """By maximum likelihood, with an order of 4 at most."""
    text = np.concatenate([np.pad(own, (3, 1), constant_values=(-2, -1)) for own in sequences])
    places = np.flatnonzero(text != -2)
    symbols, base = text[places], int(text.max()) + 4
    first, second, third = (text[places - back].astype(np.int64) + 3 for back in (1, 2, 3))
    histories = first * (order > 1) + base * second * (order > 2)
    if order > 3:
        longer = histories + base**2 * third
        kinds, counts = np.unique(longer, return_counts=True)
        common = np.argsort(-counts, kind="stable")[:MOST_LONG_HISTORIES]
        is_kept = np.isin(longer, kinds[common[counts[common] >= LEAST_COUNT]])
        histories = np.where(is_kept, longer, histories)
    states = np.unique(np.where(histories == histories[0], -1, histories), return_inverse=True)[1]
    steps = np.column_stack([states, symbols, np.roll(states, -1)])
    steps, counts = np.unique(steps, axis=0, return_counts=True)
    sources, symbols, targets = steps.T
    costs, ends = -np.log(counts / np.bincount(states)[sources]), symbols < 0
    draft = Draft()
    draft.states(states.max() + 1)
    draft.final[sources[ends]] = costs[ends]
    draft.add(sources[~ends], targets[~ends], symbols[~ends], costs=costs[~ends])
    return draft.graph()


def _shared(phones: Graph, contexts: Ints, units: Units) -> Graph:
    """Arcs that leave one state with the same HMM share it, and part only after it."""
    sources, arcs, draft = arc_sources(phones), phones.arcs, Draft()
    draft.states(len(phones.final))
    silent = arcs["input"] == EPSILON
    draft.add(sources[silent], arcs["target"][silent], costs=arcs["cost"][silent])
    sources, arcs = sources[~silent], arcs[~silent]
    own = contexts[arcs["input"]]
    keys = np.column_stack([sources, own[:, 0] & ENDS_WORD, tied_outputs(units.tree, own)])
    _, firsts, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    costs = -np.log(np.bincount(groups, np.exp(-arcs["cost"])))
    forks = draft.states(len(firsts))
    draft.add(sources[firsts], forks, arcs["input"][firsts], costs=costs)
    draft.add(forks[groups], arcs["target"], costs=arcs["cost"] - costs[groups])
    return draft.graph()


def _without_epsilons(graph: Graph) -> Graph:
    """Each gives way to the arcs of its target. Final costs are not kept up."""
    while (silent := graph.arcs["input"] == EPSILON).any():
        sources, targets = arc_sources(graph), graph.arcs["target"][silent]
        counts = np.diff(graph.bounds[::2])[targets]
        onward = graph.arcs[ranges(graph.bounds[2 * targets], counts)]
        onward["cost"] += np.repeat(graph.arcs["cost"][silent], counts)
        sources = np.concatenate([sources[~silent], np.repeat(sources[silent], counts)])
        graph = flatten(sources, np.concatenate([graph.arcs[~silent], onward]), graph.final)
    return graph


def _entered_anywhere(graph: Graph) -> Graph:
    """Each state is as likely at the start as it is on average over the first steps of a walk."""
    sources, arcs, count = arc_sources(graph), graph.arcs, len(graph.final)
    weights = np.exp(-arcs["cost"].astype(np.float64))
    chances, mean = np.zeros(count), np.zeros(count)
    chances[0] = 1
    for _ in range(MIXING_STEPS):
        mean += chances
        chances = np.bincount(arcs["target"], chances[sources] * weights, count).astype(np.float64)
        chances /= chances.sum() or 1
    ways = arcs["target"].astype(np.int64) << 32 | arcs["input"]
    _, firsts, groups = np.unique(ways, return_index=True, return_inverse=True)
    entering, later = arcs[firsts], arcs[sources > 0]
    entering["cost"] = -np.log(np.bincount(groups, mean[sources] * weights / mean.sum()) + 1e-30)
    sources = np.concatenate([np.zeros(len(entering), np.int32), sources[sources > 0]])
    entered = flatten(sources, np.concatenate([entering, later]), graph.final)
    return replace(entered, final=np.zeros(count, np.float32))
