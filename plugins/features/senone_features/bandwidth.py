"""Filling in the top of a spectrum that a low sample rate or a telephone line has cut off.

The missing log energies are predicted from the others, by linear regression on the training data.
"""

from collections.abc import Iterable

import numpy as np

from senone.interfaces import Array, Floats

from .normalization import DECIBEL, FLOOR_DB

DEAD = -(FLOOR_DB - 1) * DECIBEL
"""A bin is missing if it never rises a decibel above the floor."""
FEWEST_MISSING = 2


def products(recordings: Iterable[Floats], bins: int) -> Array:
    """(bins + 1, bins + 1): the sum of outer([logs, 1]) over all frames."""
    total = np.eye(bins + 1)
    for logs in recordings:
        extended = np.column_stack([logs, np.ones(len(logs))])
        total += extended.T @ extended
    return total


def extend(logs: Floats, products: Array) -> Floats:
    """(frames, bins) of levelled log energies, with any missing top bins predicted."""
    bins = logs.shape[1]
    alive = np.flatnonzero(logs.max(axis=0, initial=DEAD) > DEAD)
    known = alive[-1] if len(alive) else 0  # The last live bin straddles the edge, so it goes too.
    if not bins / 2 <= known < bins - FEWEST_MISSING:
        return logs
    given = [*range(known), bins]
    weights = np.linalg.solve(products[np.ix_(given, given)], products[given, known:bins])
    predicted = logs[:, :known] @ weights[:-1] + weights[-1]
    return np.column_stack([logs[:, :known], predicted.astype(np.float32)])
