"""How far an error rate might move on another test set like this one."""

import numpy as np

from senone.interfaces import Array

REPLICATES, DRAWS_AT_ONCE = 2000, 1 << 16
DRAWS_PER_COUNT = 16
"""Drawing how often one kind of block comes up takes as long as drawing so many blocks."""
HALF = 32


def interval(errors: Array, lengths: Array) -> tuple[float, float]:
    """The percentile bootstrap of Σ errors / Σ lengths over blocks (Bisani and Ney, 2004)."""
    if not (size := len(errors)):
        return 0.0, 0.0
    # One integer holds both figures, so that one sum serves for both.
    blocks = np.sort(errors.astype(np.int64) << HALF | lengths)
    kinds, counts = np.unique(blocks, return_counts=True)
    chance = np.random.default_rng(0)
    if DRAWS_PER_COUNT * len(kinds) < size:
        sums = [chance.multinomial(size, counts / size) @ kinds for _ in range(REPLICATES)]
    else:
        step, sums = max(DRAWS_AT_ONCE // size, 1), []
        for done in range(0, REPLICATES, step):
            drawn = chance.integers(size, size=(min(step, REPLICATES - done), size))
            sums += blocks.take(drawn).sum(axis=1).tolist()
    wrong, total = np.divmod(sums, 1 << HALF)
    low, high = np.quantile(wrong / total.clip(1), [0.025, 0.975])
    return float(low), float(high)
