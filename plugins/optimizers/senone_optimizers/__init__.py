"""Gradient descent, in four kinds."""

from pydantic import Field

from senone.interfaces import Registration
from senone.neural.options import DescentOptions, optimizer_registration
from senone.plugins import hookimpl


class SgdOptions(DescentOptions):
    lr: float = Field(0.1, gt=0)
    """The highest learning rate."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """The share of the last update that is carried on."""
    nesterov: bool = False
    """Take the gradient where momentum leads."""


class AdagradOptions(DescentOptions):
    lr: float = Field(0.03, gt=0)
    """The highest learning rate."""


class AdadeltaOptions(DescentOptions):
    lr: float = Field(1.0, gt=0)
    """The highest learning rate."""
    rho: float = Field(0.95, ge=0, lt=1)
    """How slowly past gradients and updates are forgotten."""


class AdamwOptions(DescentOptions):
    lr: float = Field(0.003, gt=0)
    """The highest learning rate."""
    weight_decay: float = Field(0.05, ge=0)
    """For matrices and filters, but not for biases and norms."""
    beta1: float = Field(0.9, ge=0, lt=1)
    """How slowly past gradients are forgotten."""
    beta2: float = Field(0.99, ge=0, lt=1)
    """How slowly their squares are."""


@hookimpl
def senone_components() -> list[Registration]:
    module = "senone_optimizers.methods"
    return [
        optimizer_registration(
            "sgd", "Stochastic gradient descent with momentum", f"{module}:Sgd", SgdOptions
        ),
        optimizer_registration(
            "adagrad",
            "Scales each weight's steps by all its gradients",
            f"{module}:Adagrad",
            AdagradOptions,
        ),
        optimizer_registration(
            "adadelta",
            "Scales them by its recent gradients and steps",
            f"{module}:Adadelta",
            AdadeltaOptions,
        ),
        optimizer_registration(
            "adamw", "Adam with decoupled weight decay", f"{module}:Adamw", AdamwOptions
        ),
    ]
