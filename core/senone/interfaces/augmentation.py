"""Making more of the training data."""

import numpy as np

from .arrays import Floats
from .component import Component, OptionsT


class Augmentation(Component[OptionsT]):
    """Changes the audio once, before it is aligned, or the features anew in each batch.

    All chance comes from the generator that is passed in, so that a run repeats.
    """

    @property
    def copies(self) -> int:
        """How many copies of the training audio it asks for; 0 if it leaves the audio alone."""
        return 0

    def perturb(self, samples: Floats, rate: int, copy: int, chance: np.random.Generator) -> Floats:
        """The samples for one copy. Another augmentation may have asked for more copies."""
        return samples

    def distort(self, features: Floats, frame_rate: float, chance: np.random.Generator) -> None:
        """Change one utterance's (frames, size) in place."""
