"""Taking out the level and the mean as speech arrives. A frame depends on no later one."""

import numpy as np

from senone.interfaces import Array, Floats
from senone.kernels import brief_kernel

from .normalization import DECIBEL, FLOOR_DB, PRIOR_FRAMES, TINY

SMOOTHING_SECONDS, FALL_DB, RISE_DB = 0.03, 3.0, 2.0
"""In a second, the peak falls and the background rises by so much."""
HEADROOM_DB, SPEECH_DB = 25, 18
"""Until speech is heard, it is expected that far above the background. Frames this near the level
count towards the mean."""
MEMORY_FRAMES = 1500


class RunningLevel:
    def __init__(self, frame_rate: float) -> None:
        self.step, self.state = 1 / frame_rate, np.full(3, np.nan)

    def __call__(self, energies: Floats) -> tuple[Floats, Floats]:
        """As `log_energies`."""
        loudness = np.log(energies.mean(axis=1, dtype=np.float64) + TINY**2)
        levels = _levels(loudness, self.step, self.state)
        gains = np.exp(-levels).astype(np.float32)[:, None]
        logs = np.log(energies * gains + np.float32(np.exp(-FLOOR_DB * DECIBEL)))
        return logs, (loudness > levels - SPEECH_DB * DECIBEL).astype(np.float32)


class RunningMoments:
    def __init__(self, prior: Array) -> None:
        self.moments, self.count = prior.copy(), np.array([float(PRIOR_FRAMES)])

    def __call__(self, frames: Floats, weights: Floats) -> Array:
        """(2, frames, size): the mean and the mean square, up to each frame."""
        return _moments(np.ascontiguousarray(frames), weights > 0, self.moments, self.count)


@brief_kernel
def _levels(loudness: Array, step: float, state: Array) -> Array:
    """The state is the smoothed loudness, its peak, and the background. Digital silence is none."""
    levels, (smooth, peak, quiet) = np.zeros(len(loudness)), state
    for frame, own in enumerate(loudness):
        if own > np.log(TINY):
            if np.isnan(smooth):
                smooth = peak = quiet = own
            smooth += (own - smooth) * min(step / SMOOTHING_SECONDS, 1)
            peak = max(peak - FALL_DB * DECIBEL * step, smooth)
            quiet = min(quiet + RISE_DB * DECIBEL * step, smooth)
            levels[frame] = max(peak, quiet + HEADROOM_DB * DECIBEL)
    state[0], state[1], state[2] = smooth, peak, quiet
    return levels


@brief_kernel
def _moments(frames: Floats, counts: Array, moments: Array, count: Array) -> Array:
    found = np.empty((2, *frames.shape))
    for frame in range(len(frames)):
        count[0] = min(count[0] + counts[frame], MEMORY_FRAMES)
        for at, value in enumerate(frames[frame]):
            moments[0, at] += counts[frame] * (value - moments[0, at]) / count[0]
            moments[1, at] += counts[frame] * (value * value - moments[1, at]) / count[0]
            found[0, frame, at], found[1, frame, at] = moments[0, at], moments[1, at]
    return found
