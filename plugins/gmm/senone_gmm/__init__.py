"""GMM-HMM acoustic models."""

from typing import Literal

from pydantic import Field

from senone.interfaces import FRAME_SCORES, Options, Registration
from senone.plugins import hookimpl

MIXTURES, STATISTICS = "Gaussian mixtures", "mixture statistics"


class GmmOptions(Options):
    context: Literal["monophone", "triphone"] = "triphone"
    """Whether a phone's states depend on its neighbours, across words too."""
    transform: Literal["deltas", "lda"] = "lda"
    """End with differences of the features, or with LDA and MLLT on nine spliced frames."""
    adapt: Literal["none", "speaker"] = "speaker"
    """Train speaker-adaptively, and decode in two passes with fMLLR."""
    states: int | None = Field(None, ge=1, le=50_000)
    """The most tied states; each phone keeps its three. By default it follows the speech."""
    gaussians: int | None = Field(None, ge=1, le=2_000_000)
    """About how many Gaussians in all. By default it follows the amount of speech."""
    lda_size: int = Field(40, ge=1, le=200)
    """The number of dimensions that LDA keeps."""


class EmOptions(Options):
    variance_prior: float = Field(10.0, ge=0)
    """A Gaussian's variance is drawn towards the average, as if by this many frames."""
    min_frames: float = Field(20.0, ge=1)
    """A state gets no more Gaussians than would each have this many frames."""


@hookimpl
def senone_components() -> list[Registration]:
    return [
        Registration(
            "model", "gmm", "Gaussian mixtures over tied HMM states",
            "senone_gmm.model:Gmm", GmmOptions,
            provides=frozenset({FRAME_SCORES, MIXTURES}),
            defaults={"frontend": "mfcc", "loss": "likelihood", "optimizer": "em"},
        ),
        Registration(
            "loss", "likelihood", "The likelihood of aligned frames, as sufficient statistics",
            "senone_gmm.likelihood:Likelihood",
            provides=frozenset({STATISTICS}), needs=frozenset({MIXTURES}),
        ),
        Registration(
            "optimizer", "em", "Expectation-maximisation, with mixture splitting",
            "senone_gmm.em:ExpectationMaximization", EmOptions,
            needs=frozenset({STATISTICS}),
        ),
    ]  # fmt: skip
