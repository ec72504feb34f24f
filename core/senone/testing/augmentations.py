"""An augmentation's contract."""

import numpy as np

from senone.interfaces import Floats, Registration

from .samples import Make, features, require, require_same

RATE, FRAME_RATE = 16_000, 100.0


def check_augmentation(make: Make, registration: Registration) -> None:
    def augmented(samples: Floats, frames: Floats) -> Floats:
        """Every copy of the audio and then the frames, end to end."""
        own, chance, given, frames = make(), np.random.default_rng(0), samples.copy(), frames.copy()
        copies = [own.perturb(given, RATE, copy, chance) for copy in range(own.copies)]
        require(np.array_equal(given, samples), "It changed the samples in place.")
        is_audio = all(copy.ndim == 1 and copy.dtype == np.float32 for copy in copies)
        require(is_audio, "Each copy is to be one channel of float32.")
        own.distort(frames, FRAME_RATE, chance)
        return np.concatenate([*(copies or [samples]), frames.ravel()])

    (frames,) = features([300])
    samples = np.random.default_rng(1).normal(scale=0.05, size=RATE).astype(np.float32)
    found = augmented(samples, frames)
    require(not np.array_equal(found, np.append(samples, frames)), "It changes nothing.")
    require_same(found, augmented(samples, frames), "Its chance is not all from the generator.")
    for name, odd in {
        "silence": (0 * samples, 0 * frames),
        "a few samples": (samples[:50], frames[:1]),
    }.items():
        require(np.isfinite(augmented(*odd)).all(), f"It gave NaN or infinity for {name}.")
