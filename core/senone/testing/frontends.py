"""A frontend's contract."""

from contextlib import suppress
from typing import Any

import numpy as np

from senone.interfaces import Floats, Frontend, Registration, Unstreamable

from .samples import Make, reloaded, require, require_same, streamed


def check_frontend(make: Make, registration: Registration) -> None:
    frontend: Frontend[Any] = make()
    frontend.configure(16_000)
    rate = frontend.sample_rate
    noise = np.random.default_rng(0).normal(scale=0.05, size=rate) * np.hanning(rate)
    samples = noise.astype(np.float32)
    frontend.fit([frontend.extract(samples)])
    frames = _finished(frontend, samples)
    require(np.array_equal(samples, noise.astype(np.float32)), "It changed the samples in place.")
    require(abs(len(frames) - frontend.frame_rate) <= 5, "A second is not `frame_rate` frames.")
    for name, odd in {
        "no samples": samples[:0],
        "a few samples": samples[:50],
        "silence": 0 * samples,
    }.items():
        require(np.isfinite(_finished(frontend, odd)).all(), f"It gave NaN or infinity for {name}.")
    together = frontend.finish([frontend.extract(own) for own in (samples, samples[: rate // 2])])
    require(len([*together]) == 2, "`finish` has to give frames for each recording.")
    require_same(
        frames, _finished(reloaded(frontend, make()), samples), "Loading changed its frames."
    )
    with suppress(Unstreamable):
        require_same(frames, streamed(frontend.stream(), samples, 700), "Its stream differs.", 0.01)


def _finished(frontend: Frontend[Any], samples: Floats) -> Floats:
    (frames,) = frontend.finish([frontend.extract(samples)])
    is_fit = frames.shape[1:] == (frontend.size,) and frames.dtype == np.float32
    require(
        is_fit, f"Frames are (any, size) of float32, and these {frames.shape} of {frames.dtype}."
    )
    return frames
