import numpy as np

from senone.interfaces import Augmentation, Floats

from . import SkewOptions


class Skew(Augmentation[SkewOptions]):
    """A random affine map near the identity, such as an imperfect adaptation leaves."""

    def distort(self, features: Floats, frame_rate: float, chance: np.random.Generator) -> None:
        size, spread = features.shape[1], features.std(axis=0) + 1e-8
        strength = chance.uniform(0, 2 * self.options.strength)
        mixing = chance.standard_normal((size, size), np.float32) / np.float32(size**0.5)
        shift = chance.standard_normal(size, np.float32) / 2
        standardized = (features - features.mean(axis=0)) / spread
        features += (standardized @ mixing + shift) * (strength * spread)
