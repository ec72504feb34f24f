"""A corpus's features, cached on disk, so that it need not fit in memory."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from senone.errors import Problem, SenoneError
from senone.events import Step
from senone.files import replacing
from senone.interfaces import Audio, Floats, Frontend, State, Utterance
from senone.kernels import in_threads
from senone.storage import load_arrays, nested, part_of, save_arrays

from .audio import probe, read_blocks
from .perturbation import Perturbation
from .rows import Rows, write_rows
from .speakers import by_speaker, in_canonical_order

LONGEST_SECONDS = 600
UTTERANCES_AT_ONCE = 16
RATE_SAMPLE = 50
Failures = list[tuple[int, str]]
"""The number of each utterance that could not be read, and why."""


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
    utterances: Sequence[Utterance],
    perturbation: Perturbation,
    frontend: Frontend[Any],
    fit: bool,
    path: Path,
    step: Step,
) -> FeatureSet:
    """With `fit`, the frontend learns from these utterances, or takes back what it learnt."""
    copies = in_canonical_order(perturbation.copies(utterances))

    def compute(file: IO[bytes]) -> tuple[State, Failures]:
        failures: Failures = []
        results = step.track(_extract_all(copies, perturbation, frontend), len(copies))
        with tempfile.TemporaryFile(dir=path.parent) as first_step:
            extracted = Rows.open(first_step, *write_rows(first_step, _sift(results, failures)))
            if fit:
                frontend.fit(extracted)
            speakers = by_speaker(_without(copies, failures))
            finished = (one for own in speakers for one in frontend.finish(extracted.take(own)))
            lengths, _ = write_rows(file, finished)
        return {"lengths": lengths} | nested(frontend=frontend.state() if fit else {}), failures

    rows, index, failures = _cached(path, frontend.size, compute)
    if fit:
        frontend.restore(part_of(index, "frontend"), frontend.state_version)
    step.progress(1)
    problems = (Problem(message, copies[number].place) for number, message in failures)
    return FeatureSet(_without(copies, failures), rows, [*dict.fromkeys(problems)])


def derived_features(
    source: FeatureSet, derive: Callable[[], Iterable[Floats]], size: int, path: Path
) -> FeatureSet:
    """The same utterances, with what `derive` gives for each."""
    rows, *_ = _cached(path, size, lambda file: ({"lengths": write_rows(file, derive())[0]}, []))
    return replace(source, features=rows)


def _cached(
    path: Path, size: int, compute: Callable[[IO[bytes]], tuple[State, Failures]]
) -> tuple[Rows, State, Failures]:
    index_path = path.with_suffix(".safetensors")
    try:
        index, failures = load_arrays(index_path)
        if path.stat().st_size != 4 * size * index["lengths"].sum():
            raise SenoneError("The cache is incomplete.")
    except (SenoneError, OSError):
        with replacing(path) as scratch, scratch.open("wb") as file:
            index, failures = compute(file)
        if len(index["lengths"]):  # Else the cause may lie outside the corpus.
            save_arrays(index_path, index, failures)
    return Rows.open(path.open("rb"), index["lengths"], size), index, failures


def _extract_all(
    utterances: list[Utterance], perturbation: Perturbation, frontend: Frontend[Any]
) -> Iterator[Floats | Problem]:
    def extract(utterance: Utterance) -> Floats | Problem:
        rate = frontend.sample_rate
        try:
            samples = joined(read_blocks(utterance.audio, rate), rate, LONGEST_SECONDS)
        except SenoneError as error:
            return unreadable(utterance, error)
        return frontend.extract(perturbation.apply(utterance, samples, rate))

    return in_threads(extract, utterances, together=UTTERANCES_AT_ONCE)


def _sift(results: Iterable[Floats | Problem], failures: Failures) -> Iterator[Floats]:
    for number, result in enumerate(results):
        if isinstance(result, Problem):
            failures.append((number, result.message))
        else:
            yield result


def _without(utterances: list[Utterance], failures: Failures) -> list[Utterance]:
    failed = dict(failures)
    return [utterance for number, utterance in enumerate(utterances) if number not in failed]
