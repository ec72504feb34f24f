"""Speed and volume (Ko et al., 2015), and added noise."""

from pathlib import Path

import numpy as np
import soxr

from senone.corpus.audio import audio_suffixes, probe, read_audio
from senone.errors import SenoneError
from senone.interfaces import Audio, Augmentation, Floats, Place

from . import NoiseOptions, SpeedOptions, VolumeOptions

LOWEST_HZ = 50


class Speed(Augmentation[SpeedOptions]):
    @property
    def copies(self) -> int:
        return len(self.options.factors)

    def perturb(self, samples: Floats, rate: int, copy: int, chance: np.random.Generator) -> Floats:
        factor = self.options.factors[copy % self.copies]
        return samples if factor == 1 else np.asarray(soxr.resample(samples, rate * factor, rate))


class Volume(Augmentation[VolumeOptions]):
    @property
    def copies(self) -> int:
        return 1

    def perturb(self, samples: Floats, rate: int, copy: int, chance: np.random.Generator) -> Floats:
        gain = 10 ** (chance.uniform(*self.options.gain_db) / 20)
        return np.asarray(np.clip(samples * gain, -1, 1), np.float32)


class Noise(Augmentation[NoiseOptions]):
    def __init__(self, options: NoiseOptions) -> None:
        super().__init__(options)
        self.recordings = _durations(options.recordings) if options.recordings else {}
        self.paths = [*self.recordings]

    @property
    def copies(self) -> int:
        return self.options.copies

    def perturb(self, samples: Floats, rate: int, copy: int, chance: np.random.Generator) -> Floats:
        if not copy or not len(samples):
            return samples
        noise = (self._recorded if self.recordings else _coloured)(len(samples), rate, chance)
        power = samples.var() / 10 ** (chance.uniform(*self.options.snr_db) / 10)
        return samples + noise * np.float32(np.sqrt(power / max(noise.var(), 1e-12)))

    def _recorded(self, count: int, rate: int, chance: np.random.Generator) -> Floats:
        """A stretch of one recording, repeated if it is too short."""
        path = self.paths[chance.integers(len(self.paths))]
        seconds = min(count / rate, self.recordings[path] or np.inf)
        start = chance.uniform(0, max(self.recordings[path] - seconds, 0))
        return np.resize(read_audio(Audio(path, start, start + seconds), rate), count)


def _durations(path: Path) -> dict[Path, float]:
    """0 where a header does not say."""
    visible = (file for file in sorted(path.rglob("*")) if not file.name.startswith("."))
    audible = [file for file in visible if file.suffix.lower() in audio_suffixes()]
    files = [path] if path.is_file() else audible
    if not files:
        raise SenoneError("There is no audio in this folder of noise.", Place(path))
    return {file: probe(Audio(file)).duration or 0.0 for file in files}


def _coloured(count: int, rate: int, chance: np.random.Generator) -> Floats:
    """Its power falls as 1 / f ** slope, for a slope from 0 to 2."""
    size = 1 << count.bit_length()
    spectrum = np.fft.rfft(chance.standard_normal(size, np.float32))
    hertz = np.maximum(np.fft.rfftfreq(size, 1 / rate), LOWEST_HZ)
    return np.fft.irfft(spectrum * hertz ** (-chance.uniform(0, 2) / 2))[:count].astype(np.float32)
