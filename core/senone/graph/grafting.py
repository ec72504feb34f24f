"""Adding phrases to a graph that has been compiled, as further unigrams. The graph is only copied.

Each new word passes for an unknown one that is spelled by one new letter, so any LM that is applied
later has an arc for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count, pairwise

import numpy as np

from senone.interfaces import (
    ARC,
    EPSILON,
    FIRST_WORD,
    NO_LABEL,
    POSITIONS,
    SILENCE,
    UNKNOWN_LABEL,
    Array,
    Graph,
    Units,
)
from senone.language.vocabulary import Vocabulary

from .compilation import DecodingGraph
from .drafting import Draft, arc_sources, ranges
from .expansion import add_context, add_loops, add_states
from .seams import ANY, Seams

OUTSIDE, START, END = range(3)
JOINED = 1
"""The state where `add_context` ends every path."""
EXIT = FIRST_WORD + 1
"""Until the branch is attached, the label `EXIT + state` stands for an arc to that state."""
WHOLE_ARC = np.dtype((np.void, ARC.itemsize))
"""NumPy copies these in one piece, and records a field at a time."""


@dataclass(frozen=True)
class Graft:
    phrases: Sequence[tuple[Sequence[str], float]]
    """The words of each, and its cost."""
    vocabulary: Vocabulary
    unknown_penalty: float
    """The search charges it, so it is taken off."""
    opens: bool = False
    """Whether these are only for the start of an utterance."""


def grafted(base: DecodingGraph, grafts: Sequence[Graft], units: Units) -> DecodingGraph:
    """The grafts' vocabularies have the same words."""
    if "seams" not in base.found:
        base.found["seams"] = Seams.of(base.graph, units)
    graph, seams = base.graph, base.found["seams"]
    opening = replace(seams, starts=np.array([[0, ANY, ANY]]), paid=np.zeros(1))
    for graft in grafts:
        own = opening if graft.opens else seams
        phones = _phones(graft, len(base.letters), own.starts[:, 1])
        graph = _attached(graph, *_in_states(phones, own, units))
    letters = (*base.letters, *grafts[0].vocabulary.words)
    hotwords = frozenset(tuple(words) for words, _ in grafts[0].phrases)
    return replace(base, graph=graph, letters=letters, hotwords=hotwords)


def _phones(graft: Graft, first_letter: int, before: Array) -> Graph:
    """After any of the phones `before`, which are there only as a context. A phrase's phones share
    its cost: paid at once, that would put it outside the beam."""
    arcs, vocabulary = list[tuple[int, int, int, int, float]](), graft.vocabulary
    fresh = count(END + 1)
    between = [START, END] if (before == ANY).all() else []
    for words, cost in graft.phrases:
        inner = [next(fresh) for _ in words[1:]]
        between += inner
        for word, (first, last) in zip(words, pairwise([START, *inner, END]), strict=True):
            number = vocabulary.index[word]
            labels = [(UNKNOWN_LABEL, -graft.unknown_penalty), (~(first_letter + number), 0.0)]
            for way in range(*vocabulary.first_pronunciation[number : number + 2]):
                phones = vocabulary.phones_of(way).tolist()
                each = (cost / len(words) + vocabulary.costs[way]) / len(phones)
                steps = [(phone, NO_LABEL, each) for phone in phones]
                steps += [(EPSILON, *label) for label in labels]
                links = pairwise([first, *(next(fresh) for _ in steps[1:]), last])
                arcs += [(*link, *step) for link, step in zip(links, steps, strict=True)]
    draft, pausing = Draft(), np.array(between, int)[:, None]
    draft.states(next(fresh))
    draft.final[END] = 0
    draft.add(OUTSIDE, START, POSITIONS * np.unique(before.clip(SILENCE)))
    draft.add(*zip(*arcs, strict=True))
    draft.add(pausing, pausing, vocabulary.pause_phones, costs=vocabulary.pause_costs)
    return draft.graph()


def _in_states(phones: Graph, seams: Seams, units: Units) -> tuple[Graph, Array, Array]:
    """The branch, and the sources and arcs by which it is entered."""
    graph, contexts = add_context(phones, units)
    sources, arcs, keys = arc_sources(graph), graph.arcs.copy(), len(units.phones) + 1
    is_entry = np.isin(sources, arcs["target"][sources == OUTSIDE])
    ending = cache(partial(seams.ending, units=units))
    draft = Draft(graph)
    (sink,) = draft.states(1)
    for index in np.flatnonzero(arcs["target"] == JOINED).tolist():
        if (state := ending(*contexts[arcs["input"][index], :2].tolist())) is not None:
            arcs[index] = EPSILON, EXIT + state, arcs["cost"][index], sink
    # The phone before is not said here. State 0 leads to what follows it, in this order.
    entries, kept = arcs[is_entry], ~is_entry & (sources != OUTSIDE)
    rows = contexts[entries["input"]]
    entries["input"] = EPSILON
    draft.sources, draft.arcs = [0 * sources[is_entry], sources[kept]], [entries, arcs[kept]]
    draft.add(JOINED, sink, labels=EXIT + seams.home)
    branch = add_loops(add_states(draft.graph(), contexts, units), units)
    entries = branch.arcs[: len(entries)]
    own = rows[:, 0] // POSITIONS * keys + rows[:, 2]
    states, before, after = seams.starts.T
    wanted = np.where(before == ANY, own[0], before * keys + units.tree.classes[after])
    # No word of the graph may start as a new one does. That then follows as a pause would.
    lacking = np.setdiff1d(own, wanted)
    pauses = np.flatnonzero(after == SILENCE)
    which, theirs = np.nonzero(before[pauses, None] == lacking // keys)
    states, paid = (np.append(x, x[pauses[which]]) for x in (states, seams.paid))
    wanted = np.append(wanted, lacking[theirs])
    order = np.argsort(own, kind="stable")
    firsts, lasts = (np.searchsorted(own[order], wanted, side) for side in ("left", "right"))
    hooks = entries[order[ranges(firsts, lasts - firsts)]]
    hooks["cost"] -= np.repeat(paid, lasts - firsts)
    return branch, np.repeat(states, lasts - firsts), hooks


def _attached(graph: Graph, branch: Graph, sources: Array, hooks: Array) -> Graph:
    offset = len(graph.final)
    states, counts = np.unique(sources, return_counts=True)
    hooks = hooks[np.argsort(sources, kind="stable")]
    hooks["target"] += offset
    tail = branch.arcs.copy()
    leaves = tail["label"] >= EXIT
    tail["target"] = np.where(leaves, tail["label"] - EXIT, tail["target"] + offset)
    tail["label"][leaves] = NO_LABEL
    stretches = np.split(graph.arcs.view(WHOLE_ARC), graph.bounds[2 * states + 2])
    added = np.split(np.concatenate([hooks, tail]).view(WHOLE_ARC), counts.cumsum())
    arcs = np.concatenate([part for pair in zip(stretches, added, strict=True) for part in pair])
    bounds = np.append(graph.bounds, branch.bounds[1:] + np.int32(len(arcs) - len(tail)))
    edges = pairwise([*(2 * states + 2).tolist(), len(graph.bounds)])
    for shift, (first, last) in zip(counts.cumsum().tolist(), edges, strict=True):
        bounds[first:last] += shift
    final = np.append(graph.final, np.full(len(branch.final), np.inf, np.float32))
    return Graph(bounds, arcs.view(ARC), final)
