"""Back-off n-gram models in flat arrays. All logarithms are natural."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from senone.interfaces import Array, Floats, Ints

START, END = "<s>", "</s>"
IMPOSSIBLE = -99 * math.log(10)
"""The log of a probability of zero: ARPA's -99. It is finite so that sums and graphs stay so."""
LEAST_MASS = 1e-7
"""Rounding in the listed probabilities hides anything smaller."""


@dataclass(frozen=True, eq=False)
class Ngrams:
    words: Ints
    """(n-grams, order) of indices into the vocabulary."""
    log_probs: Floats
    """Of the last word, given those before it."""
    backoffs: Floats
    """The weight of backing off from each n-gram as a history."""

    def __len__(self) -> int:
        return len(self.words)

    def take(self, rows: Array) -> "Ngrams":
        return Ngrams(self.words[rows], self.log_probs[rows], self.backoffs[rows])


@dataclass(frozen=True, eq=False)
class NgramModel:
    """P(w | h) is as listed, or else backoff(h) P(w | h without its first word).

    `START` only begins n-grams and `END` only ends them. Every n-gram's history is listed, the
    top order is not empty, and its back-offs are 0. Unigram `i` is word `i`.
    """

    vocabulary: tuple[str, ...]
    orders: tuple[Ngrams, ...]

    def log_prob(self, sentence: Sequence[str]) -> float:
        """Of the words and the end of the sentence; -inf if one is not in the vocabulary."""
        if not all(word in self.indices for word in sentence):
            return -math.inf
        words = [self.indices[word] for word in (START, *sentence, END)]
        return float(self.running(np.array(words, np.int32)).sum())

    def running(self, text: Ints) -> Array:
        """The log probability of each word of sentences laid end to end; 0 for each `START`."""
        places = np.arange(len(text))
        opening = np.maximum.accumulate(np.where(text == self.indices[START], places, 0))
        widths = np.minimum(places - opening + 1, len(self.orders))
        log_probs = np.zeros(len(text))
        for width in range(1, len(self.orders) + 1):
            ends = np.flatnonzero((widths == width) & (places > opening))
            log_probs[ends] = self.conditional(text[ends[:, None] + np.arange(1 - width, 1)])
        return log_probs

    def conditional(self, words: Ints) -> Array:
        """log P(last word | those before) for each row of (n-grams, at most the top order)."""
        rows = self.find(words)
        log_probs = np.zeros(len(words))
        listed = rows >= 0
        log_probs[listed] = self.orders[words.shape[1] - 1].log_probs[rows[listed]]
        if not listed.all():
            others = words[~listed]
            log_probs[~listed] = self.backoff(others[:, :-1]) + self.conditional(others[:, 1:])
        return log_probs

    def backoff(self, histories: Ints) -> Array:
        """The back-off weight of each history: 0 unless it is listed."""
        return np.append(self.orders[histories.shape[1] - 1].backoffs, 0.0)[self.find(histories)]

    def find(self, words: Ints) -> Array:
        """The row of each n-gram within its order, or -1."""
        keys, rows = self._sorted[words.shape[1] - 1]
        if not len(keys):
            return np.full(len(words), -1)
        wanted = sort_keys(words, len(self.vocabulary))
        nearest = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        return np.where(keys[nearest] == wanted, rows[nearest], -1)

    def restricted(self, keep: Callable[[str], bool]) -> "NgramModel":
        """Without the n-grams that hold any other word. The rest keep their probabilities."""
        kept = np.array([word in (START, END) or bool(keep(word)) for word in self.vocabulary])
        renumbered = np.cumsum(kept, dtype=np.int32) - 1
        orders = (ngrams.take(np.all(kept[ngrams.words], axis=1)) for ngrams in self.orders)
        return NgramModel(
            tuple(word for word, stays in zip(self.vocabulary, kept, strict=True) if stays),
            tuple(replace(ngrams, words=renumbered[ngrams.words]) for ngrams in orders),
        ).trimmed()

    def commonest(self, count: int) -> "NgramModel":
        """Its likeliest unigrams alone."""
        likeliest = np.argsort(-self.orders[0].log_probs, kind="stable")[:count]
        kept = {self.vocabulary[word] for word in likeliest}
        return NgramModel(self.vocabulary, self.orders[:1]).restricted(kept.__contains__)

    def widened(self, vocabulary: tuple[str, ...]) -> "NgramModel":
        """Over a vocabulary that holds its own. The new words are impossible."""
        indices = {word: index for index, word in enumerate(vocabulary)}
        renumbered = np.array([indices[word] for word in self.vocabulary], np.int32)
        size, (own, *higher) = len(vocabulary), self.orders
        log_probs, backoffs = np.full(size, IMPOSSIBLE, np.float32), np.zeros(size, np.float32)
        log_probs[renumbered], backoffs[renumbered] = own.log_probs, own.backoffs
        unigrams = Ngrams(np.arange(size, dtype=np.int32)[:, None], log_probs, backoffs)
        higher = [replace(ngrams, words=renumbered[ngrams.words]) for ngrams in higher]
        return NgramModel(vocabulary, (unigrams, *higher))

    def unlisted_masses(self, order: int) -> tuple[Array, Array, Array, Array]:
        """For an order above 1, each n-gram's history as a row, and P(w | h') for it; and for each
        history, what its listed words leave of P(· | h) and of P(· | h')."""
        ngrams, count = self.orders[order - 1], len(self.orders[order - 2])
        histories = self.find(ngrams.words[:, :-1])
        lower = np.exp(self.conditional(ngrams.words[:, 1:]))
        own = np.exp(ngrams.log_probs, dtype=np.float64)
        left, left_below = (
            (1 - np.bincount(histories, p, count)).clip(LEAST_MASS) for p in (own, lower)
        )
        return histories, lower, left, left_below

    def with_new_backoffs(self) -> "NgramModel":
        """Such that each history sums to one, given the probabilities that are listed."""
        orders = [
            replace(ngrams, backoffs=np.zeros_like(ngrams.backoffs)) for ngrams in self.orders
        ]
        model = NgramModel(self.vocabulary, tuple(orders))
        for order in range(2, len(orders) + 1):
            *_, left, left_below = model.unlisted_masses(order)
            orders[order - 2].backoffs[:] = np.log(left / left_below)
        return model

    def trimmed(self) -> "NgramModel":
        """Without empty orders at the top, and so with nothing to back off from there."""
        *lower, top = self.orders
        while not len(top):
            top = lower.pop()
        top = replace(top, backoffs=np.zeros_like(top.backoffs))
        return NgramModel(self.vocabulary, (*lower, top))

    @cached_property
    def indices(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.vocabulary)}

    @cached_property
    def _sorted(self) -> list[tuple[Array, Array]]:
        keys = [sort_keys(ngrams.words, len(self.vocabulary)) for ngrams in self.orders]
        return [(unsorted[rows := np.argsort(unsorted)], rows) for unsorted in keys]


def sort_keys(words: Ints, vocabulary_size: int) -> Array:
    """One value for each row of `words`, which compares as the row does."""
    order = words.shape[1]
    if vocabulary_size**order < 2**63:
        keys: Array = words @ vocabulary_size ** np.arange(order - 1, -1, -1, dtype=np.int64)
        return keys
    return np.ascontiguousarray(words, ">u4").view(f"S{4 * order}")[:, 0]
