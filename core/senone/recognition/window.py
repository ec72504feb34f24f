"""Some speakers' utterances as pieces of features, a bounded stretch of each at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from senone.corpus.utterances import unreadable
from senone.errors import Problem, SenoneError
from senone.interfaces import Floats, Frontend, Utterance
from senone.kernels import core_count, in_threads

SPAN_SECONDS = 300
"""A recording is normalised and adapted to about so much speech at a time."""
Cutter = Callable[[Utterance], Iterable[tuple[float, Floats]]]
"""Gives an utterance's samples in pieces, each with its start in seconds."""


@dataclass(frozen=True)
class Failure:
    """A recording that could not be done. The others are not affected."""

    id: str
    problem: Problem


@dataclass(frozen=True)
class Piece:
    utterance: int
    start: float
    """Within the file."""
    seconds: float
    features: Floats


@dataclass(frozen=True)
class Window:
    pieces: list[Piece]
    speakers: list[range]
    """The numbers of each one's pieces."""

    @property
    def features(self) -> list[Floats]:
        return [piece.features for piece in self.pieces]


class Windows:
    """Iterate over it once. `speakers` are numbers of utterances."""

    def __init__(
        self,
        utterances: Sequence[Utterance],
        speakers: Sequence[Sequence[int]],
        frontend: Frontend[Any],
        cut: Cutter,
        device: str | None = None,
    ) -> None:
        self.utterances, self.speakers = utterances, speakers
        self.frontend, self.cut, self.device = frontend, cut, device
        self.failures: dict[int, Problem] = {}
        self.seconds = [0.0] * len(utterances)
        self.spans = {number: self._spans(number) for number in range(len(utterances))}

    def __iter__(self) -> Iterator[Window]:
        while self.spans:
            numbers, pieces, speakers = [*self.spans], list[Piece](), []
            spans = in_threads(lambda number: next(self.spans[number]), numbers)
            extracted = dict(zip(numbers, spans, strict=True))
            if self.device:
                self._extract_together([*extracted.values()], self.device)
            for speaker in self.speakers:
                own = [piece for number in speaker for piece in extracted.pop(number, ())]
                finished = self.frontend.finish([piece.features for piece in own])
                speakers.append(range(len(pieces), len(pieces) + len(own)))
                pieces += [replace(p, features=f) for p, f in zip(own, finished, strict=True)]
            yield Window(pieces, [speaker for speaker in speakers if speaker])

    def _extract_together(self, spans: list[list[Piece]], device: str) -> None:
        """In place. Until now the pieces hold their samples."""
        if samples := [piece.features for span in spans for piece in span]:
            found = self.frontend.extract_all(samples, device)
            features = iter(found or in_threads(self.frontend.extract, samples))
            for span in spans:
                span[:] = [replace(piece, features=next(features)) for piece in span]

    def _spans(self, number: int) -> Iterator[list[Piece]]:
        """The last is never much shorter than the others, or it could not be adapted to."""
        utterance, held = self.utterances[number], list[Piece]()

        def extract(timed: tuple[float, Floats]) -> Piece:
            start, samples = timed
            is_flat = not len(samples) or not np.ptp(samples)  # Digital silence has no words.
            heard = samples[:0] if is_flat else samples
            features = heard if self.device else self.frontend.extract(heard)
            seconds = len(samples) / self.frontend.sample_rate
            self.seconds[number] = max(self.seconds[number], start + seconds)
            return Piece(number, utterance.audio.start + start, seconds, features)

        threads = core_count() // len(self.utterances)
        try:
            timed = self.cut(utterance)
            for piece in (
                in_threads(extract, timed, threads, ahead=2) if threads > 1 else map(extract, timed)
            ):
                held.append(piece)
                totals = np.cumsum([one.seconds for one in held])
                if totals[-1] > 1.5 * SPAN_SECONDS and len(held) > 1:
                    count = min(int(np.searchsorted(totals, SPAN_SECONDS)) + 1, len(held) - 1)
                    span, held = held[:count], held[count:]
                    yield span
        except SenoneError as error:
            self.failures[number], held = unreadable(utterance, error), []
        del self.spans[number]
        yield held
