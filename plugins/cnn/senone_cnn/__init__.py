"""Convolutions over time, or over time and frequency."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from senone.interfaces import Registration
from senone.neural.options import ActivationOptions, Depth, Size, block_registration, require_centre
from senone.plugins import hookimpl

Dilation = Annotated[int, Field(ge=1, le=256)]


class CnnOptions(ActivationOptions):
    over: Literal["time", "time-frequency"] = "time"
    """Time and frequency suits the first block, on log-mel features."""
    channels: Size | None = None
    """By default 192 over time, and 32 over time and frequency."""
    layers: Depth | None = None
    """By default one for each dilation in a list; else 4 over time, and 2 over both."""
    kernel: int = Field(3, ge=1, le=63)
    """How many frames, and bins, a filter spans."""
    dilation: Dilation | Annotated[tuple[Dilation, ...], Field(min_length=1, max_length=64)] = 1
    """The step between those frames: one for all layers, or a list with one for each."""
    stride: int = Field(1, ge=1, le=8)
    """The first layer gives an output for each so many frames."""
    residual: bool = True
    """Add a layer's input to its output, where they have one shape."""
    pool: int = Field(2, ge=1, le=16)
    """Over time and frequency, each layer keeps the largest of so many neighbouring bins."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        require_centre(self.kernel, "kernel")
        if isinstance(self.dilation, tuple) and self.layers not in (None, len(self.dilation)):
            raise ValueError(f"There are {self.layers} layers. List as many dilations")
        return self


@hookimpl
def senone_components() -> list[Registration]:
    summary = "Convolutions over time (a TDNN), or over time and frequency"
    return [block_registration("cnn", summary, "senone_cnn.block:Cnn", CnnOptions)]
