"""Transcribed speech whose scores are computed once, and then searched as often as needed."""

import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any, Self

import numpy as np

from senone.corpus.rows import Rows, write_rows
from senone.events import SILENT, Step
from senone.interfaces import Array, BatchDecoder, Floats
from senone.kernels import in_threads
from senone.language.text import Normalizer
from senone.recognition.heard import WORDS_ALONE, Heard, Wanted
from senone.recognition.scoring import Scoring
from senone.recognition.searching import Searcher
from senone.scoring import Counts, count_errors

MOST_BYTES, SCORED_TOGETHER = 10e9, 16


@dataclass(frozen=True)
class ScoredSet:
    scores: Rows
    """Of each piece of speech, in a temporary file."""
    pieces: Sequence[Sequence[int]]
    """The numbers of each utterance's."""
    references: Sequence[Sequence[str]]

    @classmethod
    def of(
        cls,
        scores: Iterable[Floats],
        pieces: Sequence[Sequence[int]],
        references: Sequence[Sequence[str]],
        folder: Path,
    ) -> Self:
        """The file can take gigabytes, and the system's temporary folder may be memory."""
        folder.mkdir(parents=True, exist_ok=True)
        file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        lengths, width = write_rows(file, scores)
        return cls(Rows.open(file, lengths, width), pieces, references)

    def errors(self, searcher: Searcher, step: Step = SILENT) -> tuple[Counts, float]:
        """And the seconds that one thread would spend in the search."""
        heard, seconds = self.heard(searcher, WORDS_ALONE, step)
        return self.counted(heard, searcher.normalizer), seconds

    def heard(
        self, searcher: Searcher, wanted: Wanted, step: Step
    ) -> tuple[list[list[Heard]], float]:
        started = time.process_time()
        found = [*step.track(searcher.hear_each(Scoring.of(self.scores), wanted), len(self.scores))]
        seconds = time.process_time() - started
        return [[found[number] for number in own] for own in self.pieces], seconds

    def counted(self, heard: Sequence[Sequence[Heard]], normalizer: Normalizer) -> Counts:
        texts = (normalizer.join(w.word for piece in own for w in piece.words) for own in heard)
        return sum(map(count_errors, self.references, map(normalizer.words, texts)), Counts())


def affordable(searcher: Searcher, seconds: float) -> float:
    """So many, or fewer if their scores would fill too much of the disk."""
    units = searcher.head.units
    return min(seconds, MOST_BYTES / (4 * units.outputs * units.frame_rate))


def scores_of(
    searcher: Searcher, features: Sequence[Floats], adaptations: Sequence[Array | None]
) -> Iterable[Floats]:
    def score(number: int) -> Floats:
        chunks = [*searcher.scores(features[number], adaptations[number])]
        return np.concatenate(chunks or [np.zeros((0, searcher.head.units.outputs), np.float32)])

    if isinstance(searcher.decoder, BatchDecoder):
        return _from_device(searcher.scoring(features, adaptations), searcher.decoder)
    return in_threads(score, range(len(features)), ahead=2)


def _from_device(scoring: Scoring, decoder: BatchDecoder[Any]) -> Iterator[Floats]:
    for first in range(0, scoring.count, SCORED_TOGETHER):
        with decoder.turn:
            own = scoring.many(range(scoring.count)[first:][:SCORED_TOGETHER], decoder.device)
        yield from (decoder.joined([scores]).cpu().numpy() for scores in own)


def fair_sample(speakers: Sequence[Sequence[int]], lengths: Array, most: float) -> list[int]:
    """Utterances of about so much length in all, taken from each speaker in turn."""
    turns = [n for turn in zip_longest(*speakers) for n in turn if n is not None]
    return sorted(turns[: np.searchsorted(np.cumsum(lengths[turns]), most) + 1])
