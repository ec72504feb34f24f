"""Changing the training audio, or its features."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from senone.interfaces import Options, Registration
from senone.plugins import hookimpl

Decibels = Annotated[float, Field(ge=-100, le=100)]
Range = Annotated[tuple[Decibels, Decibels], AfterValidator(lambda ends: tuple(sorted(ends)))]


class SpeedOptions(Options):
    factors: tuple[Annotated[float, Field(ge=0.5, le=2)], ...] = Field(
        (1.0, 0.9, 1.1), min_length=1, max_length=20
    )
    """A copy is played at each of these speeds, which changes its pitch too."""


class VolumeOptions(Options):
    gain_db: Range = (-18.0, 6.0)
    """The range of each utterance's gain. The frontend's `level` undoes all but the clipping."""


class NoiseOptions(Options):
    snr_db: Range = (10.0, 30.0)
    """The range of each utterance's ratio of signal to noise."""
    recordings: Path | None = None
    """A file or a folder of noise. Without one, it is synthetic, from white to brown."""
    copies: int = Field(2, ge=2, le=20)
    """How many copies there are at least. The first is left clean."""


class SpecAugmentOptions(Options):
    bands: int = Field(2, ge=0, le=100)
    """How many bands of features are masked in an utterance."""
    band_share: float = Field(0.2, ge=0, le=1)
    """The widest band, as a share of the features."""
    gaps_per_second: float = Field(1.0, ge=0, le=100)
    """How many stretches of time are masked."""
    gap_ms: float = Field(100.0, ge=0, le=10_000)
    """The longest stretch."""


class SkewOptions(Options):
    strength: float = Field(0.25, gt=0, le=2)
    """How far a feature moves on average, in standard deviations."""


@hookimpl
def senone_components() -> list[Registration]:
    listed: list[tuple[str, str, str, type[Options]]] = [
        ("speed", "Copies at other speeds", "audio:Speed", SpeedOptions),
        ("volume", "A random gain", "audio:Volume", VolumeOptions),
        ("noise", "Copies with added noise", "audio:Noise", NoiseOptions),
        ("skew", "A random affine map of the features", "skewing:Skew", SkewOptions),
        (
            "specaugment",
            "Masks bands and stretches of features",
            "masking:SpecAugment",
            SpecAugmentOptions,
        ),
    ]
    return [
        Registration("augmentation", name, summary, f"senone_augmentation.{factory}", options)
        for name, summary, factory, options in listed
    ]
