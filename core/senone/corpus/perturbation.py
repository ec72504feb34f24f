"""Copies of the training audio, changed by a stage's augmentations."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from senone.interfaces import Augmentation, Floats, Utterance
from senone.storage import digest

from .speakers import in_canonical_order, voice_key


@dataclass(frozen=True, slots=True)
class Copy(Utterance):
    number: int = 0


@dataclass(frozen=True, eq=False)
class Perturbation:
    augmentations: Sequence[Augmentation[Any]] = ()
    seed: int = 0
    key: str = ""
    """A hash of all that decides the copies. It is empty if the audio is left alone."""

    def copies(self, utterances: Sequence[Utterance]) -> list[Utterance]:
        """Each copy of a voice is normalised and adapted to by itself."""
        count = max((augmentation.copies for augmentation in self.augmentations), default=0)
        originals, voices = in_canonical_order(utterances), dict[Any, int]()
        return originals + [
            Copy(
                *(f"{u.id} (copy {number})", u.audio, u.text, u.speaker, u.place),
                session=f"copy {number} of voice {voices.setdefault(voice_key(u), len(voices))}",
                number=number,
            )
            for number in range(1, count)
            for u in originals
        ]

    def apply(self, utterance: Utterance, samples: Floats, rate: int) -> Floats:
        if not self.key:
            return samples
        chance = np.random.default_rng([self.seed, zlib.crc32(digest(utterance.id).encode())])
        number = utterance.number if isinstance(utterance, Copy) else 0
        for augmentation in self.augmentations:
            samples = augmentation.perturb(samples, rate, number, chance)
        return samples


UNPERTURBED = Perturbation()
