"""Finding the speech in a long recording, and cutting it at pauses into pieces of bounded length.

Sound counts as speech where some band rises well above its own quietest moment nearby. That does
not depend on how loud a speaker is, so a faint one is kept; steady noise and silence are not.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from senone.interfaces import Array, Floats

WHOLE_SECONDS = 40
"""A recording up to this long is not cut."""
HOPS_PER_SECOND, HOPS_PER_STEP = 100, 10
BAND_STARTS = (1, 8, 16)  # In hundreds of hertz.
RISE = 5.0
"""In power: 7 dB."""
# In steps of a tenth of a second.
NEARBY, MARGIN, LONG_PAUSE, PAUSE = 15, 4, 6, 3
SHORTEST, LONGEST = 100, 250


def speech_pieces(blocks: Iterable[Floats], rate: int) -> Iterator[tuple[float, Floats]]:
    """Each with its start in seconds. If it has cut, the last is empty and starts at the end."""
    held, size, position = [np.zeros(0, np.float32)], 0, 0
    for block in blocks:
        held.append(block)
        size += len(block)
        while size > WHOLE_SECONDS * rate:
            samples = held[0] if len(held) == 1 else np.concatenate(held)
            start, end = _first_piece(samples[: WHOLE_SECONDS * rate], rate)
            if start < end:
                yield (position + start) / rate, samples[start:end].copy()
            held, size, position = [samples[end:]], size - end, position + end
    samples = np.concatenate(held)
    if not position:
        yield 0.0, samples
        return
    while len(samples):
        start, end = _first_piece(samples, rate)
        if start < end:
            yield (position + start) / rate, samples[start:end]
        samples, position = samples[end:], position + end
    yield position / rate, samples


def _first_piece(samples: Floats, rate: int) -> tuple[int, int]:
    """Where it starts and ends. If it is empty, there is no speech before it."""
    hop = rate // HOPS_PER_SECOND
    step = hop * HOPS_PER_STEP
    if (steps := len(samples) // step) < PAUSE:
        return len(samples), len(samples)
    spectra = np.abs(np.fft.rfft(samples[: steps * step].reshape(steps, -1, hop))) ** 2
    powers = np.add.reduceat(spectra.mean(axis=1), BAND_STARTS, axis=1) + 1e-10
    rises = (powers > RISE * _around(powers, NEARBY).min(axis=-1)).any(axis=1)
    speech = _around(rises, MARGIN).any(axis=-1)
    first = int(speech.argmax()) if speech.any() else steps
    if first == steps and steps <= LONGEST:
        return len(samples), len(samples)
    if first > NEARBY:  # So that the next look has all of the piece before it.
        return (skipped := min(first - NEARBY, steps - NEARBY - MARGIN) * step), skipped
    paused = sliding_window_view(np.pad(speech, (0, LONG_PAUSE)), LONG_PAUSE).sum(axis=-1) == 0
    if (length := int(paused[first:].argmax())) > LONGEST:
        loudness = np.log(powers[first + SHORTEST : first + LONGEST]).sum(axis=1)
        quietest = np.convolve(loudness, np.ones(PAUSE), "valid").argmin()
        return first * step, (first + SHORTEST + int(quietest)) * step + PAUSE * step // 2
    return first * step, len(samples) if first + length == steps else (first + length) * step


def _around(values: Array, reach: int) -> Array:
    """Each step's neighbours, along a new last axis."""
    widths = [(reach, reach)] + [(0, 0)] * (values.ndim - 1)
    return sliding_window_view(np.pad(values, widths, "edge"), 2 * reach + 1, axis=0)
