"""Connectionist temporal classification (Graves et al., 2006)."""

from typing import Literal

from pydantic import Field

from senone.interfaces import BLANKS, FRAME_SCORES, LABEL_SCORES, Registration
from senone.neural.options import LabelOptions, LossOptions, loss_registration
from senone.plugins import hookimpl


class BlankOptions(LossOptions):
    prior_scale: float = Field(0.4, ge=0, le=2)
    """The power to which priors are divided out in a graph search, or blanks would drop words."""


class CtcOptions(BlankOptions, LabelOptions):
    units: Literal["characters", "pieces", "phones", "cd-phones"] = "characters"
    """Pieces come from SentencePiece. Phones in context take the tree of `align_with`."""


class GramOptions(BlankOptions):
    grams: int = Field(100, ge=0, le=10_000)
    """The most runs of characters that become labels, besides the characters themselves."""
    longest: int = Field(2, ge=2, le=8)
    """The most characters in one."""


@hookimpl
def senone_components() -> list[Registration]:
    return [
        loss_registration(
            "ctc", "Sums over all alignments of labels and blanks", "senone_ctc.loss:Ctc",
            CtcOptions, offers=(FRAME_SCORES, LABEL_SCORES, BLANKS),
        ),
        loss_registration(
            "gram-ctc", "CTC that also sums over the ways to cut the text into grams",
            "senone_ctc.grams:GramCtc", GramOptions, offers=(FRAME_SCORES, BLANKS),
        ),
        Registration(
            "decoder", "greedy", "Takes CTC's best label in each frame, with no lexicon or LM",
            "senone_ctc.greedy:Greedy", needs=frozenset({FRAME_SCORES, BLANKS}),
        ),
    ]  # fmt: skip
