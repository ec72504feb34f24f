"""A corpus's features, cached on disk, so that it need not fit in memory."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

from senone.errors import Problem, SenoneError
from senone.events import Step
from senone.files import replacing
from senone.interfaces import Floats, Frontend, State, Team, Utterance
from senone.kernels import in_threads
from senone.storage import load_arrays, nested, pack_strings, part_of, save_arrays, unpack_strings

from .audio import read_blocks
from .perturbation import Perturbation
from .rows import Rows, write_rows
from .speakers import by_speaker, in_canonical_order
from .utterances import LONGEST_SECONDS, joined, unreadable

T = TypeVar("T")
UTTERANCES_AT_ONCE = 16
Failures = list[tuple[int, str]]
"""The number of each utterance that could not be read, and why."""


@dataclass(frozen=True)
class FeatureSet:
    utterances: list[Utterance]
    """Those that could be read, a speaker after another."""
    features: Rows
    unreadable: list[Problem]


def cached_features(
    utterances: Sequence[Utterance],
    perturbation: Perturbation,
    frontend: Frontend[Any],
    fit: bool,
    path: Path,
    step: Step,
    team: Team,
) -> FeatureSet:
    """With `fit`, the frontend learns from these utterances, or takes back what it learnt."""
    copies = in_canonical_order(perturbation.copies(utterances))

    def store(file: IO[bytes], results: Iterable[State]) -> tuple[State, Failures]:
        failures: Failures = []
        with tempfile.TemporaryFile(dir=path.parent) as first_step:
            extracted = Rows.open(first_step, *write_rows(first_step, _sift(results, failures)))
            if fit:
                frontend.fit(extracted)
            speakers = by_speaker(_without(copies, failures))
            finished = (one for own in speakers for one in frontend.finish(extracted.take(own)))
            lengths, _ = write_rows(file, finished)
        return {"lengths": lengths} | nested(frontend=frontend.state() if fit else {}), failures

    extracting = team.shared(partial(_extract_all, perturbation, frontend), copies)
    results = step.track(extracting, len(copies))
    rows, index, failures = _cached(path, frontend.size, results, store, team)
    if fit:
        frontend.restore(part_of(index, "frontend"), frontend.state_version)
    step.progress(1)
    problems = (Problem(message, copies[number].place) for number, message in failures)
    return FeatureSet(_without(copies, failures), rows, [*dict.fromkeys(problems)])


def derived_features(
    source: FeatureSet, derived: Iterable[Floats], size: int, path: Path, team: Team
) -> FeatureSet:
    """The same utterances, with these features. They are not drawn on if they are cached."""

    def store(file: IO[bytes], matrices: Iterable[Floats]) -> tuple[State, Failures]:
        return {"lengths": write_rows(file, matrices)[0]}, []

    return replace(source, features=_cached(path, size, derived, store, team)[0])


def _cached(
    path: Path,
    size: int,
    results: Iterable[T],
    store: Callable[[IO[bytes], Iterable[T]], tuple[State, Failures]],
    team: Team,
) -> tuple[Rows, State, Failures]:
    """All workers draw on the results, as each has a part in them. The leader stores them."""
    index_path = path.with_suffix(".safetensors")
    found = None
    if team.leads:  # Over NFS, the others would go on remembering that it was not there.
        with suppress(SenoneError, OSError):
            index, failures = load_arrays(index_path)
            if path.stat().st_size == 4 * size * index["lengths"].sum():
                found = index, failures
    if not team.agreed(bool(found))[0]:
        if team.leads:
            with replacing(path) as scratch, scratch.open("wb") as file:
                found = store(file, results)
            if len(found[0]["lengths"]):  # Else the cause may lie outside the corpus.
                save_arrays(index_path, *found)
        else:
            deque(results, maxlen=0)
        team.agreed()
    index, failures = found or load_arrays(index_path)
    return Rows.open(path.open("rb"), index["lengths"], size), index, failures


def _extract_all(
    perturbation: Perturbation, frontend: Frontend[Any], utterances: Sequence[Utterance]
) -> Iterator[State]:
    def extract(utterance: Utterance) -> State:
        rate = frontend.sample_rate
        try:
            samples = joined(read_blocks(utterance.audio, rate), rate, LONGEST_SECONDS)
        except SenoneError as error:
            return {"fault": pack_strings([unreadable(utterance, error).message])}
        return {"frames": frontend.extract(perturbation.apply(utterance, samples, rate))}

    return in_threads(extract, utterances, together=UTTERANCES_AT_ONCE)


def _sift(results: Iterable[State], failures: Failures) -> Iterator[Floats]:
    for number, result in enumerate(results):
        if "fault" in result:
            failures.append((number, unpack_strings(result["fault"])[0]))
        else:
            yield result["frames"]


def _without(utterances: list[Utterance], failures: Failures) -> list[Utterance]:
    failed = dict(failures)
    return [utterance for number, utterance in enumerate(utterances) if number not in failed]
