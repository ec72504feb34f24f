"""SpecAugment (Park et al., 2019), without time warping."""

import numpy as np

from senone.interfaces import Augmentation, Floats

from . import SpecAugmentOptions


class SpecAugment(Augmentation[SpecAugmentOptions]):
    def distort(self, features: Floats, frame_rate: float, chance: np.random.Generator) -> None:
        """What is masked takes the utterance's mean."""
        frames, size = features.shape
        options, mean = self.options, features.mean(axis=0)
        for band in _spans(options.bands, options.band_share * size, size, chance):
            features[:, band] = mean[band]
        gaps = int(options.gaps_per_second * frames / frame_rate + chance.random())
        for gap in _spans(gaps, options.gap_ms / 1000 * frame_rate, frames, chance):
            features[gap] = mean


def _spans(count: int, widest: float, size: int, chance: np.random.Generator) -> list[slice]:
    spans = []
    for share, place in chance.random((count, 2)).tolist():
        width = int(share * (min(int(widest), size) + 1))
        start = int(place * (size - width + 1))
        spans.append(slice(start, start + width))
    return spans
