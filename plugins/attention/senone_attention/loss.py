from torch import Tensor

from senone.hmm.tree import aligned_labels
from senone.interfaces import Batch, Task, Units
from senone.neural.encoder import Encoder
from senone.neural.labels import label_units
from senone.neural.layers import Padding
from senone.neural.loss import OwnHeadLoss

from . import AttentionOptions
from .head import AttentionHead

LM_WEIGHT = 2.0
"""The decoder is a language model too."""


class Attention(OwnHeadLoss[AttentionOptions, AttentionHead]):
    head_name, accuracy = "attention", "next-label accuracy"

    def design(self, task: Task, frame_rate: float) -> tuple[Units, float]:
        return label_units(self.options.units, self.options.pieces, task, frame_rate), LM_WEIGHT

    def make_head(self, encoder: Encoder, units: Units, lm_weight: float) -> AttentionHead:
        return AttentionHead(encoder, units, lm_weight, self.options)

    def log_probability(
        self, head: AttentionHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> Tensor:
        labels, options = aligned_labels(batch.alignments, head.units.tree), self.options
        sampling = options.sampling * min(2 * batch.progress, 1)
        scores, targets, real = head.predictions(encoded, padding, labels, sampling)
        chosen = scores.gather(2, targets[..., None])[..., 0]
        return chosen.lerp(scores.mean(2), options.smoothing)[real].sum()

    def count_correct(
        self, head: AttentionHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> tuple[int, int]:
        labels = aligned_labels(batch.alignments, head.units.tree)
        scores, targets, real = head.predictions(encoded, padding, labels)
        return int((scores.argmax(2) == targets)[real].sum()), int(real.sum())
