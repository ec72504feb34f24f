"""What happens to scores on their way to the search: priors, and frames that need no search."""

import numpy as np

from senone.interfaces import Floats, Head, Ints, SearchSettings
from senone.kernels import vector_kernel


def prior_shift(head: Head, settings: SearchSettings) -> Floats | None:
    """What to add to the head's scores for the settings' priors to be the ones divided out."""
    priors = head.log_priors
    if priors is None or (settings.prior_scale, settings.prior_floor) == (head.prior_scale, 0):
        return None
    floor = np.log(max(settings.prior_floor, 1e-30) / len(priors))
    shift = head.prior_scale * priors - settings.prior_scale * np.maximum(priors, floor)
    return np.asarray(shift, np.float32)


class BlankSkipper:
    """Of a run of frames that are surely CTC's blank, only the first can move a path."""

    def __init__(self, blank: int, margin: float) -> None:
        self.blank, self.margin = blank, np.float32(margin)
        self.seen, self.was_sure, self.kept = 0, False, list[Ints]()

    def thinned(self, scores: Floats) -> Floats:
        rows, numbers, self.was_sure = _thin(
            np.ascontiguousarray(scores, np.float32),
            self.blank,
            self.margin,
            self.was_sure,
            self.seen,
        )
        self.kept.append(numbers)
        self.seen += len(scores)
        return rows

    def frames(self) -> Ints:
        """For each count of frames that the search has consumed, the real count."""
        return np.concatenate([*self.kept, [self.seen]], dtype=np.int32)


@vector_kernel
def _thin(
    scores: Floats, blank: int, margin: np.float32, was_sure: bool, first: int
) -> tuple[Floats, Ints, bool]:
    rows, numbers, count = np.empty_like(scores), np.empty(len(scores), np.int32), 0
    for frame in range(len(scores)):
        bar, rivals = scores[frame, blank] - margin, np.int32(0)
        for output in range(scores.shape[1]):
            rows[count, output] = scores[frame, output]
            rivals += np.int32(scores[frame, output] > bar)
        is_sure = rivals == 1 and bar > -np.inf
        numbers[count] = first + frame
        count, was_sure = count + (not (is_sure & was_sure)), is_sure
    return rows[:count], numbers[:count], was_sure
