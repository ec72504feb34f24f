"""Changing a network's frame rate."""

from typing import Literal

from pydantic import Field

from senone.interfaces import Options, Registration
from senone.neural.options import Size, block_registration
from senone.plugins import hookimpl


class SubsampleOptions(Options):
    factor: int = Field(3, ge=1, le=64)
    """So many frames become one."""
    method: Literal["stack", "skip", "add"] = "stack"
    """Join them into a wider frame, keep the middle one, or sum them."""


class MultiframeOptions(Options):
    frames: int = Field(3, ge=2, le=4)
    """Each frame becomes so many."""
    size: Size = 96
    """The values in each. The head's cost at the higher rate grows with it."""


@hookimpl
def senone_components() -> list[Registration]:
    module = "senone_subsampling.blocks"
    return [
        block_registration(
            "subsample", "Lowers the frame rate", f"{module}:Subsample", SubsampleOptions
        ),
        block_registration(
            "multiframe",
            "Predicts several frames from each",
            f"{module}:Multiframe",
            MultiframeOptions,
        ),
    ]
