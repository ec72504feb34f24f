"""How good confidences are. Each function takes them, and whether each was right."""

import numpy as np

from senone.interfaces import Array

BINS = 10


def normalized_cross_entropy(chances: Array, right: Array) -> float | None:
    """NIST's: 1 for perfect knowledge, and 0 for always giving the share that is right."""
    if right.all() or not right.any():
        return None
    own, blind = (
        np.log(np.where(right, x, 1 - x).clip(1e-4)).mean() for x in (chances, right.mean())
    )
    return float(1 - own / blind)


def reliability(chances: Array, right: Array) -> Array:
    """(3, bins): the mean confidence, the share that is right and the count, in tenths."""
    bins = (chances * BINS).astype(int).clip(max=BINS - 1)
    counts = np.bincount(bins)
    means = (np.bincount(bins, x)[counts > 0] / counts[counts > 0] for x in (chances, right))
    return np.array([*means, counts[counts > 0]])


def calibration_error(chances: Array, right: Array) -> float:
    said, found, counts = reliability(chances, right)
    return float(np.abs(said - found) @ counts / max(len(chances), 1))


def rejection_curve(chances: Array, right: Array) -> Array:
    """(3, points), from rejecting all: a threshold, how many reach it, and how many wrongly."""
    order = np.argsort(-chances, kind="stable")
    last = np.flatnonzero(np.diff(chances[order], append=-1))
    points = chances[order][last], last + 1, np.cumsum(~right[order])[last]
    return np.column_stack([(1.0, 0, 0), np.array(points)])
