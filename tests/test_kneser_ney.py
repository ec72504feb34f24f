import math
import random
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from senone.language.kneser_ney import estimate
from senone.language.ngram import END, START


class PlainKneserNey:
    """The interpolated form of Chen and Goodman's equations, on dictionaries."""

    def __init__(self, sentences, order, vocabulary=()):
        self.order = order
        self.size = len({END, *vocabulary, *(word for words in sentences for word in words)})
        raw = Counter(
            padded[end - n : end]
            for padded in ((START, *sentence, END) for sentence in sentences)
            for end in range(2, len(padded) + 1)
            for n in range(1, min(order, end) + 1)
        )
        predecessors = Counter(ngram[1:] for ngram in raw)
        self.following = defaultdict(dict)
        self.frequencies = defaultdict(Counter)
        for ngram, count in raw.items():
            adjusted = count if len(ngram) == order or ngram[0] == START else predecessors[ngram]
            self.following[ngram[:-1]][ngram[-1]] = adjusted
            self.frequencies[len(ngram)][adjusted] += 1

    def discounts(self, order):
        n1, n2, n3, n4 = (self.frequencies[order][count] for count in (1, 2, 3, 4))
        if n1 and n2 and n3 and n4:
            y = n1 / (n1 + 2 * n2)
            found = 1 - 2 * y * n2 / n1, 2 - 3 * y * n3 / n2, 3 - 4 * y * n4 / n3
            if min(found) > 1e-6:
                return 0, *found
        return 0, 0.5, 1, 1.5

    def prob(self, history, word):
        lower = self.prob(history[1:], word) if history else 1 / self.size
        if not (counts := self.following[history]):
            return lower
        discounts = self.discounts(len(history) + 1)
        freed = sum(discounts[min(count, 3)] for count in counts.values())
        count = counts.get(word, 0)
        return (count - discounts[min(count, 3)] + freed * lower) / sum(counts.values())

    def log_prob(self, sentence):
        padded = (START, *sentence, END)
        return sum(
            math.log(self.prob(padded[max(at - self.order + 1, 0) : at], padded[at]))
            for at in range(1, len(padded))
        )


SENTENCE = st.lists(st.sampled_from("abcd"), max_size=6)
ORDER = st.integers(1, 5)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_agrees_with_the_plain_version_where_discounts_come_from_the_text(order):
    rng = random.Random(0)
    words, zipf = [f"w{rank}" for rank in range(600)], [1 / rank for rank in range(1, 601)]
    sentences = [rng.choices(words, zipf, k=rng.randint(0, 9)) for _ in range(830)]
    model = estimate(iter(sentences[:800]), order, words)
    plain = PlainKneserNey(sentences[:800], order, words)
    assert plain.discounts(min(order, 2))[1] != 0.5
    for sentence in sentences[780:]:
        assert model.log_prob(sentence) == pytest.approx(plain.log_prob(sentence), rel=1e-5)


@given(st.lists(SENTENCE, max_size=12), ORDER, SENTENCE)
def test_agrees_with_the_plain_version_on_little_text(sentences, order, sentence):
    expected = PlainKneserNey(sentences, order, "abcd").log_prob(sentence)
    assert estimate(sentences, order, "abcd").log_prob(sentence) == pytest.approx(expected, 1e-5)


@given(st.lists(SENTENCE, max_size=12), st.sampled_from([1, 2, 500]), ORDER)
@example([], 1, 3)
@example([[]], 1, 3)
@example([["a"]], 500, 5)
def test_every_history_sums_to_one(sentences, repeats, order):
    model = estimate(sentences * repeats, order, ["unseen"])
    assert len(model.orders[-1]) > 0
    histories = [[], *(row for ngrams in model.orders[:-1] for row in ngrams.words.tolist())]
    for history in histories:
        following = np.array([[*history, word] for word in range(len(model.vocabulary))])
        assert np.exp(model.conditional(following)).sum() == pytest.approx(1, abs=1e-5)
    for ngrams in model.orders[1:]:
        assert (model.find(ngrams.words[:, :-1]) >= 0).all()


def test_extra_words_get_the_uniform_share():
    model = estimate([["a"]], order=1, vocabulary=["b"])
    assert model.vocabulary == (START, END, "a", "b")
    # Half of each of two counts is discounted, and spread over three words.
    assert np.exp(model.orders[0].log_probs) == pytest.approx([0, 5 / 12, 5 / 12, 1 / 6])
