"""Beam search over labels, with any number of weighted scorers."""

from typing import Annotated

from pydantic import Field

from senone.interfaces import LABEL_SCORES, DecoderOptions, Registration
from senone.plugins import hookimpl


class BeamOptions(DecoderOptions):
    beam: float = Field(12.0, gt=0)
    """Hypotheses that cost this much more than the best are dropped."""
    size: int = Field(10, ge=1, le=1000)
    """The most hypotheses that are kept, and so the longest n-best list."""
    weights: dict[str, Annotated[float, Field(ge=0, le=1000)]] = {}  # noqa: RUF012
    """Of each head, by its loss's name. Those that are not named share what is left of 1."""
    label_penalty: float = Field(0.0, ge=-100, le=100)
    """The cost added for each label."""
    end_margin: float = Field(2.0, ge=0)
    """Attention alone may end only where it puts that within so many nats of its best label."""
    use_lm: bool = True
    """Without the LM and its words, the heads' labels are taken as they come."""


@hookimpl
def senone_components() -> list[Registration]:
    summary = "Beam search over labels, for attention, transducers, CTC and segmental models"
    factory, needs = "senone_beam.search:Beam", frozenset({LABEL_SCORES})
    return [Registration("decoder", "beam", summary, factory, BeamOptions, needs=needs)]
