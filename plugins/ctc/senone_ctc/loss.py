from collections.abc import Sequence

import numpy as np
from torch import Tensor

from senone.hmm.tree import aligned_labels
from senone.interfaces import BLANK, Alignment, AnyModel, Batch, Epoch, Task, Units
from senone.neural.encoder import Encoder
from senone.neural.labels import label_accuracy
from senone.neural.layers import Padding
from senone.neural.loss import OwnHeadLoss

from . import CtcOptions
from .head import CtcHead, best_labels
from .units import LM_WEIGHT, ctc_units


class Ctc(OwnHeadLoss[CtcOptions, CtcHead]):
    """Of a batch's alignments it takes only the phones, which settle the pronunciations."""

    head_name, accuracy = "ctc", "label accuracy"

    def design(self, task: Task, frame_rate: float) -> tuple[Units, float]:
        return ctc_units(self.options, task, frame_rate), LM_WEIGHT

    def make_head(self, encoder: Encoder, units: Units, lm_weight: float) -> CtcHead:
        return CtcHead(encoder, units, lm_weight)

    def begin(self, model: AnyModel, epoch: Epoch, alignments: Sequence[Alignment]) -> None:
        """For the priors, each label takes one frame, and the blank all the others."""
        head = self.head(model)
        labels = np.concatenate(aligned_labels(alignments, head.units.tree))
        frames = np.bincount(labels, minlength=head.units.outputs)
        frames[BLANK] = sum(alignment.durations.sum() for alignment in alignments) - frames.sum()
        head.count_priors(frames, self.options.prior_scale)

    def log_probability(
        self, head: CtcHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> Tensor:
        labels = aligned_labels(batch.alignments, head.units.tree)
        return head.log_probabilities(encoded, padding, labels).sum()

    def count_correct(
        self, head: CtcHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> tuple[int, int]:
        said = (own.tolist() for own in aligned_labels(batch.alignments, head.units.tree))
        return label_accuracy(best_labels(head, encoded, padding), said)
