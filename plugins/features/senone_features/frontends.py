"""The two frontends, which differ in one matrix."""

from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np

from senone.context import DELTA_REACH, delta_matrix, splice
from senone.interfaces import Array, Floats, Frontend, State

from . import FbankOptions, MfccOptions, bandwidth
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
        self.products: Array | None = None

    @property
    def size(self) -> int:
        return int(self.matrix.shape[1]) * (self.options.deltas + 1) * (2 * self.options.splice + 1)

    @property
    def lookahead(self) -> int | None:
        if self.options.level or self.options.normalize != "none":
            return None
        return self.options.deltas * DELTA_REACH + self.options.splice

    def extract(self, samples: Floats) -> Floats:
        """The log energies, and last the frame's weight in the mean."""
        return np.column_stack(log_energies(self.spectrum.energies(samples), self.options.level))

    def fit(self, extracted: Sequence[Floats]) -> None:
        self.products = bandwidth.products(
            (frames[:, :-1] for frames in extracted), self.options.bins
        )
        self.prior = moments(map(self._values, extracted), np.zeros_like(self.prior))

    def finish(self, extracted: Sequence[Floats]) -> Iterator[Floats]:
        options, pooled = self.options, None
        if options.normalize == "speaker" and len(extracted) > 1:
            pooled = moments(map(self._values, extracted), self.prior)
        for frames, weights in map(self._values, extracted):
            if options.normalize != "none":
                mean, square = (
                    moments([(frames, weights)], self.prior) if pooled is None else pooled
                )
                deviation = np.sqrt(np.maximum(square - mean**2, 1e-6)) if options.variance else 1
                frames = ((frames - mean) / deviation).astype(np.float32)
            if options.deltas:
                reach = options.deltas * DELTA_REACH
                differences = delta_matrix(frames.shape[1], options.deltas, reach)
                frames = splice(frames, reach) @ differences
            yield splice(frames, options.splice) if options.splice else frames

    def _values(self, extracted: Floats) -> tuple[Floats, Floats]:
        logs = extracted[:, :-1]
        if self.options.level and self.products is not None:
            logs = bandwidth.extend(logs, self.products)
        return logs @ self.matrix, extracted[:, -1]

    def state(self) -> State:
        learnt = {} if self.products is None else {"products": self.products}
        return {"sample_rate": np.array(self.sample_rate), "prior": self.prior, **learnt}

    def restore(self, state: State, version: int) -> None:
        self.configure(int(state["sample_rate"]))
        self.prior, self.products = state["prior"], state.get("products")


class Fbank(MelFrontend[FbankOptions]):
    pass


class Mfcc(MelFrontend[MfccOptions]):
    def basis(self) -> Floats:
        return cepstral_matrix(self.options.bins, self.options.cepstra)
