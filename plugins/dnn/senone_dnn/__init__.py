"""Fully connected layers over a window of frames."""

from pydantic import Field, field_validator

from senone.interfaces import Registration
from senone.neural.options import ActivationOptions, Depth, Size, block_registration, require_centre
from senone.plugins import hookimpl


class DnnOptions(ActivationOptions):
    window: int = Field(11, ge=1, le=101)
    """How many frames, centred on each, the first layer sees."""
    size: Size = 384
    """The outputs of each layer."""
    layers: Depth = 4
    """How many there are."""
    bottleneck: Size | None = None
    """End with a linear layer of this size, which is what `features_from` then takes."""

    @field_validator("window")
    @classmethod
    def _has_a_centre(cls, window: int) -> int:
        require_centre(window, "window")
        return window


@hookimpl
def senone_components() -> list[Registration]:
    summary = "Fully connected layers over a window of frames"
    return [block_registration("dnn", summary, "senone_dnn.block:Dnn", DnnOptions)]
