"""Some speakers' utterances as pieces of features, and the way from the pieces' words back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from senone.corpus.features import unreadable
from senone.errors import Problem, SenoneError
from senone.interfaces import Floats, Frontend, Hypothesis, Utterance, Word
from senone.kernels import in_threads
from senone.language.text import Normalizer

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
    seconds: float
    features: Floats


class Window:
    """`speakers` come as numbers of utterances, and are kept as numbers of pieces."""

    def __init__(
        self,
        utterances: Sequence[Utterance],
        speakers: Sequence[Sequence[int]],
        frontend: Frontend[Any],
        cut: Cutter,
    ) -> None:
        self.utterances, self.frontend, self.cut = utterances, frontend, cut
        self.failures: dict[int, Problem] = {}
        self.pieces: list[Piece] = []
        self.speakers: list[range] = []
        extracted = [*in_threads(self._extract, range(len(utterances)))]
        for speaker in speakers:
            own = [piece for number in speaker for piece in extracted[number]]
            finished = frontend.finish([piece.features for piece in own])
            self.speakers.append(range(len(self.pieces), len(self.pieces) + len(own)))
            self.pieces += [replace(p, features=f) for p, f in zip(own, finished, strict=True)]
        self.features = [piece.features for piece in self.pieces]

    def results(
        self, find_words: Callable[[int], list[Word]], normalizer: Normalizer
    ) -> list[Hypothesis | Failure]:
        """One for each utterance, given a way to find the words of each piece."""
        words: list[list[Word]] = [[] for _ in self.utterances]
        seconds = [0.0] * len(self.utterances)
        found = in_threads(find_words, range(len(self.pieces)))
        for piece, own in zip(self.pieces, found, strict=True):
            words[piece.utterance] += own
            seconds[piece.utterance] += piece.seconds
        return [
            Failure(u.id, self.failures[n])
            if n in self.failures
            else Hypothesis(
                u.id, normalizer.join(w.word for w in words[n]), (*words[n],), seconds[n]
            )
            for n, u in enumerate(self.utterances)
        ]

    def _extract(self, number: int) -> list[Piece]:
        utterance, pieces = self.utterances[number], []
        try:
            for start, samples in self.cut(utterance):
                is_flat = not len(samples) or not np.ptp(samples)  # Digital silence has no words.
                features = self.frontend.extract(samples[:0] if is_flat else samples)
                seconds = len(samples) / self.frontend.sample_rate
                pieces.append(Piece(number, utterance.audio.start + start, seconds, features))
        except SenoneError as error:
            self.failures[number] = unreadable(utterance, error)
            return []
        return pieces
