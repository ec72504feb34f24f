"""Adding phrases to a graph that has been compiled.

They stand where a pause could, once the LM has backed off to its unigrams. So their edges have a
pause's context, and the graph is only copied.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from senone.errors import SenoneError
from senone.interfaces import (
    ARC,
    BACK_OFF,
    EPSILON,
    FIRST_WORD,
    NO_LABEL,
    SILENCE,
    UNKNOWN_LABEL,
    Array,
    Graph,
    Units,
)
from senone.language.vocabulary import Vocabulary

from .compilation import DecodingGraph
from .drafting import Draft
from .expansion import add_loops, expand, spell

Phrases = Sequence[tuple[Sequence[str], float]]
"""The words of each, and its cost."""
WHOLE_ARC = np.dtype((np.void, ARC.itemsize))
"""NumPy copies these in one piece, and records a field at a time."""


def grafted(
    base: DecodingGraph,
    phrases: Phrases,
    vocabulary: Vocabulary,
    units: Units,
    opening: Vocabulary | None = None,
) -> DecodingGraph:
    """Each new word passes for an unknown one, spelled by one new letter: so any LM that is applied
    later has an arc for it. `opening` has other ways to say them first in an utterance."""
    graph, letters = base.graph, (*base.letters, *vocabulary.words)
    home, sources, costs = _pauses(graph, units)
    branch = _branch(phrases, vocabulary, units, len(base.letters))
    graph = _attached(graph, branch, sources, costs, home)
    if opening:
        branch = _branch(phrases, opening, units, len(base.letters))
        graph = _attached(graph, branch, np.zeros(1, np.int64), np.zeros(1), home)
    return replace(base, graph=graph, letters=letters)


def _pauses(graph: Graph, units: Units) -> tuple[int, Array, Array]:
    """The state between words with no history, and the states that open the same pause as it does,
    with what they owe."""

    def arcs_of(state: int) -> Array:
        return graph.arcs[graph.bounds[2 * state] : graph.bounds[2 * state + 2]]

    home, silence = 0, ~units.tree.roots[SILENCE, 0]
    while not (own := arcs_of(home))[opens := own["input"] == silence].size:
        onward = own[own["label"] == BACK_OFF]
        onward = (
            onward if len(onward) else own[(own["input"] == EPSILON) & (own["label"] == NO_LABEL)]
        )
        if not len(onward):
            raise SenoneError("This graph has no pause between words to put hotwords in.")
        home = int(onward["target"][0])
    pause = own[opens][0]
    entering = np.flatnonzero(graph.arcs["target"] == pause["target"])
    sources = np.searchsorted(graph.bounds, entering.astype(np.int32), "right") - 1 >> 1
    sources, firsts = np.unique(sources, return_index=True)
    costs, outside = (
        graph.arcs["cost"][entering[firsts]] - pause["cost"],
        sources != pause["target"],
    )
    return home, sources[outside], costs[outside]


def _branch(phrases: Phrases, vocabulary: Vocabulary, units: Units, first_letter: int) -> Graph:
    draft = Draft()
    start, end = draft.states(2)
    draft.final[end], arcs = 0, list[tuple[float, ...]]()
    inner = iter(draft.states(sum(len(words) - 1 for words, _ in phrases)))
    for words, cost in phrases:
        chain = [start, *(next(inner) for _ in words[1:]), end]
        owed = [cost] + [0.0] * len(words)
        arcs += zip(chain, chain[1:], vocabulary.encode(words), owed, strict=False)
    sources, targets, inputs, costs = zip(*arcs, strict=True)
    draft.add(sources, targets, inputs, costs=costs)
    draft = Draft(phones := spell(draft.graph(), vocabulary))
    named = np.flatnonzero(phones.arcs["label"] >= FIRST_WORD)
    own, opened = phones.arcs[named], draft.states(len(named))
    phones.arcs["label"][named], phones.arcs["target"][named] = UNKNOWN_LABEL, opened
    draft.add(opened, own["target"], labels=~(first_letter + own["label"] - FIRST_WORD))
    return add_loops(expand(draft.graph(), units), units)


def _attached(graph: Graph, branch: Graph, sources: Array, costs: Array, home: int) -> Graph:
    """The branch is entered from the sources, which are in order, and ends in `home`."""
    count, draft = len(graph.final), Draft(branch)
    draft.add(np.arange(len(branch.final)), home - count, costs=branch.final)
    branch = draft.graph()
    branch.arcs["target"] += count
    entries = np.zeros(len(sources), ARC)
    entries["input"], entries["cost"], entries["target"] = EPSILON, costs, count
    stretches = np.split(graph.arcs.view(WHOLE_ARC), graph.bounds[2 * sources + 2])
    added = [*entries.view(WHOLE_ARC)[:, None], branch.arcs.view(WHOLE_ARC)]
    arcs = np.concatenate([part for pair in zip(stretches, added, strict=True) for part in pair])
    bounds = np.append(graph.bounds, branch.bounds[1:] + np.int32(len(arcs) - len(branch.arcs)))
    edges = [*(2 * sources + 2).tolist(), len(graph.bounds)]
    for shift, (first, last) in enumerate(pairwise(edges), 1):
        bounds[first:last] += shift
    final = np.append(graph.final, np.full(len(branch.final), np.inf, np.float32))
    return Graph(bounds, arcs.view(ARC), final)
