"""The RNN transducer (Graves, 2012)."""

from typing import Literal

from pydantic import Field

from senone.interfaces import LABEL_SCORES, Registration
from senone.neural.options import LabelOptions, Share, Size, loss_registration
from senone.plugins import hookimpl


class TransducerOptions(LabelOptions):
    units: Literal["characters", "pieces", "phones"] = "characters"
    """Pieces come from SentencePiece."""
    size: Size = 128
    """The width of the predictor and the joiner."""
    context: int | None = Field(None, ge=1, le=16)
    """How many labels the predictor sees. By default it is an LSTM, and sees all."""
    dropout: Share = 0.2
    """The share of the predictor's values that is dropped in training."""
    band: int = Field(5, ge=2, le=10_000)
    """In training, the joiner is run for so many places in the text at each frame."""
    guide_weight: float = Field(0.3, gt=0, le=10)
    """Of the loss of the plain joiner that chooses those places."""


@hookimpl
def senone_components() -> list[Registration]:
    return [
        loss_registration(
            "transducer", "Sums over alignments, with each label depending on those before it",
            "senone_transducer.loss:Transducer", TransducerOptions,
            offers=(LABEL_SCORES,), decoder="beam",
        )
    ]  # fmt: skip
