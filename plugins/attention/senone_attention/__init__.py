"""Encoder-decoders with attention."""

from typing import Literal, Self

from pydantic import Field, model_validator

from senone.interfaces import LABEL_SCORES, Registration
from senone.neural.options import Depth, LabelOptions, Share, Size, loss_registration
from senone.plugins import hookimpl


class AttentionOptions(LabelOptions):
    units: Literal["characters", "pieces", "phones"] = "characters"
    """Pieces come from SentencePiece."""
    decoder: Literal["location", "transformer"] = "location"
    """An LSTM with location-aware attention, or a Transformer, which needs more data."""
    size: Size = 128
    """The decoder's width."""
    layers: Depth = 2
    """Of a Transformer."""
    heads: int = Field(4, ge=1, le=64)
    """Of a Transformer's attention."""
    dropout: Share = 0.1
    """The share of the decoder's values that is dropped in training."""
    smoothing: Share = 0.1
    """The share of each target that is spread over all labels."""
    sampling: Share = 0.0
    """The share of the decoder's inputs that it draws itself, reached halfway through training."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.decoder == "transformer" and self.size % (2 * self.heads):
            raise ValueError(f"Make size a multiple of {2 * self.heads}, twice the heads")
        return self


@hookimpl
def senone_components() -> list[Registration]:
    return [
        loss_registration(
            "attention", "Predicts each label from those before it, attending to the frames",
            "senone_attention.loss:Attention", AttentionOptions,
            offers=(LABEL_SCORES,), decoder="beam",
        )
    ]  # fmt: skip
