"""The errors under other weights, read off the n-best lists of a `LabelDecoder`."""

from collections.abc import Sequence
from itertools import islice, product

import numpy as np

from senone.events import Step
from senone.interfaces import FIRST_WORD, UNKNOWN_LABEL, Array, SearchSettings
from senone.kernels import in_threads
from senone.recognition.searching import Searcher
from senone.scoring import count_errors

from .scored import ScoredSet

MOST_COMBINATIONS = 1000


class Reranking:
    """It is true near the searcher's settings. Far from them, the lists lack the best."""

    def __init__(self, dev: ScoredSet, searcher: Searcher, step: Step) -> None:
        self.dev, self.searcher, count = dev, searcher, len(dev.scores)
        self.lists = [*step.track(in_threads(self._list, range(count)), count)]
        self.known: dict[tuple[int, ...], int] = {}

    def errors(self, points: Sequence[SearchSettings]) -> list[int]:
        def count(settings: SearchSettings) -> int:
            change = _factors(settings) - _factors(self.searcher.settings)
            ranks = [int(np.argmin(terms[:, 0] + terms[:, 1:] @ change)) for terms, _ in self.lists]
            utterances = enumerate(self.dev.pieces)
            return sum(self._errors(n, *(ranks[piece] for piece in own)) for n, own in utterances)

        return [*map(count, points)]

    def oracle_errors(self) -> int:
        total = 0
        for utterance, own in enumerate(self.dev.pieces):
            choices = product(*(range(len(self.lists[piece][1])) for piece in own))
            total += min(self._errors(utterance, *x) for x in islice(choices, MOST_COMBINATIONS))
        return total

    def _errors(self, utterance: int, *ranks: int) -> int:
        if (key := (utterance, *ranks)) not in self.known:
            chosen = zip(self.dev.pieces[utterance], ranks, strict=True)
            normalizer = self.searcher.normalizer
            text = normalizer.join([w for piece, n in chosen for w in self.lists[piece][1][n]])
            counts = count_errors(self.dev.references[utterance], normalizer.words(text))
            self.known[key] = counts.errors
        return self.known[key]

    def _list(self, number: int) -> tuple[Array, list[list[str]]]:
        """Each candidate's cost and the terms that `_factors` weighs; and its words."""
        terms, texts = [], []
        for found, words in self.searcher.candidates(self.dev.scores[number]):
            assert found.path
            counts = (
                (found.path.labels >= FIRST_WORD).sum(),
                (found.path.labels == UNKNOWN_LABEL).sum(),
            )
            terms.append((found.cost, -found.score, *counts))
            texts.append([word.word for word in words])
        return np.array(terms or [(0, 0, 0, 0)]), texts or [[]]


def _factors(settings: SearchSettings) -> Array:
    return np.array([1 / settings.lm_weight, settings.word_penalty, settings.unknown_penalty])
