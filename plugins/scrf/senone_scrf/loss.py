"""The three criteria of Tang et al. (2016) are one formula, with sums over segmentations E:

    τ log Σ_E exp(score(y, E) / τ)  -  τ log Σ_y',E exp((score(y', E) + margin · errors) / τ)

Likelihood has no margin. For the hinge, τ is so small that each sum is its largest term.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from senone.errors import SenoneError
from senone.interfaces import BEGINS_WORD, POSITIONS, SILENCE, Array, Batch, Task, Units
from senone.neural.encoder import Encoder
from senone.neural.labels import label_accuracy, label_units
from senone.neural.layers import Padding
from senone.neural.loss import OwnHeadLoss

from . import ScrfOptions
from .head import SegmentHead
from .segments import frame_errors, free_sums, transcript, transcript_sums

LM_WEIGHT = 0.8
HINGE_TEMPERATURE = 1e-3
USUAL_SECONDS = {"characters": 0.3, "phones": 0.3, "pieces": 0.6, "words": 1.0}
MOST_OUTPUTS = 500_000


class Scrf(OwnHeadLoss[ScrfOptions, SegmentHead]):
    head_name, accuracy = "scrf", "label accuracy"

    def design(self, task: Task, frame_rate: float) -> tuple[Units, float]:
        options = self.options
        seconds = options.longest or USUAL_SECONDS[options.units]
        units = label_units(options.units, options.pieces, task, frame_rate)
        units = replace(units, topology="segments", longest=max(round(seconds * frame_rate), 1))
        if units.outputs > MOST_OUTPUTS:
            raise SenoneError(
                f"{len(units.phones):,} labels of up to {units.longest} frames make more than"
                f" {MOST_OUTPUTS:,} scores a frame. Subsample more, or use pieces."
            )
        return units, LM_WEIGHT

    def make_head(self, encoder: Encoder, units: Units, lm_weight: float) -> SegmentHead:
        return SegmentHead(encoder, units, lm_weight, self.options.size)

    def log_probability(
        self, head: SegmentHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> Tensor:
        options, lengths, phones = self.options, padding.lengths, _phones(batch)
        said = np.unique(np.concatenate([[SILENCE], *phones]) // POSITIONS)
        scored, boosts = np.arange(len(head.units.phones)), None
        if options.samples and head.module.training and len(said) + options.samples < len(scored):
            scored, boosts = _sampled(said, scored, options.samples, batch.seed)
        chosen = None if boosts is None else torch.as_tensor(scored, device=encoded.device)
        scores = head.module(encoded, chosen)
        graphs = [
            transcript(np.searchsorted(scored, own // POSITIONS), _may_pause(own), scores)
            for own in phones
        ]
        temperature = HINGE_TEMPERATURE if options.criterion == "hinge" else 1.0
        scores = scores if temperature == 1 else scores.double() / temperature
        rivals = scores if boosts is None else scores + torch.as_tensor(boosts).to(scores)
        if options.criterion != "likelihood":
            rivals = rivals + frame_errors(graphs, scores, lengths) * (options.margin / temperature)
        gaps = transcript_sums(graphs, scores, lengths) - free_sums(rivals, lengths)
        return temperature * gaps.sum()

    def count_correct(
        self, head: SegmentHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> tuple[int, int]:
        heard = map(_best_labels, head.local_scores(encoded, padding), padding.lengths.tolist())
        return label_accuracy(heard, ((own // POSITIONS).tolist() for own in _phones(batch)))


def _phones(batch: Batch) -> list[Array]:
    return [one.phones[one.phones // POSITIONS != SILENCE] for one in batch.alignments]


def _may_pause(phones: Array) -> Array:
    return np.append(phones & BEGINS_WORD != 0, True)


def _sampled(said: Array, labels: Array, count: int, seed: int) -> tuple[Array, Array]:
    """Importance sampling: the labels to score, and the log of how many each stands for."""
    others = np.setdiff1d(labels, said)
    scored = np.union1d(said, np.random.default_rng(seed).choice(others, count, replace=False))
    return scored, np.where(np.isin(scored, said), 0, np.log(len(others) / count))


def _best_labels(scores: Array, length: int) -> list[int]:
    """Those of the best segmentation."""
    best = scores.max(axis=2)
    labels = scores.argmax(axis=2)
    ahead = np.zeros(length + scores.shape[1])
    steps = np.zeros(length, int)
    for start in range(length - 1, -1, -1):
        totals = best[start] + ahead[start + 1 : start + 1 + best.shape[1]]
        steps[start], ahead[start] = totals.argmax(), totals.max()
    found, start = [], 0
    while start < length:
        found.append(int(labels[start, steps[start]]))
        start += steps[start] + 1
    return [label for label in found if label != SILENCE]
