"""Mel spectra and cepstra (Davis and Mermelstein, 1980), with Kaldi's conventions."""

import numpy as np

from senone.errors import SenoneError
from senone.interfaces import Array, Floats
from senone.kernels import vector_kernel

from . import FbankOptions

PRE_EMPHASIS, WINDOW_POWER, LIFTER = np.float32(0.97), 0.85, 22
FULL_SCALE = 32768
FRAMES_AT_ONCE = 256  # So that the spectra stay in cache.


class MelSpectrum:
    def __init__(self, options: FbankOptions, rate: int) -> None:
        self.shift = int(rate * options.shift_ms / 1000)
        length = int(rate * options.window_ms / 1000)
        self.window = (FULL_SCALE * np.hanning(length) ** WINDOW_POWER).astype(np.float32)
        self.fft_size = 1 << (length - 1).bit_length()
        low, high = options.low_hz, options.high_hz or rate / 2
        if not low < high <= rate / 2:
            raise SenoneError(
                f"The frontend's band, {low:g} to {high:g} Hz, does not fit audio at {rate} Hz."
                " Lower low_hz or high_hz."
            )
        edges = np.linspace(_mel(np.array(low)), _mel(np.array(high)), options.bins + 2)
        mels = _mel(np.fft.rfftfreq(self.fft_size, 1 / rate))[:, None]
        triangles = np.maximum(1 - np.abs(mels - edges[1:-1]) / (edges[1] - edges[0]), 0)
        # A row each for the real and the imaginary part, whose squares are summed.
        self.filters = np.repeat(triangles, 2, axis=0).astype(np.float32)

    def count(self, samples: int) -> int:
        """Of the frames that lie wholly within so many."""
        return max((samples - len(self.window)) // self.shift + 1, 0)

    def energies(self, samples: Floats) -> Floats:
        """(frames, bins)."""
        count = self.count(len(samples))
        energies = np.empty((count, self.filters.shape[1]), np.float32)
        samples = np.require(samples, np.float32, ["C", "W"])
        frames = np.zeros((min(count, FRAMES_AT_ONCE), self.fft_size), np.float32)
        for first in range(0, count, FRAMES_AT_ONCE):
            block = frames[: count - first]
            _cut_frames(samples[first * self.shift :], self.shift, self.window, block)
            parts = np.fft.rfft(block).view(np.float32)
            np.matmul(np.square(parts, out=parts), self.filters, out=energies[first:][: len(block)])
        return energies


def cepstral_matrix(bins: int, cepstra: int) -> Floats:
    """(bins, cepstra): the orthonormal DCT-II, with a sine lifter."""
    orders = np.arange(cepstra)
    cosines = np.cos(np.pi / bins * np.outer(np.arange(bins) + 0.5, orders))
    scales = np.sqrt(np.where(orders, 2, 1) / bins)
    lifter = 1 + LIFTER / 2 * np.sin(np.pi * orders / LIFTER)
    return np.asarray(cosines * scales * lifter, np.float32)


def _mel(hertz: Array) -> Array:
    return np.asarray(1127 * np.log1p(hertz / 700))


@vector_kernel
def _cut_frames(samples: Floats, shift: int, window: Floats, frames: Floats) -> None:
    """Each frame loses its mean, is pre-emphasised, and is windowed."""
    for index in range(len(frames)):
        raw, frame = samples[index * shift : index * shift + len(window)], frames[index]
        total = np.float32(0)
        for at in range(len(raw)):
            total += raw[at]
        offset = total / np.float32(len(raw)) * (np.float32(1) - PRE_EMPHASIS)
        for at in range(len(raw) - 1):  # The window is zero at the first sample.
            frame[at + 1] = (raw[at + 1] - PRE_EMPHASIS * raw[at] - offset) * window[at + 1]
