"""Whether two systems really differ on one test set."""

import numpy as np

from senone.interfaces import Array

DRAWS = 20_000


def paired_p_value(first: Array, second: Array) -> float:
    """Two-sided, for errors of (seeds, blocks), by Fisher's paired randomisation test.

    If the systems are alike, each block's difference is as likely to have the other sign. Where
    a system has several seeds, the uncertainty of their mean is added, as Student's t.
    """
    chance, differences = np.random.default_rng(0), second.mean(axis=0) - first.mean(axis=0)
    # Blocks that differ by as much are flipped together, so the work hardly grows with them.
    sizes, counts = np.unique(np.abs(differences), return_counts=True)
    by_chance = np.zeros(DRAWS)
    for size, count in zip(sizes, counts, strict=True):
        by_chance += size * (2 * chance.binomial(count, 0.5, DRAWS) - count)
    totals = [errors.sum(axis=1) for errors in (first, second) if len(errors) > 1]
    if totals:
        freedom = sum(len(own) - 1 for own in totals)
        variance = sum(own.var() * len(own) for own in totals) / freedom
        spread = np.sqrt(variance * (1 / len(first) + 1 / len(second)))
        by_chance += spread * chance.standard_t(freedom, DRAWS)
    as_large = np.count_nonzero(np.abs(by_chance) >= abs(differences.sum()) - 1e-9)
    return float((as_large + 1) / (DRAWS + 1))
