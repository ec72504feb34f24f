"""MFCC and log-mel frontends."""

from typing import Literal, Self

from pydantic import Field, model_validator

from senone.interfaces import Options, Registration
from senone.plugins import hookimpl


class FbankOptions(Options):
    sample_rate: int | None = Field(None, ge=4000, le=96000)
    """Audio is resampled to this. By default, the corpus's own rate, up to 16,000."""
    bins: int = Field(40, ge=3, le=256)
    """The number of mel filters."""
    window_ms: float = Field(25.0, ge=5, le=100)
    """The length of a frame."""
    shift_ms: float = Field(10.0, ge=2, le=100)
    """The step between frames."""
    low_hz: float = Field(20.0, ge=0)
    """Where the lowest filter starts."""
    high_hz: float | None = Field(None, gt=0)
    """Where the highest filter ends. By default, half the sample rate."""
    level: bool = True
    """Bring each recording's speech to one level, and floor what lies far below it."""
    normalize: Literal["speaker", "recording", "running", "none"] = "speaker"
    """Whose mean is subtracted. With little speech, it leans on the training data's. Running
    takes the mean and the level from the past alone, so that the model can stream."""
    variance: bool = False
    """Also divide by the standard deviation."""
    deltas: int = Field(0, ge=0, le=3)
    """How many orders of differences to append. `gmm` adds its own."""
    splice: int = Field(0, ge=0, le=20)
    """How many frames on each side to append. `gmm` adds its own."""


class MfccOptions(FbankOptions):
    bins: int = Field(23, ge=3, le=256)
    """The number of mel filters."""
    cepstra: int = Field(13, ge=1)
    """How many coefficients to keep, counting the zeroth."""

    @model_validator(mode="after")
    def _cepstra_fit(self) -> Self:
        if self.cepstra > self.bins:
            raise ValueError(f"{self.bins} bins give at most as many cepstra. Raise bins")
        return self


@hookimpl
def senone_components() -> list[Registration]:
    module = "senone_features.frontends"
    return [
        Registration("frontend", "fbank", "Log-mel energies", f"{module}:Fbank", FbankOptions),
        Registration("frontend", "mfcc", "Mel-frequency cepstra", f"{module}:Mfcc", MfccOptions),
    ]
