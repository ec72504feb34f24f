"""Linear maps of the features: LDA, MLLT (Gales, 1999) and fMLLR (Gales, 1998).

MLLT and fMLLR both choose the rows w[i] of a matrix W = [A b] to maximise

    count * log |det A| + sum(w[i] . linear[i] - w[i] . quadratic[i] . w[i] / 2)
"""

from dataclasses import dataclass

import numpy as np

from senone.interfaces import Array, Floats
from senone.kernels import vector_kernel

from .mixtures import Mixtures

SWEEPS = 20
SCATTER_FRAMES = 512
RIDGE = 1e-6


@dataclass(frozen=True)
class TransformStats:
    count: float
    linear: Array
    """(size, size + 1)."""
    quadratic: Array
    """(size, size + 1, size + 1)."""

    def __add__(self, other: "TransformStats") -> "TransformStats":
        parts = (self.linear + other.linear, self.quadratic + other.quadratic)
        return TransformStats(self.count + other.count, *parts)


def lda(class_sums: Array, scatter: Array, size: int) -> Floats:
    """(inputs, at most `size`): the directions that best part the classes, with unit variance
    within them. class_sums: (classes, inputs + 1), ending in the count. scatter: sum(x x')."""
    counts, sums = class_sums[:, -1], class_sums[:, :-1]
    mean = sums.sum(axis=0) / counts.sum()
    of_means = (sums.T / np.maximum(counts, 1e-10)) @ sums / counts.sum()
    spreads, axes = np.linalg.eigh(scatter / counts.sum() - of_means)
    varies = spreads > 1e-6 * spreads[-1]  # Spliced deltas are linearly dependent.
    whitening = axes[:, varies] / np.sqrt(spreads[varies])
    _, directions = np.linalg.eigh(whitening.T @ (of_means - np.outer(mean, mean)) @ whitening)
    return np.asarray(whitening @ directions[:, ::-1][:, :size], np.float32)


def weighted_scatter(weights: Floats, vectors: Floats) -> Array:
    """result[i] = sum over t of weights[t, i] * outer(vectors[t], vectors[t])."""
    size = vectors.shape[1]
    packed = np.zeros((weights.shape[1], size * (size + 1) // 2))
    for start in range(0, len(vectors), SCATTER_FRAMES):
        chunk = slice(start, start + SCATTER_FRAMES)
        packed += weights[chunk].T @ _pair_products(np.ascontiguousarray(vectors[chunk]))
    rows, columns = np.tril_indices(size)
    scatter = np.empty((len(packed), size, size))
    scatter[:, rows, columns] = scatter[:, columns, rows] = packed
    return scatter


def frame_stats(frames: Floats, blend: Floats) -> TransformStats:
    """For fMLLR, from each frame's blend of its Gaussians' coefficients."""
    size = frames.shape[1]
    extended = np.column_stack([frames, np.ones(len(frames), np.float32)])
    linear = (blend[:, :size].T @ extended).astype(np.float64)
    return TransformStats(len(frames), linear, weighted_scatter(-2 * blend[:, size:-1], extended))


def prior_stats(mixtures: Mixtures, frames: float) -> TransformStats:
    """Those of so many frames drawn from the model itself, whose best transform is none."""
    shares = frames * mixtures.counts / mixtures.counts.sum()
    blend = shares[:, None] * mixtures.coefficients
    stats, size = frame_stats(mixtures.means, blend), mixtures.means.shape[1]
    stats.quadratic[:, range(size), range(size)] += -2 * blend[:, size:-1].T @ mixtures.variances
    return TransformStats(frames, stats.linear, stats.quadratic)


def fmllr(stats: TransformStats, start: Array | None) -> Floats:
    """(size, size + 1): [A b], so that A x + b suits the model better than x."""
    size = len(stats.linear)
    transform = np.eye(size, size + 1) if start is None else start.astype(np.float64)
    return _maximize(transform, stats)


def mllt(sums: Array, scatter: Array, mixtures: Mixtures) -> Floats:
    """The square matrix after which diagonal covariances fit best.

    sums: each Gaussian's [x, x * x, 1]. scatter: of the frames, weighted by their precisions.
    """
    size, counts = len(scatter), sums[:, -1:]
    means = (sums[:, :size] / np.maximum(counts, 1e-10)).astype(np.float32)
    about_means = scatter - weighted_scatter(
        (counts / mixtures.variances).astype(np.float32), means
    )
    return _maximize(
        np.eye(size), TransformStats(counts.sum(), np.zeros((size, size)), about_means)
    )


def _maximize(transform: Array, stats: TransformStats) -> Floats:
    ridge = RIDGE * stats.count * np.eye(transform.shape[1])
    inverses = np.linalg.inv(stats.quadratic + ridge)
    cofactors = np.ascontiguousarray(np.linalg.inv(transform[:, : len(transform)]).T)
    _update_rows(transform, cofactors, inverses, stats.linear, float(stats.count))
    return transform.astype(np.float32)


@vector_kernel
def _pair_products(vectors: Floats) -> Floats:
    size = vectors.shape[1]
    products = np.empty((len(vectors), size * (size + 1) // 2), np.float32)
    for frame in range(len(vectors)):
        start = np.uint64(0)
        for row in range(size):
            value = vectors[frame, row]
            for column in range(np.uint64(row + 1)):
                products[frame, start + column] = value * vectors[frame, column]
            start += np.uint64(row + 1)
    return products


@vector_kernel
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for index in range(min(len(first), len(second))):
        total += first[index] * second[index]
    return total


@vector_kernel
def _update_rows(
    transform: Array, cofactors: Array, inverses: Array, linear: Array, count: float
) -> None:
    """w[i] = inverse[i] . (alpha * c[i] + linear[i]), with alpha the root of a quadratic.

    `cofactors` is the transposed inverse of A, kept up to date by Sherman and Morrison's formula.
    """
    size, width = transform.shape
    along, change = np.empty(width), np.empty(width)
    for _ in range(SWEEPS):
        for row in range(size):
            cofactor = cofactors[row].copy()
            for axis in range(width):
                along[axis] = _dot(inverses[row, axis], cofactor)
            square, cross = _dot(along, cofactor), _dot(along, linear[row])
            alpha = (np.sqrt(cross * cross + 4 * square * count) - cross) / (2 * square)
            for axis in range(width):
                best = alpha * along[axis] + _dot(inverses[row, axis], linear[row])
                change[axis], transform[row, axis] = best - transform[row, axis], best
            growth = 1 + _dot(change, cofactor)
            for other in range(size):
                factor = _dot(change, cofactors[other]) / growth
                for axis in range(size):
                    cofactors[other, axis] -= factor * cofactor[axis]
