"""Hybrid networks: posteriors of HMM states, in place of Gaussian mixtures."""

from typing import Literal

from pydantic import Field

from senone.interfaces import ALIGNMENTS, Registration
from senone.neural.options import LossOptions, Share, loss_registration
from senone.plugins import hookimpl


class CrossEntropyOptions(LossOptions):
    topology: Literal["auto", "strict", "skipping"] = "auto"
    """Whether a path may skip a phone's states. By default it may, below 75 frames a second."""
    prior_scale: float = Field(1.0, ge=0, le=2)
    """The power to which the states' priors are divided out."""
    smoothing: Share = 0.0
    """The share of each frame's target that is spread over all states."""
    one_in: int = Field(1, ge=1, le=16)
    """Train on one frame, chosen at random, in each so many. That spares the output layer."""


@hookimpl
def senone_components() -> list[Registration]:
    summary = "Predicts the tied state of each frame of an earlier stage's alignments"
    factory = "senone_hybrid.cross_entropy:CrossEntropy"
    return [
        loss_registration("cross-entropy", summary, factory, CrossEntropyOptions, (ALIGNMENTS,))
    ]
