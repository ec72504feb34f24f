"""The probability that the labels begin with a prefix, summed over its segmentations.

`mass[row, t]` is that of the prefix and any pauses after it filling t frames, as a share of the
prefix's own probability.
"""

import numpy as np

from senone.interfaces import END_LABEL, SILENCE, Array, Ints, LabelScorer
from senone.kernels import kernel
from senone.neural.path_sums import NEVER

NEGLIGIBLE = 1e-80


class PrefixScorer(LabelScorer):
    def __init__(self, chances: Array, lengths: Array) -> None:
        """`chances` is (utterances, start, length - 1, labels), and sums to 1 for each start."""
        self.chances, self.starting, self.lengths = chances, chances.sum(axis=2), lengths
        self.owners = np.arange(len(lengths))
        pausing = chances[:, :, 0, SILENCE].cumprod(axis=1)
        self.mass = np.pad(pausing, ((0, 0), (1, 0)), constant_values=1)

    def scores(self) -> Array:
        self.next = np.empty((len(self.owners), self.starting.shape[2]))
        for owner in np.unique(self.owners):
            rows, length = self.owners == owner, self.lengths[owner]
            self.next[rows] = self.mass[rows, :length] @ self.starting[owner, :length]
            self.next[rows, END_LABEL] = self.mass[rows, length]
        with np.errstate(divide="ignore"):
            return np.log(self.next)

    def advance(self, parents: Ints, labels: Ints) -> Ints:
        self.owners = self.owners[parents]
        scaled = self.mass[parents] / self.next[parents, labels, None]
        self.mass, spans = _extended(
            self.chances, self.lengths, self.owners, labels.astype(np.int64), scaled
        )
        return spans


@kernel
def normalize(scores: Array, lengths: Array) -> None:
    """score(t, d, y) + β(t + d) - β(t) in place, β(t) being the log sum over all that follows t."""
    longest, labels = scores.shape[2:]
    for row, length in enumerate(lengths):
        betas = np.zeros(length + 1)
        for start in range(length - 1, -1, -1):
            own, fitting = scores[row, start], min(longest, length - start)
            peak, total = -np.inf, 0.0
            for more in range(fitting):
                peak = max(peak, own[more].max() + betas[start + more + 1])
            for more in range(fitting):
                for label in range(labels):
                    total += np.exp(np.float32(own[more, label] + betas[start + more + 1] - peak))
            betas[start] = peak + np.log(total)
            for more in range(fitting):
                for label in range(labels):
                    own[more, label] += betas[start + more + 1] - betas[start]
            own[fitting:] = NEVER
        scores[row, length:] = NEVER


@kernel
def _extended(
    chances: Array, lengths: Array, owners: Array, labels: Array, before: Array
) -> tuple[Array, Ints]:
    """The new mass, and each label's likeliest segment."""
    mass, spans = np.zeros_like(before), np.zeros((len(owners), 2), np.int32)
    for row, owner in enumerate(owners):
        most = 0.0
        for start in range(lengths[owner]):
            if mass[row, start] > NEGLIGIBLE:
                mass[row, start + 1] += mass[row, start] * chances[owner, start, 0, SILENCE]
            if before[row, start] > NEGLIGIBLE:
                for more in range(min(chances.shape[2], lengths[owner] - start)):
                    share = before[row, start] * chances[owner, start, more, labels[row]]
                    mass[row, start + more + 1] += share
                    if share > most:
                        most, spans[row, 0], spans[row, 1] = share, start, start + more + 1
    return mass, spans
