"""Viterbi beam search over a flat graph."""

from pydantic import Field

from senone.interfaces import FRAME_SCORES, Options, Registration
from senone.plugins import hookimpl


class ViterbiOptions(Options):
    beam: float = Field(18.0, gt=0)
    """Paths that cost this much more than the best are dropped. Wider is slower and safer."""
    max_active: int = Field(7000, ge=1, le=100_000_000)
    """About the most paths that are kept in one frame."""
    lm_weight: float | None = Field(None, gt=0)
    """What acoustic log-likelihoods are divided by. Training picks it on dev."""
    word_penalty: float | None = None
    """The cost added for each word. Training picks it on dev."""


@hookimpl
def senone_components() -> list[Registration]:
    summary = "Beam search by token passing, for decoding and forced alignment"
    factory = "senone_viterbi.decoder:ViterbiDecoder"
    needs = frozenset({FRAME_SCORES})
    return [Registration("decoder", "viterbi", summary, factory, ViterbiOptions, needs=needs)]
