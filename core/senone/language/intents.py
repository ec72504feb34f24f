"""What free speech is after: logistic regression on its words, their pairs and their letters."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from senone.errors import SenoneError
from senone.interfaces import Array, Floats, State
from senone.storage import pack_strings, unpack_strings

MOST_INTENTS, MOST_WEIGHTS = 1000, 20_000_000
UPDATES, MOST_EPOCHS, RATE, DROPPED = 50_000, 30, 2.0, 0.2
LETTERS = 4
"""Runs of so many letters survive a wrong ending, and many a misheard word."""


@dataclass(frozen=True)
class IntentClassifier:
    names: tuple[str, ...]
    keys: Array
    """The sorted hashes of the features."""
    weights: Floats
    """(features, names)."""

    @classmethod
    def fit(cls, sentences: Sequence[Sequence[str]], labels: Sequence[str]) -> Self:
        """By SGD. Leaving features out at random stands in for errors of recognition."""
        spellings = {label.casefold(): label for label in reversed(labels)}
        if len(spellings) > MOST_INTENTS:
            raise SenoneError(
                f"There are {len(spellings):,} intents. The most is {MOST_INTENTS:,}."
            )
        numbers = {name: number for number, name in enumerate(sorted(spellings))}
        examples = sorted(zip(map(tuple, sentences), map(str.casefold, labels), strict=True))
        features = [_features(words) for words, _ in examples]
        keys, counts = np.unique(np.concatenate(features), return_counts=True)
        keys = np.sort(keys[np.argsort(-counts, kind="stable")[: MOST_WEIGHTS // len(numbers)]])
        weights, chance = np.zeros((len(keys), len(numbers)), np.float32), np.random.default_rng(0)
        model = cls(tuple(map(spellings.__getitem__, numbers)), keys, weights)
        rows = [*map(model._rows, features)]
        epochs = min(max(UPDATES // len(rows), 3), MOST_EPOCHS)
        for epoch in range(epochs):
            for example in chance.permutation(len(rows)).tolist():
                kept = rows[example][chance.random(len(rows[example])) > DROPPED]
                slopes = model._chances(kept)
                slopes[numbers[examples[example][1]]] -= 1
                weights[kept] -= RATE * (1 - epoch / epochs) / max(len(kept), 1) ** 0.5 * slopes
        return model

    def classify(self, words: Sequence[str]) -> str | None:
        """None if it knows nothing of these words."""
        rows = self._rows(_features(words))
        return self.names[self._chances(rows).argmax()] if len(rows) > 1 else None

    def _rows(self, features: Array) -> Array:
        rows = np.searchsorted(self.keys, features).clip(max=len(self.keys) - 1)
        return np.asarray(rows[self.keys[rows] == features])

    def _chances(self, rows: Array) -> Array:
        sums = self.weights[rows].sum(axis=0) / max(len(rows), 1) ** 0.5
        odds = np.exp(sums - sums.max())
        return np.asarray(odds / odds.sum())

    def state(self) -> State:
        return {"names": pack_strings(self.names), "keys": self.keys, "weights": self.weights}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(unpack_strings(state["names"]), state["keys"], state["weights"])


def _features(words: Sequence[str]) -> Array:
    """The empty one is in every sentence, as a bias."""
    pairs = map(" ".join, pairwise(["^", *words, "$"]))
    runs = (f"|{word}|"[at : at + LETTERS] for word in words for at in range(len(word) - 1))
    names = ["", *words, *pairs, *(f"~{run}" for run in runs)]
    return np.unique([zlib.crc32(name.encode(errors="replace")) for name in names])
