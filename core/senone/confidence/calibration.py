"""From evidence to the chance of being right, by logistic regression (Hillard et al., 2006)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import PositiveFloat

from senone.interfaces import Array, Options
from senone.scoring.edits import CORRECT, DELETION

from .evidence import Evidence, log_odds

RIDGE, BIAS_RIDGE, ROUNDS = 4.0, 0.3, 25
"""With few errors to learn from, the ridges keep it near the search's own odds."""
TRUST, FURTHEST = 0.6, 4.0
"""The share of those odds that is believed before any data; and the most standard deviations that
a value counts for."""
MOST_CONFIDENCE = 0.999
HOPELESS = 1.2
"""Past so many times the limit of misfit, confidence falls whatever dev has taught."""
USUAL_LIMIT, LIMIT_QUANTILE, FEWEST_FOR_LIMIT = 0.5, 0.95, 10
MARGIN, ADAPTED_MARGIN = 1.3, 1.6
"""Over that quantile of the right utterances' misfits. Dev's speakers are adapted to, which a
recording by itself is not."""


@dataclass(frozen=True)
class Example:
    evidence: Evidence
    edits: str
    """From the reference to the words."""

    @property
    def is_right(self) -> bool:
        return set(self.edits) <= {CORRECT}

    @property
    def right_words(self) -> Array:
        return np.array([edit == CORRECT for edit in self.edits if edit != DELETION], bool)


class Logistic(Options):
    """It corrects the values named `odds`. One that it is not given counts as usual."""

    trust: float = 1.0
    bias: float = 0.0
    terms: dict[str, tuple[float, PositiveFloat, float]] = {}  # noqa: RUF012
    """The mean, the spread and the weight of each value."""

    def chances(self, values: Mapping[str, Array]) -> Array:
        sums = self.trust * values["odds"] + self.bias
        for name, (mean, spread, weight) in self.terms.items():
            if name in values:
                sums = sums + weight * _scaled(values[name], mean, spread)
        return _sigmoid(sums).clip(max=MOST_CONFIDENCE)

    def fitted(self, rows: Sequence[Mapping[str, Array]], right: Array) -> Self:
        names = sorted(set.intersection(*map(set, rows)))
        values = {name: np.concatenate([row[name] for row in rows]) for name in names}
        scales = {name: (float(x.mean()), max(float(x.std()), 0.1)) for name, x in values.items()}
        columns = [*(_scaled(values[name], *scales[name]) for name in names), np.ones(len(right))]
        ridges, offsets = np.array([RIDGE] * len(names) + [BIAS_RIDGE]), self.trust * values["odds"]
        *weights, bias = _regress(np.column_stack(columns), offsets, right, ridges).tolist()
        terms = (np.round([*scales[n], x], 5).tolist() for n, x in zip(names, weights, strict=True))
        return type(self)(
            trust=self.trust, bias=round(bias, 5), terms=dict(zip(names, terms, strict=True))
        )


class Calibration(Options):
    words: Logistic = Logistic(trust=TRUST)
    utterances: Logistic = Logistic()
    misfit_limit: PositiveFloat = USUAL_LIMIT
    """Past this, the words are not what was said. In a grammar, the speech is outside it."""

    def judge(self, evidence: Evidence) -> tuple[Array, float]:
        """The confidence of each word, and of them all. Nothing heard is nothing to trust."""
        if not len(words := self.words.chances(evidence.words)):
            return words, 0.0
        misfits = np.array([evidence.mean_misfit, evidence.misfit]) / self.misfit_limit
        ceilings = (misfits / HOPELESS).clip(1) ** -4
        whole = self.utterances.chances(_summary(evidence, words))[0]
        return words.clip(max=ceilings[0]), float(min(whole, ceilings[1]))

    def fits(self, evidence: Evidence) -> bool:
        return evidence.complete and evidence.misfit <= self.misfit_limit

    @classmethod
    def fit(
        cls, examples: Sequence[Example], adapts: bool = False, limit: float = USUAL_LIMIT
    ) -> Self:
        """`limit` is kept if too few utterances are right to show one."""
        examples, usual = [one for one in examples if len(one.right_words)], cls()
        if not examples:
            return cls(misfit_limit=limit)
        pieces = [one.evidence for one in examples]
        right = np.concatenate([one.right_words for one in examples])
        words = usual.words.fitted([piece.words for piece in pieces], right)
        rows = [_summary(piece, words.chances(piece.words)) for piece in pieces]
        utterances = usual.utterances.fitted(rows, np.array([one.is_right for one in examples]))
        misfits = [one.evidence.misfit for one in examples if one.is_right]
        if len(misfits) >= FEWEST_FOR_LIMIT:
            limit = round(
                (ADAPTED_MARGIN if adapts else MARGIN)
                * float(np.quantile(misfits, LIMIT_QUANTILE)),
                4,
            )
        return cls(words=words, utterances=utterances, misfit_limit=limit)


def _summary(evidence: Evidence, chances: Array) -> dict[str, Array]:
    values = {
        "odds": log_odds(chances.prod()),
        "least odds": log_odds(chances.min()),
        "gaps": -np.log1p(-evidence.gaps),
        "misfit": np.log(evidence.misfit),
    }
    return {name: np.array([value]) for name, value in values.items()}


def _regress(table: Array, offsets: Array, right: Array, ridges: Array) -> Array:
    """By Newton's method, with its steps held to a length of 1."""
    weights = np.zeros(len(ridges))
    for _ in range(ROUNDS):
        chances = _sigmoid(offsets + table @ weights)
        curvature = table.T * (chances * (1 - chances)) @ table + np.diag(ridges)
        step = np.linalg.solve(curvature, table.T @ (right - chances) - ridges * weights)
        weights += step / max(length := float(np.linalg.norm(step)), 1)
        if length < 1e-4:
            break
    return weights


def _scaled(values: Array, mean: float, spread: float) -> Array:
    return np.asarray((values - mean) / spread).clip(-FURTHEST, FURTHEST)


def _sigmoid(sums: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -sums)))
