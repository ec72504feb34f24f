"""Online natural-gradient SGD (Povey, Zhang and Khudanpur, 2014)."""

from pydantic import Field

from senone.interfaces import Registration
from senone.neural.options import DescentOptions, optimizer_registration
from senone.plugins import hookimpl


class NaturalOptions(DescentOptions):
    lr: float = Field(2.0, gt=0)
    """The highest learning rate."""
    momentum: float = Field(0.0, ge=0, lt=1)
    """The share of the last update that is carried on."""
    clip: float | None = Field(None, gt=0)
    """The greatest norm of a batch's gradient, taken per frame."""
    max_change: float = Field(0.75, gt=0)
    """The greatest norm of one layer's change in a batch, momentum included."""
    input_rank: int = Field(20, ge=1, le=1000)
    """How many directions of a layer's inputs get a scale of their own."""
    output_rank: int = Field(80, ge=1, le=1000)
    """The same, for the derivatives of its outputs."""
    smoothing: float = Field(4.0, gt=0)
    """So many times the mean eigenvalue is added to each."""
    period: int = Field(4, ge=1, le=1000)
    """The batches between estimates of those directions."""


@hookimpl
def senone_components() -> list[Registration]:
    summary = "SGD with low-rank Fisher factors on both sides of each linear or convolutional layer"
    factory = "senone_natural_gradient.optimizer:NaturalGradient"
    return [optimizer_registration("natural-gradient", summary, factory, NaturalOptions)]
