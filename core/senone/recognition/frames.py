"""What happens to scores on their way to the search: priors, and frames that need no search."""

from typing import Any

import numpy as np

from senone.interfaces import Floats, Head, Ints, SearchSettings
from senone.kernels import step, vector_kernel


def prior_shift(head: Head, settings: SearchSettings) -> Floats | None:
    """What to add to the head's scores for the settings' priors to be the ones divided out."""
    priors = head.log_priors
    if priors is None or (settings.prior_scale, settings.prior_floor) == (head.prior_scale, 0):
        return None
    floor = np.log(max(settings.prior_floor, 1e-30) / len(priors))
    shift = head.prior_scale * priors - settings.prior_scale * np.maximum(priors, floor)
    return np.asarray(head.prior_share * shift, np.float32)


class RepeatSkipper:
    """Of a run of CTC frames that are surely one label, or surely blank, only the first can move a
    path."""

    def __init__(self, margin: float) -> None:
        self.margin, self.seen, self.sure, self.kept = margin, 0, -1, list[Ints]()

    def thinned(self, scores: Floats) -> Floats:
        scores = np.ascontiguousarray(scores, np.float32)
        rows, numbers, self.sure = _thin(scores, self.margin, self.sure, self.seen)
        self.kept.append(numbers)
        self.seen += len(scores)
        return rows

    def frames(self) -> Ints:
        """For each count of frames that the search has consumed, the real count."""
        if len(self.kept) == 1:
            return self.kept[0]
        return np.concatenate([*(own[:-1] for own in self.kept), [self.seen]], dtype=np.int32)


@vector_kernel
def _thin(scores: Floats, margin: float, sure: int, first: int) -> tuple[Floats, Ints, int]:
    """The rows to keep; their numbers, then that of the end; and the last sure output, or -1."""
    rows, numbers, count = np.empty_like(scores), np.empty(len(scores) + 1, np.int32), 0
    for frame in range(len(scores)):
        bar = scores[frame, sure] - np.float32(margin)
        if sure >= 0 and _rivals(scores, frame, bar) == (1, sure):
            continue
        peak = np.float32(-np.inf)
        for output in range(scores.shape[1]):
            rows[count, output] = score = scores[frame, output]
            peak = score if score > peak else peak
        rivals, total = _rivals(scores, frame, peak - np.float32(margin))
        sure, numbers[count] = total if rivals == 1 else -1, first + frame
        count += 1
    numbers[count] = first + len(scores)
    return rows[:count], numbers[: count + 1], sure


@step
def _rivals(scores: Floats, frame: int, bar: np.float32) -> tuple[Any, Any]:
    """How many outputs are above the bar, and the sum of their numbers."""
    count = total = np.int32(0)
    for output in range(scores.shape[1]):
        above = np.int32(scores[frame, output] > bar)
        count, total = np.int32(count + above), np.int32(total + above * np.int32(output))
    return count, total
