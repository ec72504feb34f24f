"""Giving a frame its neighbours: splicing, and deltas as a linear map of spliced frames."""

import numpy as np

from senone.interfaces import Floats, Ints
from senone.kernels import kernel

DELTA_REACH = 2


def splice(features: Floats, reach: int, lengths: Ints | None = None) -> Floats:
    """(frames, (2 * reach + 1) * size). Each utterance's edge frames are repeated beyond it."""
    lengths = np.array([len(features)], np.int32) if lengths is None else lengths
    return _splice(np.ascontiguousarray(features), reach, lengths)


def delta_matrix(size: int, order: int, reach: int) -> Floats:
    """Maps frames spliced to `reach` to themselves and their first `order` differences.

    delta[t] = sum(n * x[t + n]) / sum(n * n), for n within DELTA_REACH of zero.
    """
    slope = np.arange(-DELTA_REACH, DELTA_REACH + 1.0)
    filters = [np.eye(2 * reach + 1)[reach]]
    for _ in range(order):
        filters.append(np.convolve(filters[-1], slope / (slope @ slope), "same"))
    return np.kron(np.transpose(filters), np.eye(size)).astype(np.float32)


@kernel
def _splice(features: Floats, reach: int, lengths: Ints) -> Floats:
    size, width = features.shape[1], 2 * reach + 1
    spliced = np.empty((len(features), width * size), np.float32)
    source, target = features.ravel(), spliced.ravel()
    start = 0
    for length in lengths:
        for frame in range(start, start + length):
            inside = start + reach <= frame < start + length - reach
            for part in range(1 if inside else width):  # Away from the edges, one copy does all.
                read = np.uint64(min(max(frame + part - reach, start), start + length - 1) * size)
                write = np.uint64((frame * width + part) * size)
                for at in range(np.uint64(width * size if inside else size)):
                    target[write + at] = source[read + at]
        start += length
    return spliced
