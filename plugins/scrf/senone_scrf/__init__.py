"""Conditional random fields: over segments, and over frames."""

from typing import Literal

from pydantic import Field

from senone.interfaces import ALIGNMENTS, FRAME_SCORES, LABEL_SCORES, Registration
from senone.neural.options import LabelOptions, LossOptions, Size, loss_registration
from senone.plugins import hookimpl


class ScrfOptions(LabelOptions):
    units: Literal["characters", "pieces", "phones", "words"] = "characters"
    """Pieces come from SentencePiece. Words are those of the training transcripts."""
    longest: float | None = Field(None, gt=0, le=3)
    """The seconds in a segment, at most. By default 0.3, or for pieces 0.6 and for words 1."""
    size: Size = 64
    """The hidden values for each segment."""
    criterion: Literal["likelihood", "hinge", "marginal-hinge"] = "likelihood"
    """Hinge compares the best paths. The other two sum over segmentations."""
    margin: float = Field(1.0, gt=0, le=100)
    """For the hinges: what a rival gains for each frame that it labels wrongly."""
    samples: int | None = Field(None, ge=1)
    """Estimate the normaliser from a batch's own labels and so many others, and not from all."""


@hookimpl
def senone_components() -> list[Registration]:
    return [
        loss_registration(
            "scrf", "A segmental CRF: scores whole segments, normalised over the utterance",
            "senone_scrf.loss:Scrf", ScrfOptions, offers=(FRAME_SCORES, LABEL_SCORES),
        ),
        loss_registration(
            "crf", "A linear-chain CRF over the phones of an earlier stage's alignments",
            "senone_scrf.linear_chain:Crf", LossOptions, (ALIGNMENTS,),
        ),
    ]  # fmt: skip
