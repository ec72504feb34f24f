"""The least confidence that may be accepted, for people and machine together to meet a target."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from senone.corpus.speakers import grouped
from senone.interfaces import Array

from .measures import rejection_curve


@dataclass(frozen=True)
class Point:
    """Each figure but the threshold is a share of all the utterances."""

    threshold: float
    accepted: float
    wrongly_accepted: float
    accuracy: float
    """With the rest reviewed."""
    assured: float
    """The accuracy that the sample shows with the certainty asked for."""


def operating_points(
    chances: Array,
    right: Array,
    speakers: Sequence[str | None],
    reviewer_errors: float,
    certainty: float,
) -> list[Point]:
    """From accepting none to accepting all. A confidence of 0 is never accepted."""
    count, curve = len(chances), rejection_curve(chances, right)
    effect = _design_effect(~right * chances, speakers)
    size, points, bounds = max(round(count / effect), 1), [], dict[int, float]()
    for threshold, accepted, wrong in curve[:, curve[0] > 0].T.tolist():
        if (errors := math.ceil(wrong * size / count - 1e-9)) not in bounds:
            bounds[errors] = upper_bound(errors, size, certainty)
        reviewed = 1 - reviewer_errors * (1 - accepted / count)
        shares = accepted / count, wrong / count, reviewed - wrong / count
        points.append(Point(threshold, *shares, reviewed - bounds[errors]))
    return points


def best_point(points: Sequence[Point], target: float) -> Point | None:
    return next((p for p in reversed(points) if p.accepted and p.assured >= target), None)


def upper_bound(errors: int, count: int, certainty: float) -> float:
    """Clopper and Pearson's (1934): the rate at which so few errors have 1 - certainty."""
    if errors >= count:
        return 1.0
    numbers, low, high = np.arange(errors + 1), errors / count, 1.0
    ways = np.append(0, np.log((count - numbers[:-1]) / numbers[1:]).cumsum())
    while high - low > 1e-7:
        rate = (low + high) / 2
        chance = np.exp(
            ways + numbers * math.log(rate) + (count - numbers) * math.log1p(-rate)
        ).sum()
        low, high = (rate, high) if chance > 1 - certainty else (low, rate)
    return high


def fewest_utterances(allowed: float, certainty: float) -> int:
    """To show an error rate below `allowed`, even if none is wrongly accepted."""
    return math.ceil(math.log(1 - certainty) / math.log1p(-allowed))


def _design_effect(losses: Array, speakers: Sequence[str | None]) -> float:
    """Kish's (1965). A speaker's errors go together, so the utterances count for fewer."""
    blocks = grouped(range(len(speakers)), lambda number: speakers[number] or number)
    centred = losses - losses.mean()
    if len(blocks) < 2 or not (spread := centred @ centred):
        return 1.0
    between = (
        sum(float(centred[block].sum()) ** 2 for block in blocks) * len(blocks) / (len(blocks) - 1)
    )
    return max(between / (float(spread) * len(losses) / (len(losses) - 1)), 1)
