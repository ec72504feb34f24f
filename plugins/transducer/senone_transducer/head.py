"""Pruned training (Kuang et al., 2022). A guide, which only adds the scores of a frame to those of
a place in the text, needs no (frames, places, labels) tensor. It shows where the paths run, and the
real joiner is computed in a band around them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from senone.interfaces import BLANK, Floats, Ints, LabelScorer, Units
from senone.neural.encoder import Encoder
from senone.neural.head import NetworkHead
from senone.neural.labels import padded_labels
from senone.neural.layers import Padding

from . import TransducerOptions
from .networks import Networks
from .prefixes import PrefixScorer
from .trellis import grid_sums

OUTSIDE_BAND = -20.0
"""The score of a move there. It leaves a way for a text that is too dense for the band."""


class TransducerHead(NetworkHead):
    scores_labels = True
    module: Networks

    def __init__(
        self, encoder: Encoder, units: Units, lm_weight: float, options: TransducerOptions
    ) -> None:
        super().__init__(encoder, units, lm_weight)
        self.module, self.band = Networks(encoder.sizes[-1], units.outputs, options), options.band

    def log_probabilities(
        self, encoded: Tensor, padding: Padding, labels: Sequence[Ints]
    ) -> Tensor:
        return self.both_sums(encoded, padding, labels)[0]

    def both_sums(
        self, encoded: Tensor, padding: Padding, labels: Sequence[Ints]
    ) -> tuple[Tensor, Tensor]:
        """By the joiner, and by the guide."""
        networks = self.module
        targets, counts = padded_labels(labels, encoded)
        predictions = networks.predict(targets.roll(1, 1))[0]
        guided = self._guided_moves(encoded, predictions, targets)
        with torch.enable_grad():
            free = guided.detach().requires_grad_()
            sums = grid_sums(free, padding.lengths, counts)
            (shares,) = torch.autograd.grad(sums.sum(), free)
        # It has their value and their gradient, which spares a second pass.
        guide = sums.detach() + (shares * (guided - guided.detach())).sum((1, 2, 3))
        places = self._band(shares.sum(3), padding, counts)
        near = Padding(counts + 1, targets.shape[1]).pick(predictions, places.flatten(1))
        scores = networks.join(
            networks.from_frames(encoded)[:, :, None], near.view(*places.shape, -1)
        )
        wanted = targets.gather(1, places.flatten(1)).view_as(places)
        banded = scores.gather(3, torch.stack([torch.full_like(wanted, BLANK), wanted], 3))
        moves = torch.full_like(guided, OUTSIDE_BAND).scatter(
            2, places[..., None].expand_as(banded), banded
        )
        return grid_sums(moves, padding.lengths, counts), guide

    def _guided_moves(self, encoded: Tensor, predictions: Tensor, targets: Tensor) -> Tensor:
        """(batch, time, places, 2). The softmax's sums are one product of matrices."""
        heard = self.module.guide_frames(encoded).float().log_softmax(2)
        expected = self.module.guide_labels(predictions).float().log_softmax(2)
        with torch.autocast(encoded.device.type, enabled=False):
            totals = (heard.exp() @ expected.exp().mT + 1e-30).log()
        blanks = heard[:, :, BLANK, None] + expected[:, None, :, BLANK]
        labels = heard.gather(2, targets[:, None].expand_as(totals))
        labels = labels + expected.gather(2, targets[..., None]).mT
        return torch.stack([blanks - totals, labels - totals], 3)

    def _band(self, visits: Tensor, padding: Padding, counts: Tensor) -> Tensor:
        """(batch, time, band): the places around the mean of those that each frame visits. Where
        the guide leaps, the band sets off earlier, so that it overlaps from frame to frame."""
        places = torch.arange(visits.shape[2], device=visits.device)
        width = min(self.band, len(places))
        means = (visits * places).sum(2) / (visits.sum(2) + 1e-9)
        last, steepest = (counts[:, None] + 1 - width).clamp(min=0), (width - 1) * padding.positions
        firsts = (means - (width - 1) / 2).round().long().clamp(min=0).minimum(last)
        firsts = firsts.where(padding.positions < padding.lengths[:, None] - 1, last).cummax(1)[0]
        firsts = (firsts - steepest).flip(1).cummax(1)[0].flip(1).clamp(max=0) + steepest
        return firsts[..., None] + places[:width]

    def scorer(self, encoded: Sequence[Floats]) -> LabelScorer:
        return PrefixScorer(self.module, *self.padded(encoded))
