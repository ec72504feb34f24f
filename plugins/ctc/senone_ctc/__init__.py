"""Connectionist temporal classification (Graves et al., 2006)."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from senone.interfaces import FRAME_SCORES, Options, Registration
from senone.neural.options import loss_registration
from senone.plugins import hookimpl

BLANKS = "CTC's blanks"


class CtcOptions(Options):
    units: Literal["characters", "pieces", "phones", "cd-phones"] = "characters"
    """Pieces come from SentencePiece. Phones in context take the tree of `align_with`."""
    pieces: int = Field(200, ge=2, le=100_000)
    """The most pieces. There is always one for each character."""
    prior_scale: float = Field(0.4, ge=0, le=2)
    """The power to which priors are divided out in a graph search, or blanks would drop words."""


@hookimpl
def senone_components() -> list[Registration]:
    summary = "Sums over all alignments of labels and blanks"
    loss = loss_registration("ctc", summary, "senone_ctc.loss:Ctc", CtcOptions)
    return [
        replace(loss, provides=loss.provides | {BLANKS}),
        Registration(
            "decoder", "greedy", "Takes CTC's best label in each frame, with no lexicon or LM",
            "senone_ctc.greedy:Greedy", needs=frozenset({FRAME_SCORES, BLANKS}),
        ),
    ]  # fmt: skip
