"""Lattice-free MMI (Povey et al., 2016): log Σ over the transcript's paths - log Σ over all paths.

The transcript's phones are those of its alignment, so their n-gram weight is left out.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from senone.graph.drafting import Draft
from senone.hmm.alignment import phone_edges
from senone.hmm.tree import aligned_outputs, subtree
from senone.interfaces import Batch, Graph, Task, Units
from senone.neural.head import FrameHead
from senone.neural.layers import Padding
from senone.neural.loss import HeadLoss
from senone.neural.path_sums import NEVER, log_sums, occupancies

from . import MmiOptions
from .rivals import LatticeFree

LM_WEIGHT, BARRED_BEAM = 1.0, -NEVER / 2


class LatticeFreeMmi(HeadLoss[MmiOptions], LatticeFree[MmiOptions]):
    head_name, objective, accuracy = "chain", "log-likelihood ratio", "frame accuracy"

    def design(self, task: Task, frame_rate: float) -> tuple[Units, float]:
        """A phone's first frame is tied as its first state was, and the rest as its middle one."""
        source = task.source
        assert source is not None
        tree = subtree(source.tree, [0, source.states // 2], self.options.context == "left")
        loops = np.full(tree.roots.size + len(tree.nodes), 0.5, np.float32)
        nodes = [*tree.roots[:, 0]]
        for node in nodes:
            if node < 0:
                loops[~node] = 0
            else:
                nodes.extend(tree.nodes[node, 2:])
        return replace(
            source, tree=tree, loops=loops, frame_rate=frame_rate, topology="chain"
        ), LM_WEIGHT

    def log_probability(
        self, head: FrameHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> Tensor:
        scores = head.log_softmax(encoded)
        graphs, outputs, allowed = self._transcripts(head.units, padding, batch)
        own = scores.gather(2, outputs.expand_as(allowed)).masked_fill(~allowed, NEVER)
        rivals = (1 - self.options.smoothing) * self.rival_sums(scores, padding)
        return (log_sums(graphs, own, padding.lengths, BARRED_BEAM) - rivals).sum()

    def count_correct(
        self, head: FrameHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> tuple[int, int]:
        """The frames whose likeliest output, among all paths, is one that the transcript allows."""
        given = self.rivals(len(encoded)), head.log_softmax(encoded), padding.lengths
        best = occupancies(*given, self.options.beam).argmax(2, keepdim=True)
        _, outputs, allowed = self._transcripts(head.units, padding, batch)
        right = padding.real(((outputs == best) & allowed).any(2, keepdim=True))
        return int(right.sum()), len(right)

    def _transcripts(
        self, units: Units, padding: Padding, batch: Batch
    ) -> tuple[list[Graph], Tensor, Tensor]:
        """Graphs over each utterance's own columns, two for a phone; the output in each column,
        (batch, 1, columns); and the frames where it may be, (batch, time, columns)."""
        slack = round(self.options.tolerance * units.frame_rate)
        found = [*map(phone_edges, batch.alignments)]
        table = np.zeros((3, len(found), max(len(numbers) for numbers, _ in found), 2), np.int64)
        for row, (numbers, edges) in enumerate(found):
            outputs = aligned_outputs(batch.alignments[row : row + 1], units.tree)[0].reshape(-1, 2)
            own = table[:, row, : len(numbers)]
            own[0] = outputs[numbers]
            own[1] = edges[:-1, None] - slack
            own[2] = edges[1:, None] + slack
        columns, starts, ends = torch.as_tensor(table, device=padding.lengths.device).flatten(2)[
            :, :, None
        ]
        times = padding.positions[:, None]
        graphs = [_phones_in_turn(len(numbers)) for numbers, _ in found]
        return graphs, columns, (starts <= times) & (times < ends)


@lru_cache(1000)
def _phones_in_turn(count: int) -> Graph:
    """State `1 + n` is within phone n. A chunk may open partway through the first."""
    draft, firsts = Draft(), 2 * np.arange(count)
    states = draft.states(count + 1)
    draft.add(states[:-1], states[1:], firsts)
    draft.add(states[1:], states[1:], firsts + 1)
    draft.add(0, 1, 1)
    draft.final[-1] = 0
    return draft.graph()
