"""The probability that CTC's output begins with a prefix (Graves, 2008, section 7.5).

`mass[row, t]` is that of the paths whose first t frames give the prefix and end on its last label,
and on a blank, each as a share of the prefix's own probability.
"""

import numpy as np

from senone.interfaces import BLANK, END_LABEL, Array, Ints, LabelScorer
from senone.kernels import kernel, vector_kernel

NEGLIGIBLE = 1e-80


class PrefixScorer(LabelScorer):
    def __init__(self, posteriors: Array, lengths: Array) -> None:
        """`posteriors` is (utterances, time, outputs)."""
        self.posteriors, self.lengths = posteriors, lengths
        self.owners, self.last = np.arange(len(lengths)), np.full(len(lengths), BLANK, np.int32)
        self.mass = np.zeros((len(lengths), posteriors.shape[1] + 1, 2))
        self.mass[:, 0, 1], self.mass[:, 1:, 1] = 1, posteriors[..., BLANK].cumprod(axis=1)

    def scores(self) -> Array:
        self.chances = _chances(self.posteriors, self.lengths, self.owners, self.last, self.mass)
        with np.errstate(divide="ignore"):
            return np.log(self.chances)

    def advance(self, parents: Ints, labels: Ints) -> Ints:
        is_new = self.last[parents] != labels
        self.owners, self.last = self.owners[parents], labels.astype(np.int32)
        scaled = self.mass[parents] / self.chances[parents, labels, None, None]
        self.mass, starts = _extended(
            self.posteriors, self.lengths, self.owners, self.last, is_new, scaled
        )
        return np.column_stack([starts, starts + 1])


@vector_kernel
def _chances(posteriors: Array, lengths: Array, owners: Array, last: Ints, mass: Array) -> Array:
    chances = np.zeros((len(owners), posteriors.shape[2]))
    for row, owner in enumerate(owners):
        repeated = 0.0  # The last label can come again only after a blank.
        for frame in range(lengths[owner]):
            ready = mass[row, frame, 0] + mass[row, frame, 1]
            if ready > NEGLIGIBLE:
                repeated += mass[row, frame, 1] * posteriors[owner, frame, last[row]]
                for label in range(posteriors.shape[2]):
                    chances[row, label] += ready * posteriors[owner, frame, label]
        chances[row, last[row]] = repeated
        chances[row, END_LABEL] = mass[row, lengths[owner], 0] + mass[row, lengths[owner], 1]
    return chances


@kernel
def _extended(
    posteriors: Array, lengths: Array, owners: Array, labels: Ints, is_new: Array, before: Array
) -> tuple[Array, Ints]:
    """The new mass, and the likeliest frame for each label to start in."""
    mass, starts = np.zeros_like(before), np.zeros(len(owners), np.int32)
    for row, owner in enumerate(owners):
        most = labelled = blank = 0.0
        for frame in range(lengths[owner]):
            chance = posteriors[owner, frame, labels[row]]
            starting = (before[row, frame, 0] * is_new[row] + before[row, frame, 1]) * chance
            if starting > most:
                most, starts[row] = starting, frame
            blank = (labelled + blank) * posteriors[owner, frame, BLANK]
            labelled = labelled * chance + starting
            if labelled + blank < NEGLIGIBLE:
                labelled = blank = 0.0
            mass[row, frame + 1, 0], mass[row, frame + 1, 1] = labelled, blank
    return mass, starts
