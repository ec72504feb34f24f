from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from senone.hmm.alignment import stretched
from senone.hmm.tree import aligned_outputs, estimate_loops
from senone.interfaces import Alignment, AnyModel, Batch, Epoch, Ints, Task, Topology, Units
from senone.neural.head import FrameHead
from senone.neural.layers import Padding
from senone.neural.loss import HeadLoss

from . import CrossEntropyOptions

STRICT_RATE = 75
LM_WEIGHT_PER_RATE = 0.1
"""Neighbouring frames repeat one another's evidence, so scores count for less at a higher rate."""


class CrossEntropy(HeadLoss[CrossEntropyOptions]):
    head_name, accuracy = "states", "frame accuracy"

    def design(self, task: Task, frame_rate: float) -> tuple[Units, float]:
        assert task.source is not None
        usual: Topology = "strict" if frame_rate >= STRICT_RATE else "skipping"
        topology = usual if self.options.topology == "auto" else self.options.topology
        units = replace(task.source, frame_rate=frame_rate, topology=topology)
        return units, round(LM_WEIGHT_PER_RATE * frame_rate, 1)

    def begin(self, model: AnyModel, epoch: Epoch, alignments: Sequence[Alignment]) -> None:
        """Priors and transitions are counted in the alignments."""
        head = self.head(model)
        visited, durations = _visits(alignments, head.units)
        frames = np.bincount(visited, durations, head.units.outputs)
        visits = np.bincount(visited, durations > 0, head.units.outputs)
        head.count_priors(frames, self.options.prior_scale)
        head.units = replace(head.units, loops=estimate_loops(frames, visits))

    def log_probability(
        self, head: FrameHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> Tensor:
        rows, targets = padding.real_rows, _targets(head, batch, encoded)
        count, group = len(rows), self.options.one_in
        if group > 1 and head.linear.training:
            firsts = torch.arange(0, count, group, device=rows.device)
            chosen = (firsts + torch.randint_like(firsts, group)).clamp_(max=count - 1)
            rows, targets = rows[chosen], targets[chosen]
        sums = head.linear(encoded.flatten(0, 1).index_select(0, rows)).float()
        smoothing = self.options.smoothing
        total = nn.functional.cross_entropy(
            sums, targets, reduction="sum", label_smoothing=smoothing
        )
        return -total * (count / len(rows))

    def count_correct(
        self, head: FrameHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> tuple[int, int]:
        best = head.linear(padding.real(encoded)).argmax(1)
        return int((best == _targets(head, batch, encoded)).sum()), len(best)


def _visits(alignments: Sequence[Alignment], units: Units) -> tuple[Ints, Ints]:
    """Listed after another loss, it may be given phones with another number of states."""
    if alignments[0].durations.shape[1] != units.states:
        alignments = [stretched(one, one.durations.sum(), units.states) for one in alignments]
    return aligned_outputs(alignments, units.tree)


def _targets(head: FrameHead, batch: Batch, like: Tensor) -> Tensor:
    states = np.repeat(*_visits(batch.alignments, head.units))
    return torch.as_tensor(states, dtype=torch.int64, device=like.device)
