"""Diagonal Gaussian mixtures, scored as one matrix product.

log(w N(x; m, v)) = [x, x * x, 1] . [m / v, -1 / 2v, log w - sum(m * m / v + log(2 pi v)) / 2]
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from senone.interfaces import Array, Floats, Ints
from senone.kernels import brief_kernel, kernel, step, vector_kernel

CHUNK_FRAMES = 192
BLOCK_GAUSSIANS = 1024  # With CHUNK_FRAMES, about what a core's cache holds.
LEAST_POSTERIOR = 1e-3
NO_SUMS, NO_BLEND = np.zeros((0, 0)), np.zeros((0, 0), np.float32)
f32 = np.float32


@dataclass(frozen=True)
class Mixtures:
    first: Ints
    """Output `o` has the Gaussians `first[o]:first[o + 1]`."""
    counts: Floats
    """The frames that each Gaussian was trained on, which give its weight."""
    means: Floats
    variances: Floats

    @cached_property
    def owners(self) -> Array:
        return np.repeat(np.arange(len(self.first) - 1), np.diff(self.first))

    @cached_property
    def coefficients(self) -> Floats:
        """(Gaussians, 2 * size + 1)."""
        weights = self.counts / np.add.reduceat(self.counts, self.first[:-1])[self.owners]
        scaled = self.means / self.variances
        spread = (scaled * self.means + np.log(2 * np.pi * self.variances)).sum(axis=1)
        return np.column_stack([scaled, -0.5 / self.variances, np.log(weights) - spread / 2])

    def score(self, frames: Floats, outputs: Ints | None = None) -> Iterator[Floats]:
        """Log-likelihoods, in chunks of (frames, outputs)."""
        first, coefficients = self.first, self.coefficients
        if outputs is not None:
            first, coefficients = _select(first, coefficients, outputs)
        blocks = _blocks(first)
        length = CHUNK_FRAMES * max(BLOCK_GAUSSIANS // len(coefficients), 1)
        for start in range(0, len(frames), length):
            powers = _powers(frames[start : start + length]).T
            scores = np.empty((powers.shape[1], len(first) - 1), np.float32)
            for low, high in blocks:
                _mix(coefficients[first[low] : first[high]] @ powers, first, low, high, scores)
            yield scores

    def accumulate(
        self, frames: Floats, outputs: Ints, sums: Array = NO_SUMS, blend: Floats = NO_BLEND
    ) -> Floats:
        """Share each frame among its output's Gaussians, and return its log-likelihood.

        Adds the shares of [x, x * x, 1] to each Gaussian's row of `sums`, and the shares of the
        Gaussians' coefficients to each frame's row of `blend`.
        """
        return _accumulate(self.first, self.coefficients, frames, outputs, sums, blend)


@vector_kernel
def _powers(frames: Floats) -> Floats:
    powers = np.empty((len(frames), 2 * frames.shape[1] + 1), np.float32)
    for index in range(len(frames)):
        _raise(frames[index], powers[index])
    return powers


@step
def _raise(frame: Floats, powers: Floats) -> None:
    squares = powers[len(frame) :]
    for axis in range(len(frame)):
        powers[axis], squares[axis] = frame[axis], frame[axis] * frame[axis]
    powers[-1] = 1


@kernel
def _select(first: Ints, coefficients: Floats, outputs: Ints) -> tuple[Ints, Floats]:
    starts = np.zeros(len(outputs) + 1, np.int32)
    for index, output in enumerate(outputs):
        starts[index + 1] = starts[index] + first[output + 1] - first[output]
    chosen = np.empty((starts[-1], coefficients.shape[1]), np.float32)
    for index, output in enumerate(outputs):
        source = coefficients[first[output] : first[output + 1]].ravel()
        target = chosen[starts[index] : starts[index + 1]].ravel()
        for at in range(len(source)):
            target[at] = source[at]
    return starts, chosen


@brief_kernel
def _blocks(first: Ints) -> list[tuple[int, int]]:
    """Ranges of outputs with about BLOCK_GAUSSIANS Gaussians."""
    blocks, low = [], 0
    for high in range(1, len(first)):
        if first[high] - first[low] >= BLOCK_GAUSSIANS or high == len(first) - 1:
            blocks.append((low, high))
            low = high
    return blocks


@step
def _exp(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, to 1e-5, in operations that vectorise: 2 ** whole times a series."""
    doublings = max(x, f32(-60)) * f32(1.4426950408889634)
    whole = np.int32(doublings - f32(0.5))
    r = (doublings - f32(whole)) * f32(0.6931471805599453)
    series = f32(1) + r * (
        f32(1) + r * (f32(1 / 2) + r * (f32(1 / 6) + r * (f32(1 / 24) + r * f32(1 / 120))))
    )
    return series * np.int32((whole + 127) << 23).view(np.float32)


