import torch
from torch import Tensor

from senone.hmm.tree import aligned_labels
from senone.interfaces import BLANK, Batch, Task, Units
from senone.neural.encoder import Encoder
from senone.neural.labels import label_accuracy, label_units
from senone.neural.layers import Padding
from senone.neural.loss import OwnHeadLoss

from . import TransducerOptions
from .head import TransducerHead

LM_WEIGHT = 2.0
"""The predictor is a language model too."""
FRAMES_AT_ONCE = 16


class Transducer(OwnHeadLoss[TransducerOptions, TransducerHead]):
    head_name, accuracy = "transducer", "label accuracy"

    def design(self, task: Task, frame_rate: float) -> tuple[Units, float]:
        return label_units(self.options.units, self.options.pieces, task, frame_rate), LM_WEIGHT

    def make_head(self, encoder: Encoder, units: Units, lm_weight: float) -> TransducerHead:
        return TransducerHead(encoder, units, lm_weight, self.options)

    def log_probability(
        self, head: TransducerHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> Tensor:
        labels = aligned_labels(batch.alignments, head.units.tree)
        joined, guide = head.both_sums(encoded, padding, labels)
        return (joined + self.options.guide_weight * guide).sum()

    def count_correct(
        self, head: TransducerHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> tuple[int, int]:
        said = [own.tolist() for own in aligned_labels(batch.alignments, head.units.tree)]
        most = 2 * max(map(len, said))
        return label_accuracy(greedy_labels(head, encoded, padding, most), said)


def greedy_labels(
    head: TransducerHead, encoded: Tensor, padding: Padding, most: int
) -> list[list[int]]:
    """The best move each time. A row skips at once to the next frame whose best is no blank."""
    networks, times = head.module, torch.zeros_like(padding.lengths)
    frames, ahead = networks.from_frames(encoded), padding.positions[:FRAMES_AT_ONCE]
    predictions, state = networks.predict(times[:, None])
    found: list[list[int]] = [[] for _ in encoded]
    while (times < padding.lengths).any() and max(map(len, found)) <= most:
        window = times[:, None] + ahead
        best = networks.join(padding.pick(frames, window), predictions).argmax(2)
        moves = (best != BLANK) & (window < padding.lengths[:, None])
        emits, first = moves.max(1)
        labels, times = best.gather(1, first[:, None]), times + first.where(emits, len(ahead))
        onward, after = networks.predict(labels, state)
        predictions = onward.where(emits[:, None, None], predictions)
        state = tuple(new.where(emits[:, None], old) for new, old in zip(after, state, strict=True))
        for row in emits.nonzero()[:, 0].tolist():
            found[row].append(int(labels[row]))
    return found
