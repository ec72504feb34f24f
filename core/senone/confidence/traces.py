"""How well a path fits the scores, frame by frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from senone.interfaces import SILENCE, Array, Floats, Head, Ints, Units, Word

SPIKE_MARGIN = 0.06
"""In seconds. A CTC word may be a single frame, which stands out only against the blanks around."""


@dataclass(frozen=True)
class Traces:
    """Each array has a value for every frame of a piece. Scores are on the scale of the LM."""

    start: float
    frame_rate: float
    shortfalls: Array
    """How far the path's score is below the best that no words constrain."""
    sureness: Array | None = None
    """For CTC: the posterior of the path's label."""
    rivals: Array | None = None
    """How many paths of the lattice pass."""
    contrast: Callable[[int, int], float] | None = None
    """What the path gains, between two frames, over the best one that stays in a single state.
    Speech moves, so this is large; noise may fit some state well, but does not move."""

    def spans(self, words: Sequence[Word], margin: float = 0.0) -> Array:
        """(2, words): the first frame of each, and the one after its last."""
        times = np.array([(w.start - margin, w.end + margin) for w in words]).reshape(-1, 2)
        frames = ((times - self.start) * self.frame_rate).round().astype(int)
        first = frames[:, 0].clip(0, len(self.shortfalls) - 1)
        return np.array([first, frames[:, 1].clip(first + 1, len(self.shortfalls))])


def path_traces(
    head: Head, scores: Floats, inputs: Ints, frames: Ints, lattice_frames: Ints, start: float
) -> Traces:
    """`inputs` are the path's columns of the scores. `frames` has the real number of each row, and
    then the count of real frames: the others were surely repeats."""
    units, total, rows = head.units, int(frames[-1]), frames[: len(inputs)]
    scores, sureness = scores[: len(inputs)], None
    own, shortfalls = scores[np.arange(len(inputs)), inputs], np.zeros(total)
    shortfalls[rows] = _shortfalls(scores, inputs, own, units) / head.lm_weight
    if units.blank is not None:
        sureness = np.ones(total)
        sureness[rows] = label_posteriors(scores, inputs)
    margin = round(SPIKE_MARGIN * units.frame_rate) * (units.blank is not None)
    steady = scores[:, [SILENCE]] if units.topology == "segments" else scores

    def contrast(first: int, end: int) -> float:
        span = slice(*np.searchsorted(rows, [first - margin, end + margin]))
        return float(own[span].sum() - steady[span].sum(axis=0).max()) / head.lm_weight

    rivals = np.bincount(lattice_frames, minlength=total + 1)[1:]
    return Traces(start, units.frame_rate, shortfalls, sureness, rivals, contrast)


def label_posteriors(scores: Floats, inputs: Ints) -> Array:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds[np.arange(len(inputs)), inputs] / odds.sum(axis=1))


def _shortfalls(scores: Floats, inputs: Ints, own: Floats, units: Units) -> Array:
    if units.topology != "segments":
        return np.asarray(scores.max(axis=1) - own)
    count, longest = len(scores), units.longest
    lengths = scores[:, :-1].reshape(count, longest, len(units.loops)).max(axis=2)
    ahead = np.append(np.zeros(count + 1), np.full(longest, -np.inf))
    for frame in range(count - 1, -1, -1):
        ahead[frame] = (lengths[frame] + ahead[frame + 1 :][:longest]).max()
    starts, found = np.flatnonzero(inputs < units.outputs - 1), np.zeros(count)
    found[starts] = -np.diff(ahead[np.append(starts, count)]) - own[starts]
    return found
