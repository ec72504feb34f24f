"""G: an n-gram model as a graph of words."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from senone.interfaces import ARC, BACK_OFF, EPSILON, Array, Graph
from senone.language.ngram import END, IMPOSSIBLE, START, NgramModel
from senone.language.vocabulary import UNKNOWN_WORD

from .expansion import flatten

LEAST_LOG_PROB = IMPOSSIBLE + 1
LEAST_UNIGRAM = -25.0
UNKNOWN_COST = -math.log(0.1)
"""Of some word that the LM lacks, once it has backed off to its unigrams."""


def unigrams(lm: NgramModel) -> NgramModel:
    """As a look-ahead for the whole model, so none is impossible."""
    own = lm.orders[0]
    floored = replace(own, log_probs=np.maximum(own.log_probs, np.float32(LEAST_UNIGRAM)))
    return NgramModel(lm.vocabulary, (floored,)).trimmed()


def unigram_costs(lm: NgramModel, numbers: Mapping[str, int]) -> tuple[Array, float]:
    """Of each word by its number, infinite if the LM lacks it; and of the end."""
    log_probs = np.append(lm.orders[0].log_probs, np.float32(-np.inf))
    log_probs[log_probs <= LEAST_LOG_PROB] = -np.inf
    costs = -log_probs[[lm.indices.get(word, -1) for word in numbers]]
    return costs, -float(log_probs[lm.indices[END]])


def remainder_graph(lm: NgramModel, numbers: Mapping[str, int]) -> Graph:
    """What the LM adds to a graph that has its `unigrams`. A word is charged once, by the arc that
    lists it, so this is again a back-off model."""
    graph = ngram_graph(lm, numbers, with_unknown=True)
    costs, ending = unigram_costs(unigrams(lm), numbers)
    costs[UNKNOWN_WORD] = UNKNOWN_COST
    graph.arcs["cost"] -= np.append(costs, np.float32(0))[graph.arcs["input"]]
    return replace(graph, final=graph.final - np.float32(ending))


def ngram_graph(lm: NgramModel, numbers: Mapping[str, int], with_unknown: bool = False) -> Graph:
    """A state for each history that some n-gram continues, and an epsilon arc to back off.

    A search that takes the best of all arcs may back off past a listed n-gram, which is inexact.
    """
    histories = _Histories(lm)
    inputs = np.array([numbers.get(word, EPSILON) for word in lm.vocabulary])
    end = lm.vocabulary.index(END)
    final = np.full(histories.count, np.inf, np.float32)
    parts: list[tuple[Array, ...]] = []
    if with_unknown:
        parts.append(tuple(np.array([x]) for x in (0, UNKNOWN_WORD, UNKNOWN_COST, 0)))
    for order, ngrams in enumerate(lm.orders):
        words, last = ngrams.words, ngrams.words[:, -1]
        sources, _ = histories.longest(words[:, :-1])
        possible = ngrams.log_probs > LEAST_LOG_PROB
        ends = possible & (last == end)
        final[sources[ends]] = -ngrams.log_probs[ends]
        spoken = possible & (inputs[last] != EPSILON)
        targets, skipped = histories.longest(words[spoken])
        costs = -ngrams.log_probs[spoken] - skipped
        parts.append((sources[spoken], inputs[last[spoken]], costs, targets))
        own = histories.states[order]
        backs_off = (own >= 0) & (ngrams.backoffs > LEAST_LOG_PROB)
        targets, skipped = histories.longest(words[backs_off, 1:])
        costs = -ngrams.backoffs[backs_off] - skipped
        parts.append((own[backs_off], np.full(len(costs), EPSILON), costs, targets))
    sources, symbols, costs, targets = map(np.concatenate, zip(*parts, strict=True))

    (start,), _ = histories.longest(np.array([[lm.vocabulary.index(START)]]))
    renumber = np.arange(histories.count)
    renumber[[0, start]] = start, 0
    by_word = np.argsort(symbols, kind="stable")
    arcs = np.zeros(len(symbols), ARC)
    arcs["input"], arcs["cost"], arcs["target"] = symbols, costs, renumber[targets]
    arcs["label"][symbols == EPSILON] = BACK_OFF
    return flatten(renumber[sources][by_word], arcs[by_word], final[renumber])


class _Histories:
    """Numbers the histories. State 0 is the empty one."""

    def __init__(self, lm: NgramModel) -> None:
        self.lm, self.count = lm, 1
        self.states: list[Array] = []
        for order, ngrams in enumerate(lm.orders, 1):
            states = np.full(len(ngrams.words), -1)
            if order < len(lm.orders):
                continued = np.unique(lm.find(lm.orders[order].words[:, :-1]))
                states[continued] = self.count + np.arange(len(continued))
                self.count += len(continued)
            self.states.append(states)

    def longest(self, words: Array) -> tuple[Array, Array]:
        """The state of each row's longest suffix that has one, and the back-off on the way."""
        states, skipped = np.zeros(len(words), np.int64), np.zeros(len(words), np.float32)
        open_rows = np.arange(len(words))
        for length in range(min(words.shape[1], len(self.lm.orders) - 1), 0, -1):
            rows = self.lm.find(words[open_rows, -length:])
            found = np.where(rows >= 0, self.states[length - 1][rows], -1)
            passed = (rows >= 0) & (found < 0)
            skipped[open_rows[passed]] += self.lm.orders[length - 1].backoffs[rows[passed]]
            states[open_rows[found >= 0]] = found[found >= 0]
            open_rows = open_rows[found < 0]
        return states, skipped
