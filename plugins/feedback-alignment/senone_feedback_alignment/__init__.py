"""Feedback alignment (Lillicrap et al., 2014), and its variants in Michel (2015)."""

from typing import Literal

from pydantic import Field

from senone.interfaces import Registration
from senone.neural.options import DescentOptions, optimizer_registration
from senone.plugins import hookimpl


class FeedbackOptions(DescentOptions):
    lr: float = Field(0.1, gt=0)
    """The highest learning rate."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """The share of the last update that is carried on."""
    feedback: Literal["uniform", "signs", "discrete"] = "uniform"
    """Fixed and drawn evenly, fixed and ±1, or the signs of the weights as they are at the time."""
    positive: float = Field(0.5, ge=0, le=1)
    """The share of fixed feedback that is above 0."""


@hookimpl
def senone_components() -> list[Registration]:
    summary = "SGD that sends errors back through random or discrete weights"
    factory = "senone_feedback_alignment.optimizer:FeedbackAlignment"
    return [optimizer_registration("feedback-alignment", summary, factory, FeedbackOptions)]
