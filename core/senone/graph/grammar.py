"""G: an n-gram model as a graph of words."""

import numpy as np

from senone.interfaces import ARC, EPSILON, Array, Graph
from senone.language.ngram import END, IMPOSSIBLE, START, NgramModel
from senone.language.vocabulary import Vocabulary

from .expansion import flatten

LEAST_LOG_PROB = IMPOSSIBLE + 1


def ngram_graph(lm: NgramModel, vocabulary: Vocabulary) -> Graph:
    """A state for each history that some n-gram continues, and an epsilon arc to back off.

    A search that takes the best of all arcs may back off past a listed n-gram, which is inexact.
    """
    histories = _Histories(lm)
    inputs = np.array([vocabulary.index.get(word, EPSILON) for word in lm.vocabulary])
    end = lm.vocabulary.index(END)
    final = np.full(histories.count, np.inf, np.float32)
    parts = []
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
