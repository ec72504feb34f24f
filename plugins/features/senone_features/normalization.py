"""Taking out a recording's level, and a speaker's mean and variance."""

from collections.abc import Iterable

import numpy as np

from senone.interfaces import Array, Floats

DECIBEL = np.log(10) / 10
TINY = np.finfo(np.float32).eps
FLOOR_DB = 50
"""Below the speech level. The floor keeps digital silence from being an outlier."""
SPEECH_DB = 30
"""Frames this near the speech level count towards the mean, so long pauses cannot move it."""
STEADY_DB, BACKGROUND_DB = 3, 40
"""A recording that hardly rises above its quietest tenth is all background, and is put so low."""
CLICK_FRAMES = 12
"""So many of the loudest frames cannot raise the speech level."""
PRIOR_FRAMES = 100


def log_energies(energies: Floats, level: bool) -> tuple[Floats, Floats]:
    """(frames, bins) logarithms, and for each frame 1 if it counts towards the mean, else 0."""
    if not level or not len(energies):
        return np.log(np.maximum(energies, TINY)), np.ones(len(energies), np.float32)
    power = energies.mean(axis=1, dtype=np.float64) + TINY**2
    loudness = np.log(power)
    loud = max(len(power) - CLICK_FRAMES, 0)
    capped = np.minimum(power, np.partition(power, loud)[loud])
    speech = capped @ np.log(capped) / capped.sum()  # Weighted by power, so pauses play no part.
    quiet = np.partition(loudness, len(power) // 10)[len(power) // 10]
    if speech - quiet < STEADY_DB * DECIBEL:
        speech += BACKGROUND_DB * DECIBEL
    relative = energies * np.float32(np.exp(-speech)) + np.float32(np.exp(-FLOOR_DB * DECIBEL))
    return np.log(relative), (loudness > speech - SPEECH_DB * DECIBEL).astype(np.float32)


def moments(recordings: Iterable[tuple[Floats, Floats]], prior: Array) -> Array:
    """(2, size): the mean and the mean square of the frames that count.

    The prior, of the same shape, counts as PRIOR_FRAMES frames.
    """
    sums, count = PRIOR_FRAMES * prior, float(PRIOR_FRAMES)
    for frames, weights in recordings:
        values = frames[weights > 0].astype(np.float64)
        sums += np.array([values.sum(axis=0), (values**2).sum(axis=0)])
        count += len(values)
    return np.asarray(sums / count)
