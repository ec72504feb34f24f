import math
from collections.abc import Sequence

import torch
from torch import Tensor

from senone.interfaces import END_LABEL, Array, Floats, Ints, LabelScorer, Units
from senone.neural.encoder import Encoder
from senone.neural.head import NetworkHead
from senone.neural.labels import padded_labels
from senone.neural.layers import Padding

from . import AttentionOptions
from .decoding import AttendingDecoder, Tensors
from .location import LocationDecoder
from .transformer import TransformerDecoder


class AttentionHead(NetworkHead):
    """`END_LABEL` is also the input of the first step."""

    scores_labels = True
    module: AttendingDecoder

    def __init__(
        self, encoder: Encoder, units: Units, lm_weight: float, options: AttentionOptions
    ) -> None:
        super().__init__(encoder, units, lm_weight)
        kind = LocationDecoder if options.decoder == "location" else TransformerDecoder
        self.module = kind(encoder.sizes[-1], units.outputs, options)
        self.label_bonus = -math.log(1 - options.smoothing)
        """What smoothing takes from a sure label. Unpaid, it would cut long speech short."""

    def predictions(
        self, encoded: Tensor, padding: Padding, labels: Sequence[Ints], sampling: float = 0.0
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Log probabilities (batch, steps, labels); the targets; and which steps are real.

        Inputs are drawn in a first pass over the true ones (Duckworth et al., 2019).
        """
        targets, counts = padded_labels(labels, encoded)
        memory, inputs = self.module.remember(encoded, padding), targets.roll(1, 1)
        if sampling:
            with torch.no_grad():
                chances = self.module(memory, inputs)[0][..., 1:].float().softmax(2)
                drawn = 1 + chances.flatten(0, 1).multinomial(1).view_as(inputs).roll(1, 1)
            torch.clear_autocast_cache()  # Its copies of the weights have no gradient.
            is_drawn = torch.rand_like(chances[..., 0]) < sampling
            inputs = drawn.where(is_drawn & (inputs != END_LABEL), inputs)
        scores = self.module(memory, inputs)[0].log_softmax(2, dtype=torch.float32)
        return scores, targets, Padding(counts + 1, targets.shape[1]).mask[..., 0]

    def log_probabilities(
        self, encoded: Tensor, padding: Padding, labels: Sequence[Ints]
    ) -> Tensor:
        scores, targets, real = self.predictions(encoded, padding, labels)
        chosen = scores.gather(2, targets[..., None])[..., 0]
        return (chosen * real + self.label_bonus * (targets != END_LABEL)).sum(1)

    def scorer(self, encoded: Sequence[Floats]) -> LabelScorer:
        return AttentionScorer(self, self.module.remember(*self.padded(encoded)))


class AttentionScorer(LabelScorer):
    is_monotonic = False

    def __init__(self, head: AttentionHead, memory: Tensors) -> None:
        self.head, self.memory, self.state = head, memory, Tensors()
        self.owners = torch.arange(len(memory[0]), device=memory[0].device)
        self.inputs = torch.full_like(self.owners, END_LABEL)

    def scores(self) -> Array:
        rows = len(self.owners)
        memory = tuple(
            part.expand(rows, *part.shape[1:]) if len(part) == 1 else part[self.owners]
            for part in self.memory
        )
        logits, self.attention, self.state = self.head.module(
            memory, self.inputs[:, None], self.state
        )
        scores: Array = logits[:, 0].log_softmax(1, dtype=torch.float64).cpu().numpy()
        scores[:, END_LABEL + 1 :] += self.head.label_bonus
        return scores

    def advance(self, parents: Ints, labels: Ints) -> Ints:
        rows, self.inputs = (torch.tensor(x).to(self.owners) for x in (parents, labels))
        self.owners, self.state = self.owners[rows], tuple(part[rows] for part in self.state)
        peaks = self.attention.argmax(1)[rows]
        return torch.stack([peaks, peaks + 1], 1).int().cpu().numpy()
