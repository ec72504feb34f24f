"""The two frontends, which differ in one matrix."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np

from senone.context import DELTA_REACH, delta_matrix, splice
from senone.interfaces import Array, Floats, Frontend, State

from . import FbankOptions, MfccOptions
from .mel import MelSpectrum, cepstral_matrix
from .normalization import log_energies, moments

HIGHEST_DEFAULT_RATE = 16000
MelOptions = TypeVar("MelOptions", bound=FbankOptions)


class MelFrontend(Frontend[MelOptions], Generic[MelOptions]):
    def basis(self) -> Floats:
        """(bins, values): the map from log energies to a frame."""
        return np.eye(self.options.bins, dtype=np.float32)

    def configure(self, corpus_rate: int) -> None:
        self.sample_rate = self.options.sample_rate or min(corpus_rate, HIGHEST_DEFAULT_RATE)
        self.spectrum = MelSpectrum(self.options, self.sample_rate)
        self.frame_rate = self.sample_rate / self.spectrum.shift
        self.matrix = self.basis()
        self.prior: Array = np.zeros((2, self.matrix.shape[1]))

    @property
    def size(self) -> int:
        return int(self.matrix.shape[1]) * (self.options.deltas + 1) * (2 * self.options.splice + 1)

    @property
    def lookahead(self) -> int | None:
        if self.options.level or self.options.normalize != "none":
            return None
        return self.options.deltas * DELTA_REACH + self.options.splice

    def extract(self, samples: Floats) -> Floats:
        logs, weights = log_energies(self.spectrum.energies(samples), self.options.level)
        return np.column_stack([logs @ self.matrix, weights])

    def fit(self, extracted: Iterable[Floats]) -> None:
        self.prior = moments(extracted, np.zeros_like(self.prior))

    def finish(self, extracted: Sequence[Floats]) -> Iterator[Floats]:
        options = self.options
        of_speaker = moments(extracted, self.prior) if options.normalize == "speaker" else None
        for recording in extracted:
            frames = recording[:, :-1]
            if options.normalize != "none":
                mean, square = (
                    moments([recording], self.prior) if of_speaker is None else of_speaker
                )
                deviation = np.sqrt(np.maximum(square - mean**2, 1e-6)) if options.variance else 1
                frames = ((frames - mean) / deviation).astype(np.float32)
            if options.deltas:
                reach = options.deltas * DELTA_REACH
                frames = splice(frames, reach) @ delta_matrix(
                    frames.shape[1], options.deltas, reach
                )
            yield splice(frames, options.splice) if options.splice else np.ascontiguousarray(frames)

    def state(self) -> State:
        return {"sample_rate": np.array(self.sample_rate), "prior": self.prior}

    def restore(self, state: State, version: int) -> None:
        self.configure(int(state["sample_rate"]))
        self.prior = state["prior"]


class Fbank(MelFrontend[FbankOptions]):
    pass


class Mfcc(MelFrontend[MfccOptions]):
    def basis(self) -> Floats:
        return cepstral_matrix(self.options.bins, self.options.cepstra)
