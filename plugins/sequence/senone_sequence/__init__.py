"""Criteria on whole sequences, against their rivals."""

from typing import Literal

from pydantic import Field

from senone.interfaces import ALIGNMENTS, FRAME_SCORES, LABEL_SCORES, TRAINED_HEADS, Registration
from senone.neural.options import LossOptions, Share, loss_registration
from senone.plugins import hookimpl


class RivalOptions(LossOptions):
    order: int = Field(3, ge=1, le=4)
    """Of the n-gram of phones that the rivals come from."""
    beam: float = Field(12.0, gt=0)
    """On a CPU, rivals that fall so far behind the best are dropped."""


class MmiOptions(RivalOptions):
    context: Literal["left", "both"] = "left"
    """Which neighbours of a phone count, in the tree of `align_with`. Both make a larger graph."""
    tolerance: float = Field(0.06, ge=0, le=10)
    """How many seconds a phone may stray from the alignment."""
    smoothing: Share = 0.1
    """The share of the objective that is the transcript's own probability, without its rivals."""


class SmbrOptions(RivalOptions):
    beam: float = Field(8.0, gt=0)
    """On a CPU, rivals that fall so far behind the best are dropped."""
    acoustic_scale: float | None = Field(None, gt=0, le=10)
    """What the scores are multiplied by. By default, as in decoding before it is tuned."""


class MbrOptions(LossOptions):
    nbest: int = Field(4, ge=2, le=100)
    """The hypotheses for each utterance."""
    scale: float = Field(0.5, gt=0, le=10)
    """What their log probabilities are multiplied by. Below 1, the worse ones count for more."""


@hookimpl
def senone_components() -> list[Registration]:
    return [
        loss_registration(
            "lf-mmi", "Lattice-free MMI: the transcript against all sequences of phones",
            "senone_sequence.mmi:LatticeFreeMmi", MmiOptions, (ALIGNMENTS,),
        ),
        loss_registration(
            "smbr", "Goes on training a hybrid or CTC model for its expected frame accuracy",
            "senone_sequence.smbr:Smbr", SmbrOptions, (ALIGNMENTS, TRAINED_HEADS),
            (FRAME_SCORES, LABEL_SCORES),
        ),
        loss_registration(
            "mbr", "Goes on training a model for the expected errors of its n-best lists",
            "senone_sequence.mbr:Mbr", MbrOptions, (TRAINED_HEADS,),
            (FRAME_SCORES, LABEL_SCORES), "beam",
        ),
    ]  # fmt: skip
