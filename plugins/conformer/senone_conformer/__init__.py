"""Conformer layers."""

from typing import Self

from pydantic import Field, model_validator

from senone.interfaces import Options, Registration
from senone.neural.options import Depth, Share, Size, block_registration, require_centre
from senone.plugins import hookimpl


class ConformerOptions(Options):
    size: Size = 128
    """The values in a frame."""
    layers: Depth = 4
    """How many there are."""
    heads: int = Field(4, ge=1, le=64)
    """Of attention."""
    expansion: int = Field(4, ge=1, le=8)
    """How many times wider the feed-forward modules are inside."""
    kernel: int = Field(15, ge=1, le=127)
    """How many frames the convolution spans."""
    dropout: Share = 0.1
    """The share of each module's outputs that is dropped in training."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.size % (2 * self.heads):
            raise ValueError(f"With {self.heads} heads, make size a multiple of {2 * self.heads}")
        require_centre(self.kernel, "kernel")
        return self


@hookimpl
def senone_components() -> list[Registration]:
    summary = "Self-attention with convolution"
    return [
        block_registration(
            "conformer", summary, "senone_conformer.block:Conformer", ConformerOptions
        )
    ]
