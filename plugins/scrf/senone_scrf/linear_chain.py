"""A linear-chain CRF (Lafferty et al., 2001). Each frame's label begins or continues a phone.

To begin phone p after q scores begin[t, p] + transition[q, p], and is output `p * phones + q`. To
continue it is output `phones² + p`. Those are phones in left context, so a graph search decodes it.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from senone.errors import SenoneError
from senone.graph.drafting import Draft
from senone.hmm.alignment import phone_edges
from senone.hmm.tree import LEFT
from senone.interfaces import (
    FILLERS,
    POSITIONS,
    SILENCE,
    Alignment,
    Array,
    Batch,
    ContextTree,
    Floats,
    Graph,
    Task,
    Units,
)
from senone.neural.encoder import Encoder
from senone.neural.head import NetworkHead
from senone.neural.layers import Padding
from senone.neural.loss import OwnHeadLoss
from senone.neural.options import LossOptions
from senone.neural.path_sums import log_sums, occupancies

LM_WEIGHT_PER_RATE = 0.05
MOST_PHONES = 300
BEAM = 25.0


class ChainScorer(nn.Module):
    def __init__(self, inputs: int, phones: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, 2 * phones)
        self.transitions = nn.Parameter(torch.zeros(phones, phones))

    def forward(self, encoded: Tensor) -> Tensor:
        begins, continues = self.linear(encoded).float().log_softmax(-1).chunk(2, -1)
        return torch.cat([(begins[..., None] + self.transitions).flatten(-2), continues], -1)


class ChainHead(NetworkHead):
    def __init__(self, encoder: Encoder, units: Units, lm_weight: float) -> None:
        super().__init__(encoder, units, lm_weight)
        self.module = ChainScorer(encoder.sizes[-1], len(units.phones))

    def frame_scores(self, encoded: Tensor) -> Floats:
        return np.asarray(self.module(encoded).cpu().numpy())


class Crf(OwnHeadLoss[LossOptions, ChainHead]):
    head_name, accuracy = "crf", "frame accuracy"

    def design(self, task: Task, frame_rate: float) -> tuple[Units, float]:
        if (count := len(task.phones)) > MOST_PHONES:
            raise SenoneError(f"There are {count} phones, and crf takes {MOST_PHONES}. Use scrf.")
        loops = np.repeat(np.array([0, 0.5], np.float32), [count**2, count])
        units = Units(task.phones, _biphone_tree(count), loops, frame_rate, "chain")
        return units, round(LM_WEIGHT_PER_RATE * frame_rate, 1)

    def make_head(self, encoder: Encoder, units: Units, lm_weight: float) -> ChainHead:
        return ChainHead(encoder, units, lm_weight)

    def log_probability(
        self, head: ChainHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> Tensor:
        scores, count = head.module(encoded), len(head.units.phones)
        aligned = padding.real(scores).gather(1, _targets(batch, count, encoded)[:, None])
        graphs = [_any_phones(count)] * len(scores)
        return aligned.sum() - log_sums(graphs, scores, padding.lengths, BEAM).sum()

    def count_correct(
        self, head: ChainHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> tuple[int, int]:
        count = len(head.units.phones)
        shares = occupancies(
            [_any_phones(count)] * len(encoded), head.module(encoded), padding.lengths
        )
        heard, said = (
            torch.where(outputs < count**2, outputs // count, outputs - count**2)
            for outputs in (padding.real(shares).argmax(1), _targets(batch, count, encoded))
        )
        return int((heard == said).sum()), len(said)


def _beginning(phones: Array, before: Array, count: int) -> Array:
    """Fillers have no context."""
    return np.asarray(phones * count + before * (phones >= len(FILLERS)))


def _targets(batch: Batch, count: int, like: Tensor) -> Tensor:
    def outputs(alignment: Alignment) -> Array:
        numbers, edges = phone_edges(alignment)
        phones = alignment.phones[numbers] // POSITIONS
        found = np.repeat(count**2 + phones, np.diff(edges))
        found[edges[:-1]] = _beginning(phones, np.append(SILENCE, phones[:-1]), count)
        return found

    targets = np.concatenate([*map(outputs, batch.alignments)])
    return torch.as_tensor(targets, dtype=torch.int64, device=like.device)


@cache
def _any_phones(count: int) -> Graph:
    """State `1 + p` is within phone p. The start counts as following silence."""
    draft, phones = Draft(), np.arange(count)
    states = draft.states(1 + count)
    before = np.append(SILENCE, phones)[:, None]
    draft.add(states[:, None], states[1:], _beginning(phones, before, count))
    draft.add(states[1:], states[1:], count**2 + phones)
    draft.final[1:] = 0
    return draft.graph()


def _biphone_tree(count: int) -> ContextTree:
    """For each phone, a row of questions: is the one before it phone 1, phone 2, and so on."""
    roots, nodes = [], list[tuple[int, int, int, int]]()
    for phone in range(count):
        root = ~(phone * count)
        for before in range(1, count) if phone >= len(FILLERS) else ():
            nodes.append((LEFT, before, root, ~(phone * count + before)))
            root = len(nodes) - 1
        roots.append((root, ~(count**2 + phone)))
    questions, classes = np.eye(count, dtype=bool), np.arange(count, dtype=np.int32)
    return ContextTree(np.array(roots, np.int32), np.array(nodes, np.int32), questions, classes)
