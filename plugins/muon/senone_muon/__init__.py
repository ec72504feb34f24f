"""Momentum that is made orthogonal."""

from pydantic import Field

from senone.interfaces import Registration
from senone.neural.options import DescentOptions, optimizer_registration
from senone.plugins import hookimpl


class MuonOptions(DescentOptions):
    lr: float = Field(0.005, gt=0)
    """The highest learning rate. Steps are about as large as AdamW's at the same rate."""
    weight_decay: float = Field(0.1, ge=0)
    """For matrices and filters, but not for biases and norms."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """How slowly past gradients are forgotten."""
    iterations: int = Field(4, ge=1, le=20)
    """Each makes the weakest directions of a step about three times as strong."""


@hookimpl
def senone_components() -> list[Registration]:
    summary = "Equal steps in all directions of each hidden matrix, and AdamW for the rest"
    return [optimizer_registration("muon", summary, "senone_muon.optimizer:Muon", MuonOptions)]
