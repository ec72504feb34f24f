"""Training in several processes, on one machine or under torchrun."""

from pydantic import Field

from senone.interfaces import Options, Registration
from senone.plugins import hookimpl


class WorkerOptions(Options):
    workers: int = Field(2, ge=1, le=256)
    """How many processes to start on this machine. Under torchrun, its own count holds instead."""


class DdpOptions(WorkerOptions):
    batches: int | None = Field(None, ge=1, le=100_000)
    """The batches in each update. By default, one for each worker."""


class AveragingOptions(WorkerOptions):
    frames: int = Field(40_000, ge=1)
    """How many frames of features each worker trains on between averages."""
    momentum: float = Field(0.0, ge=0, lt=1)
    """Block momentum: the share of the last move between averages that is carried on."""
    scale_lr: bool = True
    """Raise the learning rate to make up for what averaging takes from each step."""
    combine: int = Field(5, ge=1, le=50)
    """End with the best mixture of so many last averages, as judged on training data."""


@hookimpl
def senone_components() -> list[Registration]:
    return [
        Registration(
            "parallelizer", "averaging", "Workers train apart, and average their weights",
            "senone_distributed.averaging:Averaging", AveragingOptions,
        ),
        Registration(
            "parallelizer", "ddp", "Workers average their gradients at every step",
            "senone_distributed.synchronous:Ddp", DdpOptions,
        ),
    ]  # fmt: skip
