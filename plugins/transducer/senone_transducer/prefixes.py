"""The probability that a transducer's output begins with a prefix, summed over its alignments.

    stay(t) = arrive(t) + stay(t - 1) · blank(t - 1)        P(label | prefix) = Σ stay(t) · label(t)

`arrive(t)` is the chance that the prefix's last label came at frame t. The joiner is run only over
the frames where `stay` counts, so a search's time grows with the frames and not with their square.
"""

import numpy as np
import torch
from torch import Tensor

from senone.interfaces import BLANK, END_LABEL, Array, Ints, LabelScorer
from senone.kernels import vector_kernel
from senone.neural.layers import Padding

from .networks import Networks

FRAMES_AT_ONCE, NEGLIGIBLE = 48, 1e-12


class PrefixScorer(LabelScorer):
    def __init__(self, networks: Networks, encoded: Tensor, padding: Padding) -> None:
        self.networks, self.frames = networks, networks.from_frames(encoded)
        self.lengths, self.owners = padding.lengths.cpu().numpy(), np.arange(len(encoded))
        self.arrivals, self.first = np.ones((len(encoded), 1)), 0
        """(rows, frames from `first` on)."""
        self.predictions, self.state = networks.predict(torch.zeros_like(padding.lengths)[:, None])

    def scores(self) -> Array:
        staying, blocks, count = np.zeros(len(self.owners)), [], self.arrivals.shape[1]
        for start in range(self.first, self.frames.shape[1], FRAMES_AT_ONCE):
            if start - self.first >= count and not staying.any():
                break
            frames = self.frames[:, start : start + FRAMES_AT_ONCE]
            joined = self.networks.join(
                frames[self.owners] if len(frames) > 1 else frames, self.predictions
            )
            blocks.append(joined.double().exp_().cpu().numpy())
            arrivals = self.arrivals[:, start - self.first :]
            left = self.lengths[self.owners] - start
            _weigh(blocks[-1], np.ascontiguousarray(arrivals), left, staying)
        self.emissions = np.concatenate(blocks, axis=1)
        chances = self.emissions.sum(axis=1)
        has_ended = self.lengths[self.owners] <= self.first + self.emissions.shape[1]
        chances[:, END_LABEL] = staying * has_ended
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(chances))

    def advance(self, parents: Ints, labels: Ints) -> Ints:
        arrivals = self.emissions[parents, :, labels]
        arrivals /= arrivals.sum(axis=1, keepdims=True)
        arrivals[arrivals < NEGLIGIBLE] = 0
        peaks, counting = self.first + arrivals.argmax(axis=1), arrivals.any(axis=0)
        first, last = np.flatnonzero(counting)[[0, -1]]
        self.arrivals, self.first = arrivals[:, first : last + 1], self.first + int(first)
        self.owners, state = self.owners[parents], tuple(part[parents] for part in self.state)
        inputs = torch.tensor(labels, dtype=torch.int64, device=self.frames.device)
        self.predictions, self.state = self.networks.predict(inputs[:, None], state)
        return np.column_stack([peaks, peaks + 1]).astype(np.int32)


@vector_kernel
def _weigh(chances: Array, arrivals: Array, lengths: Array, staying: Array) -> None:
    """Multiply (rows, frames, labels) by `stay`, which `staying` carries from block to block."""
    for row in range(len(chances)):
        for frame in range(chances.shape[1]):
            weight = 0.0
            if frame < lengths[row]:
                weight = staying[row] + (arrivals[row, frame] if frame < arrivals.shape[1] else 0.0)
                staying[row] = weight * chances[row, frame, BLANK]
                staying[row] *= staying[row] > NEGLIGIBLE
            for label in range(chances.shape[2]):
                chances[row, frame, label] *= weight
