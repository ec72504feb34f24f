"""The lexicon and the LM as a scorer: each hypothesis has tokens in a graph of labels.

A hypothesis costs what its cheapest token does. It may have several, as labels can be parted into
words in more than one way. A pause is no label, so its arcs are taken as epsilons are.
"""

from typing import Any

import numpy as np

from senone.graph.backoff import follow_lm, lm_ending
from senone.interfaces import (
    END_LABEL,
    FIRST_WORD,
    NO_LABEL,
    NO_LM,
    UNKNOWN_LABEL,
    Array,
    BestPath,
    Floats,
    Graph,
    Ints,
    SearchSettings,
)
from senone.kernels import kernel, wide

TOKEN = np.dtype([("state", "i4"), ("history", "i4"), ("trace", "i8"), ("cost", "f8")])
TOKEN_BEAM, START = 20.0, -1


class Walk:
    costs: Array
    """(rows, labels): the whole cost of each hypothesis with each label added."""

    def __init__(
        self, graph: Graph, lm: Graph | None, settings: SearchSettings, rows: int, labels: int
    ) -> None:
        lm = lm or NO_LM
        self.graphs = graph.bounds, graph.arcs, graph.final, lm.bounds, lm.arcs, lm.final
        self.penalties = float(settings.word_penalty), float(settings.unknown_penalty)
        self.tokens, self.firsts = np.array([(0, 0, -1, 0.0)], TOKEN), np.array([0, 1])
        self.costs, self.steps = np.zeros((1, labels)), -1
        self.traces: list[tuple[int, int, int]] = []
        """The trace before, the label, and the step."""
        self.advance(np.zeros(rows, np.int64), np.full(rows, START))

    def advance(self, parents: Array, labels: Array) -> None:
        self.steps += 1
        self.tokens, self.firsts, self.costs, self.endings, traces = _advance(
            *self.graphs, *self.penalties, self.tokens, self.firsts, self.costs,
            parents, labels, len(self.traces), self.steps,
        )  # fmt: skip
        self.traces += traces

    def path(self, row: int, is_complete: bool) -> BestPath:
        own = self.tokens[self.firsts[row] : self.firsts[row + 1]]
        trace = self.endings[row] if is_complete else own["trace"][own["cost"].argmin()]
        found = []
        while trace >= 0:
            trace, label, step = self.traces[trace]
            found.append((label, step))
        labels, steps = np.array(found[::-1], np.int32).reshape(-1, 2).T.copy()
        return BestPath(labels, steps, float(self.costs[row, END_LABEL]), is_complete)


@kernel
def _advance(
    bounds: Ints, arcs: Array, final: Floats, lm_bounds: Ints, lm_arcs: Array, lm_final: Floats,
    word_penalty: float, unknown_penalty: float, tokens: Array, firsts: Array, before: Array,
    parents: Array, labels: Array, traced: int, step: int,
) -> Any:  # fmt: skip
    """The new tokens and where each row's start; `costs`; each row's trace if it ended here; and
    the new traces."""
    costs = np.full((len(parents), before.shape[1]), np.inf)
    starts, endings = np.zeros(len(parents) + 1, np.int64), np.full(len(parents), -1)
    kept, traces = [(0, 0, 0, 0.0) for _ in range(0)], [(0, 0, 0) for _ in range(0)]
    for row, parent in enumerate(parents):
        own = tokens[firsts[parent] : firsts[parent + 1]]
        waiting = _moved(bounds, arcs, own, labels[row], before[parent, labels[row]] + TOKEN_BEAM)
        places = {-1: 0}
        while waiting:
            state, label, history, trace, cost = waiting.pop()
            if label >= FIRST_WORD:
                cost += word_penalty + unknown_penalty * (label == UNKNOWN_LABEL)
                if len(lm_final):
                    more, onward = follow_lm(
                        lm_bounds, lm_arcs, np.int32(history), label - FIRST_WORD
                    )
                    cost, history = cost + more, wide(onward)
            place = places.setdefault(state << 32 | history, len(kept))
            if place == len(kept):
                kept.append((state, history, trace, np.inf))
            if cost > kept[place][3] - 1e-6 or cost == np.inf:
                continue
            if label != NO_LABEL:
                traces.append((trace, label, step))
                trace = traced + len(traces) - 1
            kept[place] = state, history, trace, cost
            ending = (
                cost + final[state] + lm_ending(lm_bounds, lm_arcs, lm_final, np.int32(history))
            )
            if ending < costs[row, END_LABEL]:
                costs[row, END_LABEL], endings[row] = ending, trace
            for index in range(bounds[2 * state], bounds[2 * state + 2]):
                arc = arcs[index]
                if arc.input > END_LABEL:
                    costs[row, arc.input] = min(costs[row, arc.input], cost + arc.cost)
                else:
                    waiting.append(
                        (wide(arc.target), wide(arc.label), history, trace, cost + arc.cost)
                    )
        starts[row + 1] = len(kept)
    packed: Array = np.empty(len(kept), TOKEN)
    for index, token in enumerate(packed):
        token.state, token.history, token.trace, token.cost = kept[index]
    return packed, starts, costs, endings, traces


@kernel
def _moved(bounds: Ints, arcs: Array, tokens: Array, label: int, bar: float) -> Any:
    """(state, the arc's label, LM state, trace, cost) after each arc that takes the label."""
    moved = [(0, NO_LABEL, 0, -1, 0.0) for _ in range(wide(label == START))]
    for token in tokens:
        for index in range(bounds[2 * token.state], bounds[2 * token.state + 1]):
            arc = arcs[index]
            if arc.input == label and token.cost + arc.cost < bar:
                onward = wide(arc.target), wide(arc.label), wide(token.history)
                moved.append((*onward, token.trace, token.cost + arc.cost))
    return moved
