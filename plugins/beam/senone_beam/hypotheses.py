"""The hypotheses of one step. They have one length, and are in order of utterance and cost."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from senone.interfaces import Array, Candidate

STEP = np.dtype([("label", "i4"), ("span", "i4", 2), ("furthest", "i4"), ("sureness", "f4")])
LONGEST_PERIOD, SHORTEST_LOOP = 100, 8


@dataclass(frozen=True)
class Hypotheses:
    owners: Array
    scores: Array
    costs: Array
    steps: Array
    """(rows, length) of `STEP`."""
    echoes: Array
    """(rows, periods): for how long each label has been the one of `1 + period` steps before, with
    no later frame reached since."""

    @classmethod
    def empty(cls, count: int) -> Self:
        steps, echoes = np.zeros((count, 0), STEP), np.zeros((count, LONGEST_PERIOD), np.int32)
        return cls(np.arange(count), np.zeros(count), np.zeros(count), steps, echoes)

    @property
    def length(self) -> int:
        return int(self.steps.shape[1])

    @property
    def is_looping(self) -> Array:
        """A speaker who repeats something takes time over it."""
        periods = np.arange(1, LONGEST_PERIOD + 1)
        return np.asarray((self.echoes >= periods.clip(SHORTEST_LOOP)).any(axis=1))

    def extended(
        self,
        parents: Array,
        labels: Array,
        spans: Array,
        scores: Array,
        costs: Array,
        sureness: Array,
    ) -> Self:
        steps = np.empty((len(parents), self.length + 1), STEP)
        self.steps.view(np.int32).take(parents, axis=0, out=steps[:, :-1].view(np.int32))
        new, recent = steps[:, -1], steps[:, -2 : -2 - LONGEST_PERIOD : -1]
        new["label"], new["span"], new["sureness"] = labels, spans, sureness
        new["furthest"] = np.maximum(spans[:, 0], recent["furthest"][:, :1].max(axis=1, initial=0))
        echoes, reach = self.echoes[parents] + 1, recent.shape[1]
        echoes[:, reach:] = 0
        for name in ("label", "furthest"):
            echoes[:, :reach] *= recent[name] == new[name][:, None]
        return type(self)(self.owners[parents], scores, costs, steps, echoes)

    def candidate(self, row: int, score: float, cost: float, end_sureness: float) -> Candidate:
        steps = self.steps[row].copy()
        sureness = np.append(steps["sureness"], end_sureness)
        return Candidate(steps["label"], steps["span"], sureness, float(score), float(cost))
