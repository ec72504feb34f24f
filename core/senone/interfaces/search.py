"""What users may ask of a graph search, and what one search is told."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from .component import Options

WEIGHTS = ("lm_weight", "word_penalty", "unknown_penalty", "prior_scale", "prior_floor")
PRUNING_BINS, BEAM_SLACK = 128, np.float32(0.5)
"""`max_active` narrows the beam to a multiple of one bin's share of it. It then widens again by so
much in each frame."""


class DecoderOptions(Options):
    """Of any decoder that uses the LM."""

    beam: float = Field(18.0, gt=0)
    """Paths that cost this much more than the best are dropped. Wider is slower and safer."""
    lm_weight: float | None = Field(None, gt=0)
    """What acoustic log-likelihoods are divided by. Training picks it on dev."""
    word_penalty: float | None = None
    """The cost added for each word. Training picks it on dev."""
    unknown_penalty: float | None = Field(None, ge=-1e3, le=1e3)
    """The further cost of spelling a word that the LM lacks. Training picks it on dev."""
    compile_lm: bool | None = None
    """Whether the LM is compiled into the graph, or applied during the search. By default it is
    compiled for HMMs of phones, unless it is large."""

    @property
    def fixed_weights(self) -> dict[str, float]:
        """Those that are not left to tuning."""
        return self.model_dump(include=set(WEIGHTS), exclude_none=True)


class SearchOptions(DecoderOptions):
    max_active: int = Field(7000, ge=1, le=100_000_000)
    """About the most paths that are kept in one frame."""
    prior_scale: float | None = Field(None, ge=0, le=2)
    """The power to which a network's priors are divided out. Training picks it on dev."""
    prior_floor: float | None = Field(None, ge=0, le=10)
    """No prior counts as less than this share of their mean. Training picks it on dev."""
    joint_weight: float = Field(0.0, ge=0, le=1)
    """For a hybrid with `features_from` a GMM: the share of its scores that the GMM gives."""
    look_ahead: float = Field(0.03, ge=0, le=0.2)
    """HMM paths are pruned as if their frame's score went on for so many more seconds."""
    skip_margin: float = Field(8.0, gt=0)
    """In CTC, frames are skipped while one output goes on beating the rest by so many nats."""
    lattice_beam: float = Field(6.0, gt=0, le=1e6)
    """A lattice has the paths that cost at most this much more than the best."""
    posteriors: bool = False
    """Make a lattice, and give each word's posterior as its confidence."""
    mbr: bool = False
    """Also choose the words with the fewest expected errors, instead of the likeliest path's."""


@dataclass(frozen=True)
class SearchSettings:
    """The weights of one search, and what it does differently from the decoder's options."""

    lm_weight: float
    """Scores are divided by this before they are added to the graph's costs."""
    word_penalty: float = 0.0
    unknown_penalty: float = 0.0
    prior_scale: float = 0.0
    """This and the floor have been applied to the scores that a decoder is fed."""
    prior_floor: float = 0.0
    beam_scale: float = 1.0
    look_ahead: float = 0.0
    """In frames."""
    lattice_beam: float = 0.0
    """If 0, no lattice is made, and memory holds only the paths still alive."""

    @property
    def weights(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in WEIGHTS}