@step
def _log(x: np.float32) -> np.float32:
    """log(x) for x >= 1, likewise: the exponent, and 2 atanh((m - 1) / (m + 1)) of the rest."""
    bits = f32(x).view(np.int32)
    mantissa = np.int32(bits & 0x7FFFFF | 0x3F800000).view(np.float32)
    z = (mantissa - f32(1)) / (mantissa + f32(1))
    zz = z * z
    series = z * (f32(2) + zz * (f32(2 / 3) + zz * (f32(2 / 5) + zz * f32(2 / 7))))
    return series + f32(np.int32((bits >> 23) - 127)) * f32(0.6931471805599453)


@vector_kernel
def _mix(products: Floats, first: Ints, low: int, high: int, scores: Floats) -> None:
    """Log-sum-exp over each output's rows of (Gaussians, frames), vectorised along the frames."""
    frames = products.shape[1]
    peak, total = np.empty(frames, np.float32), np.empty(frames, np.float32)
    for output in range(low, high):
        rows = products[first[output] - first[low] : first[output + 1] - first[low]]
        for frame in range(frames):
            peak[frame], total[frame] = rows[0, frame], 0
        if len(rows) > 1:
            for row in range(1, len(rows)):
                for frame in range(frames):
                    value = rows[row, frame]
                    peak[frame] = value if value > peak[frame] else peak[frame]
            for row in range(len(rows)):
                for frame in range(frames):
                    total[frame] += _exp(rows[row, frame] - peak[frame])
            for frame in range(frames):
                peak[frame] += _log(total[frame])
        for frame in range(frames):
            scores[frame, np.uint32(output)] = peak[frame]


@vector_kernel
def _accumulate(
    first: Ints, coefficients: Floats, frames: Floats, outputs: Ints, sums: Array, blend: Floats
) -> Floats:
    width = coefficients.shape[1]
    likelihoods = np.empty(len(frames), np.float32)
    powers, shares = np.empty(width, np.float32), np.empty(len(coefficients), np.float32)
    for frame in range(len(frames)):
        _raise(frames[frame], powers)
        low, high = np.uint32(first[outputs[frame]]), np.uint32(first[outputs[frame] + 1])
        peak, total = f32(-np.inf), f32(0)
        for gaussian in range(low, high):
            product = f32(0)
            for axis in range(width):
                product += coefficients[gaussian, axis] * powers[axis]
            shares[gaussian], peak = product, max(peak, product)
        for gaussian in range(low, high):
            shares[gaussian] = _exp(shares[gaussian] - peak)
            total += shares[gaussian]
        likelihoods[frame] = peak + _log(total)
        for gaussian in range(low, high):
            if shares[gaussian] < LEAST_POSTERIOR:
                continue
            share = shares[gaussian] / total
            if len(sums):
                for axis in range(width):
                    sums[gaussian, axis] += share * powers[axis]
            if len(blend):
                for axis in range(width):
                    blend[frame, axis] += share * coefficients[gaussian, axis]
    return likelihoods
