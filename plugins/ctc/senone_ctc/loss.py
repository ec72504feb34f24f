from collections.abc import Sequence

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor, nn

from senone.errors import SenoneError
from senone.hmm.tree import aligned_outputs
from senone.interfaces import BLANK, Alignment, AnyModel, Batch, Epoch, Ints, Task, Units
from senone.neural.head import FrameHead
from senone.neural.layers import Padding
from senone.neural.loss import HeadLoss

from . import CtcOptions
from .units import ctc_units

LM_WEIGHT = 0.8


class Ctc(HeadLoss[CtcOptions]):
    """Of a batch's alignments it takes only the phones, which settle the pronunciations."""

    head_name, accuracy = "ctc", "label accuracy"

    def design(self, task: Task, frame_rate: float) -> tuple[Units, float]:
        if task.options.chunk_frames:
            raise SenoneError("CTC needs whole utterances. Remove training.chunk_frames.")
        return ctc_units(self.options, task, frame_rate), LM_WEIGHT

    def begin(self, model: AnyModel, epoch: Epoch, alignments: Sequence[Alignment]) -> None:
        """For the priors, each label takes one frame, and the blank all the others."""
        head = self.head(model)
        frames = np.bincount(
            np.concatenate(_labels(alignments, head.units)), minlength=head.units.outputs
        )
        frames[BLANK] = sum(alignment.durations.sum() for alignment in alignments) - frames.sum()
        head.count_priors(frames, self.options.prior_scale)

    def log_probability(
        self, head: FrameHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> Tensor:
        labels = _labels(batch.alignments, head.units)
        return -nn.functional.ctc_loss(
            head.log_softmax(encoded).transpose(0, 1),
            torch.as_tensor(np.concatenate(labels), dtype=torch.int64, device=encoded.device),
            torch.as_tensor(head.frames(batch.lengths)),
            torch.tensor([len(own) for own in labels]),
            blank=BLANK,
            reduction="sum",
        )

    def count_correct(
        self, head: FrameHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> tuple[int, int]:
        """The labels, less the edits to the best path's."""
        paths, labels = head.linear(encoded).argmax(2).cpu(), _labels(batch.alignments, head.units)
        errors = 0
        for path, length, own in zip(paths, head.frames(batch.lengths), labels, strict=True):
            heard = path[:length].unique_consecutive()
            errors += Levenshtein.distance(heard[heard != BLANK].tolist(), own.tolist())
        total = sum(map(len, labels))
        return total - errors, total


def _labels(alignments: Sequence[Alignment], units: Units) -> list[Ints]:
    outputs = aligned_outputs(alignments, units.tree)[0][:: units.states]
    ends = np.cumsum([len(alignment.phones) for alignment in alignments])
    return [own[own != BLANK] for own in np.split(outputs, ends[:-1])]
