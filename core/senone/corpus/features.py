"""A corpus's features, cached on disk and mapped, so that it need not fit in memory."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, overload

import numpy as np

from senone.errors import Problem, SenoneError
from senone.events import Step
from senone.files import replacing
from senone.interfaces import Array, Audio, Floats, Frontend, Utterance
from senone.kernels import in_threads
from senone.storage import load_arrays, nested, part_of, save_arrays

from .audio import probe, read_blocks
from .speakers import by_speaker, in_canonical_order

LONGEST_SECONDS = 600
UTTERANCES_AT_ONCE = 16
RATE_SAMPLE = 50


class Rows(Sequence[Floats]):
    """The matrices that lie between pairs of bounds in one mapped array."""

    def __init__(self, frames: Floats, starts: Array, lengths: Array) -> None:
        self.frames, self.starts, self.lengths = frames, starts, lengths

    def __len__(self) -> int:
        return len(self.starts)

    @overload
    def __getitem__(self, index: int) -> Floats: ...
    @overload
    def __getitem__(self, index: slice) -> "Rows": ...
    def __getitem__(self, index: int | slice) -> "Floats | Rows":
        if isinstance(index, slice):
            return Rows(self.frames, self.starts[index], self.lengths[index])
        start = self.starts[index]
        return self.frames[start : start + self.lengths[index]].copy()

    def joined(self, indices: Sequence[int]) -> Floats:
        spans = zip(self.starts[indices].tolist(), self.lengths[indices].tolist(), strict=True)
        return np.concatenate([self.frames[start : start + length] for start, length in spans])

    def take(self, indices: Sequence[int]) -> "Rows":
        return Rows(self.frames, self.starts[indices], self.lengths[indices])


@dataclass(frozen=True)
class FeatureSet:
    utterances: list[Utterance]
    """Those that could be read, a speaker after another."""
    features: Rows
    unreadable: list[Problem]


def unreadable(utterance: Utterance, error: SenoneError) -> Problem:
    """Names the manifest's line as well as the recording."""
    problem = error.problems[0]
    if problem.place is None or problem.place.file == utterance.place.file:
        return Problem(problem.message, utterance.place)
    return Problem(f"{problem.place}: {problem.message}", utterance.place)


def usual_rate(recordings: Sequence[Audio]) -> int:
    """The commonest sample rate in a sample of the recordings."""
    rates: Counter[int] = Counter()
    for audio in recordings[:: max(len(recordings) // RATE_SAMPLE, 1)]:
        with suppress(SenoneError):  # It is named when its features are made.
            rates[probe(audio).sample_rate] += 1
    return max(sorted(rates), key=rates.__getitem__, default=16000)


def too_long(longest_seconds: int) -> SenoneError:
    return SenoneError(
        f"A transcribed utterance may last {longest_seconds // 60} minutes here."
        " Give this one in segments, with start and end times."
    )


def joined(blocks: Iterable[Floats], rate: int, longest_seconds: int) -> Floats:
    """An utterance that has to be taken whole, because its transcript has no times."""
    held, room = [np.zeros(0, np.float32)], longest_seconds * rate
    for block in blocks:
        held.append(block)
        if (room := room - len(block)) < 0:
            raise too_long(longest_seconds)
    return np.concatenate(held)


def cached_features(
    utterances: Sequence[Utterance], frontend: Frontend[Any], fit: bool, path: Path, step: Step
) -> FeatureSet:
    """With `fit`, the frontend learns from these utterances, or takes back what it learnt."""
    utterances, index_path = in_canonical_order(utterances), path.with_suffix(".safetensors")
    try:
        index, failures = load_arrays(index_path)
        if path.stat().st_size != 4 * frontend.size * index["lengths"].sum():
            raise SenoneError("The cache is incomplete.")
    except (SenoneError, OSError):
        index, failures = _compute(utterances, frontend, fit, path, step)
        if len(failures) < len(utterances):  # Else the cause may lie outside the corpus.
            save_arrays(index_path, index, failures)
    if fit:
        frontend.restore(part_of(index, "frontend"), frontend.state_version)
    step.progress(1)
    failed = dict(failures)
    return FeatureSet(
        [utterance for number, utterance in enumerate(utterances) if number not in failed],
        _mapped(path, index["lengths"], frontend.size),
        [Problem(message, utterances[number].place) for number, message in failed.items()],
    )


def _compute(
    utterances: list[Utterance], frontend: Frontend[Any], fit: bool, path: Path, step: Step
) -> tuple[dict[str, Array], list[tuple[int, str]]]:
    failures, readable, lengths, width = [], [], [], 1
    with replacing(path) as scratch, tempfile.TemporaryFile(dir=path.parent) as first_step:
        results = step.track(_extract_all(utterances, frontend), len(utterances))
        for number, result in enumerate(results):
            if isinstance(result, Problem):
                failures.append((number, result.message))
                continue
            first_step.write(np.ascontiguousarray(result, np.float32).data)
            readable.append(utterances[number])
            lengths.append(len(result))
            width = result.shape[1]
        first_step.flush()
        extracted = _mapped(first_step, np.array(lengths, np.int32), width)
        if fit:
            frontend.fit(extracted)
        lengths = []
        with scratch.open("wb") as file:
            for speaker in by_speaker(readable):
                for features in frontend.finish(extracted.take(speaker)):
                    file.write(np.ascontiguousarray(features, np.float32).data)
                    lengths.append(len(features))
    return {"lengths": np.array(lengths, np.int32)} | nested(frontend=frontend.state()), failures


def _extract_all(
    utterances: list[Utterance], frontend: Frontend[Any]
) -> Iterator[Floats | Problem]:
    def extract(utterance: Utterance) -> Floats | Problem:
        rate = frontend.sample_rate
        try:
            return frontend.extract(
                joined(read_blocks(utterance.audio, rate), rate, LONGEST_SECONDS)
            )
        except SenoneError as error:
            return unreadable(utterance, error)

    return in_threads(extract, utterances, together=UTTERANCES_AT_ONCE)


def _mapped(file: Path | IO[bytes], lengths: Array, width: int) -> Rows:
    shape = (int(lengths.sum()), width)
    frames = np.memmap(file, np.float32, "r", shape=shape) if shape[0] else np.zeros(shape, "f4")
    return Rows(np.asarray(frames), np.cumsum(lengths, dtype=np.int64) - lengths, lengths)
