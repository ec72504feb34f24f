"""N-gram models from text, by interpolated modified Kneser-Ney (Chen and Goodman, 1998)."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from senone.interfaces import Array, Ints
from senone.language.ngram import END, IMPOSSIBLE, START, NgramModel, Ngrams

FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)


@dataclass(frozen=True)
class _Counted:
    """The distinct n-grams of one order."""

    words: Ints
    counts: Array
    histories: Array
    """The row, in the order below, of each n-gram without its last word."""
    suffixes: Array
    """The same, without its first word."""


def estimate(
    sentences: Iterable[Sequence[str]], order: int = 3, vocabulary: Iterable[str] = ()
) -> NgramModel:
    """Estimate a model of the words in the sentences and in `vocabulary`.

        P(w | h) = (a(hw) - D(a(hw))) / Σ a(h·) + backoff(h) P(w | h without its first word)
        backoff(h) = Σ D(a(h·)) / Σ a(h·)

    a is the count, for the top order and for n-grams that open a sentence. For the others it is
    the number of distinct words seen before the n-gram. Unigrams back off to a uniform model.
    """
    if order < 1:
        raise ValueError("The order of an n-gram model is at least 1.")
    words, text = numbered(sentences, vocabulary)
    tables = _count(text, len(words), order)
    orders: list[Ngrams] = []
    probs = np.array([1 / (len(words) - 1)])
    for table, above in zip(tables, [*tables[1:], None], strict=True):
        counts = table.counts
        if above:
            predecessors = np.bincount(above.suffixes, minlength=len(counts))
            counts = np.where(table.words[:, 0] == 0, counts, predecessors)
        discounts = _discounts(counts)[counts.clip(max=3)]
        totals = np.bincount(table.histories, counts, len(probs))
        freed = np.bincount(table.histories, discounts, len(probs))
        backoffs = np.divide(freed, totals, out=np.ones(len(probs)), where=totals > 0)
        own = (counts - discounts) / totals.clip(min=1)[table.histories]
        probs = own + backoffs[table.histories] * probs[table.suffixes]
        if orders:
            orders[-1].backoffs[:] = np.log(backoffs)
        log_probs = np.log(probs).astype(np.float32)
        orders.append(Ngrams(table.words, log_probs, np.zeros_like(log_probs)))
    orders[0].log_probs[0] = IMPOSSIBLE
    return NgramModel(words, tuple(orders))


def numbered(
    sentences: Iterable[Sequence[str]], extra: Iterable[str]
) -> tuple[tuple[str, ...], Ints]:
    """The vocabulary, sorted after `START` and `END`, and the whole text as indices into it."""
    seen = defaultdict(count(2).__next__, {START: 0, END: 1})
    text = array("i")
    for sentence in sentences:
        text.append(0)
        text.extend(map(seen.__getitem__, sentence))
        text.append(1)
    words = (START, END, *sorted({*seen, *extra} - {START, END}))
    indices = {word: index for index, word in enumerate(words)}
    return words, np.array([indices[word] for word in seen], np.int32)[np.asarray(text)]


def _count(text: Ints, vocabulary_size: int, order: int) -> list[_Counted]:
    """Count each order that occurs, by sorting pairs of a history's row and a word."""
    counts = np.bincount(text[text != 0], minlength=vocabulary_size)
    root = np.zeros(vocabulary_size, np.int32)
    tables = [_Counted(np.arange(vocabulary_size, dtype=np.int32)[:, None], counts, root, root)]
    rows = text  # Of the n-gram that ends at each position; -1 if it would cross a `START`.
    while len(tables) < order and (ends := np.flatnonzero((rows[:-1] >= 0) & (text[1:] != 0))).size:
        pairs = rows[ends].astype(np.int64) * vocabulary_size
        ends += 1
        pairs += text[ends]
        pairs, found, counts = np.unique(pairs, return_inverse=True, return_counts=True)
        histories, last = (part.astype(np.int32) for part in np.divmod(pairs, vocabulary_size))
        suffixes = np.empty_like(histories)
        suffixes[found] = rows[ends]
        words = np.column_stack([tables[-1].words[histories], last])
        tables.append(_Counted(words, counts, histories, suffixes))
        rows = np.full_like(text, -1)
        rows[ends] = found
    return tables


def _discounts(counts: Array) -> Array:
    """D(0) to D(3 or more): D(k) = k - (k + 1) Y n(k + 1) / n(k), with Y = n(1) / (n(1) + 2 n(2)).

    n(k) n-grams have the count k. Little or repetitive text makes this undefined or negative.
    """
    frequencies = np.bincount(counts.clip(max=5), minlength=6)[1:5]
    if frequencies.all():
        ranks = np.arange(1, 4)
        ratio = frequencies[0] / (frequencies[0] + 2 * frequencies[1])
        discounts = ranks - (ranks + 1) * ratio * frequencies[1:] / frequencies[:-1]
        if (discounts > 1e-6).all():
            return np.append(0.0, discounts)
    return np.array(FALLBACK_DISCOUNTS)
