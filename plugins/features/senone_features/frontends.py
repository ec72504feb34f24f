"""The two frontends, which differ in one matrix."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from senone.context import DELTA_REACH, delta_matrix, splice
from senone.interfaces import Array, Floats, FrameStream, Frontend, State, Unstreamable
from senone.kernels import in_threads
from senone.windowing import Windowed, chained, framewise

from . import FbankOptions, MfccOptions, bandwidth
from .mel import MelSpectrum, cepstral_matrix
from .normalization import log_energies, moments
from .running import RunningLevel, RunningMoments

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
        options = self.options
        if options.normalize != "running" and (options.level or options.normalize != "none"):
            return None
        return options.deltas * DELTA_REACH + options.splice

    def extract(self, samples: Floats) -> Floats:
        return self._levelled(self.spectrum.energies(samples))

    def extract_all(self, recordings: Sequence[Floats], device: str) -> Sequence[Floats]:
        from .accelerated import all_energies

        return [*in_threads(self._levelled, all_energies(self.spectrum, recordings, device))]

    def fit(self, extracted: Sequence[Floats]) -> None:
        self.products = bandwidth.products(
            (frames[:, :-1] for frames in extracted), self.options.bins
        )
        self.prior = moments(map(self._values, extracted), np.zeros_like(self.prior))

    def finish(self, extracted: Sequence[Floats]) -> Iterator[Floats]:
        pooled = None
        if self.options.normalize == "speaker" and len(extracted) > 1:
            pooled = moments(map(self._values, extracted), self.prior)
        for own in extracted:
            yield self._in_context(self._normalizer(pooled)(own))

    def stream(self) -> FrameStream:
        if (reach := self.lookahead) is None:
            raise Unstreamable(
                "Its frontend takes the level and the mean from the whole recording. Train it with"
                " normalize: running."
            )
        level, normalize, held = self._leveller(), self._normalizer(), np.zeros(0, np.float32)

        def extract(samples: Floats) -> Floats:
            nonlocal held
            energies = self.spectrum.energies(held := np.concatenate([held, samples]))
            held = held[len(energies) * self.spectrum.shift :]
            return normalize(np.column_stack(level(energies)))

        return chained([framewise(extract), Windowed(self._in_context, reach, reach)])

    def _levelled(self, energies: Floats) -> Floats:
        """The log energies, and last the frame's weight in the mean."""
        return np.column_stack(self._leveller()(energies))

    def _leveller(self) -> Callable[[Floats], tuple[Floats, Floats]]:
        if self.options.level and self.options.normalize == "running":
            return RunningLevel(self.frame_rate)
        return partial(log_energies, level=self.options.level)

    def _normalizer(self, pooled: Array | None = None) -> Callable[[Floats], Floats]:
        options, running = self.options, RunningMoments(self.prior)

        def normalize(extracted: Floats) -> Floats:
            frames, weights = self._values(extracted)
            if options.normalize == "none":
                return frames
            if options.normalize == "running":
                mean, square = running(frames, weights)
            else:
                mean, square = (
                    moments([(frames, weights)], self.prior) if pooled is None else pooled
                )
            deviation = np.sqrt(np.maximum(square - mean**2, 1e-6)) if options.variance else 1
            return np.asarray((frames - mean) / deviation, np.float32)

        return normalize

    def _in_context(self, frames: Floats) -> Floats:
        if order := self.options.deltas:
            reach = order * DELTA_REACH
            frames = splice(frames, reach) @ delta_matrix(frames.shape[1], order, reach)
        return splice(frames, self.options.splice) if self.options.splice else frames

    def _values(self, extracted: Floats) -> tuple[Floats, Floats]:
        logs = extracted[:, :-1]
        if self.options.level and self.products is not None and self.lookahead is None:
            logs = bandwidth.extend(logs, self.products)
        return logs @ self.matrix, extracted[:, -1]

    def state(self) -> State:
        learnt = {} if self.products is None else {"products": self.products}
        fixed = {"sample_rate": np.array(self.sample_rate), "shape": self._shape}
        return {**fixed, "prior": self.prior, **learnt}

    def restore(self, state: State, version: int) -> None:
        self.configure(int(state["sample_rate"]))
        # Earlier runs stored no shape.
        if (
            state["prior"].shape != self.prior.shape
            or (state.get("shape", self._shape) != self._shape).any()
        ):
            raise ValueError("the frontend's options are not those that it was trained with")
        self.prior, self.products = state["prior"], state.get("products")

    @property
    def _shape(self) -> Array:
        return np.array(
            [self.size, self.options.bins, self.spectrum.shift, len(self.spectrum.window)]
        )


class Fbank(MelFrontend[FbankOptions]):
    pass


class Mfcc(MelFrontend[MfccOptions]):
    def basis(self) -> Floats:
        return cepstral_matrix(self.options.bins, self.options.cepstra)
