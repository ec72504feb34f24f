"""Where words meet in a compiled graph, once its LM has backed off to the unigrams."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from senone.errors import SenoneError
from senone.hmm.tree import output_phones, tied_outputs
from senone.interfaces import (
    BACK_OFF,
    EPSILON,
    NO_LABEL,
    POSITIONS,
    SILENCE,
    UNKNOWN_LABEL,
    WORD_END,
    Array,
    Graph,
    Units,
)

from .drafting import ranges

ANY = -1


@dataclass(frozen=True)
class Seams:
    home: int
    """A state from which any word may start, as after a pause."""
    starts: Array
    """Rows of a state between words, the phone before it, and a phone that may follow. In a model
    without contexts both phones are `ANY`."""
    paid: Array
    """For each of those, what its state has been charged in advance."""
    endings: dict[int, tuple[Array, Array]]
    """A word's label comes before its last phone. For each phone: the states that have yet to say
    it, and which outputs each can start it with."""

    @classmethod
    def of(cls, graph: Graph, units: Units) -> Self:
        home, pause = _home(graph, units)
        if not len(units.tree.nodes):
            entering = np.flatnonzero(graph.arcs["target"] == pause["target"])
            states, firsts = np.unique(_sources(graph, entering), return_index=True)
            paid = pause["cost"] - graph.arcs["cost"][entering[firsts]]
            kept = states != pause["target"]
            starts = np.column_stack([states, np.full((len(states), 2), ANY)])
            return cls(home, starts[kept], paid[kept], {})
        owners, waiting = output_phones(units.tree), _after_labels(graph)
        rows, arcs = _leaving(graph, waiting, consuming=True)
        outputs = np.zeros((len(waiting), len(owners)), bool)
        outputs[rows, arcs["input"]] = True
        phones = np.where(outputs.any(axis=1), owners[outputs.argmax(axis=1)], ANY)
        endings = {
            p: (waiting[phones == p], outputs[phones == p]) for p in {*phones.tolist()} - {ANY}
        }
        states, before, paid = _word_ends(graph, waiting[phones != ANY], phones[phones != ANY])
        paused = np.append(home, _word_ends(graph, pause["target"][None], np.array([SILENCE]))[0])
        states, before, paid = _cheapest(
            np.append(states, paused),
            np.append(before, np.full_like(paused, SILENCE)),
            np.append(paid, np.zeros_like(paused)),
        )
        rows, arcs = _leaving(graph, states, consuming=True)
        pairs = np.unique(rows * len(units.phones) + owners[arcs["input"]])
        rows, after = np.divmod(pairs, len(units.phones))
        return cls(home, np.column_stack([states[rows], before[rows], after]), paid[rows], endings)

    def ending(self, placed: int, left: int, units: Units) -> int | None:
        """The state that says this last phone of a word most as it should be after that class."""
        if placed // POSITIONS not in self.endings:
            return None
        states, outputs = self.endings[placed // POSITIONS]
        rights = np.unique(units.tree.classes)
        contexts = np.column_stack(np.broadcast_arrays(placed, left, rights)).astype(np.int32)
        wanted = tied_outputs(units.tree, contexts)[:, 0]
        return int(states[outputs[:, wanted].sum(axis=1).argmax()])


def _home(graph: Graph, units: Units) -> tuple[int, Array]:
    """And its arc into a pause."""
    home, silence = 0, ~units.tree.roots[SILENCE, 0]
    while True:
        own = graph.arcs[graph.bounds[2 * home] : graph.bounds[2 * home + 2]]
        is_plain = (own["input"] == EPSILON) & (own["label"] == NO_LABEL)
        if len(pauses := own[own["input"] == silence]):
            return home, pauses[0]
        if not (onward := [*own[own["label"] == BACK_OFF], *own[is_plain]]):
            raise SenoneError("This graph has no place between words to put others in.")
        home = int(onward[0]["target"])


def _after_labels(graph: Graph) -> Array:
    """The states after a word's label or a back-off that back off no further, the busiest first."""
    labelled = np.flatnonzero(graph.arcs["label"] >= BACK_OFF)
    labels, targets = graph.arcs["label"][labelled], graph.arcs["target"][labelled]
    counts = np.bincount(targets[labels != UNKNOWN_LABEL], minlength=len(graph.final))
    counts[_sources(graph, labelled[labels == BACK_OFF])] = 0
    states = np.flatnonzero(counts)
    return states[np.argsort(-counts[states], kind="stable")]


def _word_ends(graph: Graph, states: Array, phones: Array) -> tuple[Array, Array, Array]:
    """The states that these reach by one phone and its `WORD_END`; each with that phone, and the
    least cost on the way."""
    found, costs = [], np.zeros(len(states))
    while len(states):
        rows, arcs = _leaving(graph, states, consuming=False)
        onward = arcs["target"] != states[rows]
        rows, arcs = rows[onward], arcs[onward]
        table = arcs["target"], phones[rows], costs[rows] + arcs["cost"]
        found.append([column[arcs["label"] == WORD_END] for column in table])
        states, phones, costs = _cheapest(*(column[arcs["label"] == NO_LABEL] for column in table))
    return _cheapest(*map(np.concatenate, zip(*found, strict=True)))


def _cheapest(states: Array, phones: Array, costs: Array) -> tuple[Array, Array, Array]:
    order = np.argsort(costs, kind="stable")
    kept = order[np.unique(states[order], return_index=True)[1]]
    return states[kept], phones[kept], costs[kept]


def _leaving(graph: Graph, states: Array, consuming: bool) -> tuple[Array, Array]:
    """Their arcs, each with the row of its state."""
    firsts = graph.bounds[2 * states]
    counts = graph.bounds[2 * states + (1 if consuming else 2)] - firsts
    return np.repeat(np.arange(len(states)), counts), graph.arcs[ranges(firsts, counts)]


def _sources(graph: Graph, arcs: Array) -> Array:
    return np.asarray((np.searchsorted(graph.bounds, arcs.astype(np.int32), "right") - 1) // 2)
