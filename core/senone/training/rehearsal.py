"""Setting every stage up as training would, on the lengths of the audio alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from senone.corpus.audio import duration, probe, usual_rate
from senone.corpus.utterances import LONGEST_SECONDS, too_long, unreadable
from senone.errors import Problem, SenoneError
from senone.interfaces import Audio, Utterance
from senone.kernels import in_threads
from senone.spec import Spec

from .assembly import Assembly
from .dataset import encoded
from .overlong import find_overlong
from .preparation import Preparation

Durations = Mapping[Utterance, float]
RECORDINGS_REMEMBERED = 10_000


def measure_durations(
    utterances: Sequence[Utterance], taken_whole: bool, problems: list[Problem]
) -> Durations:
    @lru_cache(RECORDINGS_REMEMBERED)
    def stated(path: Path, command: str | None) -> float:
        return probe(Audio(path, command=command)).duration or 0

    def length(audio: Audio) -> float:
        """A recording is opened once for all the segments that end within it."""
        if audio.end is not None and audio.end <= stated(audio.path, audio.command):
            return audio.end - audio.start
        return duration(audio)

    def measure(utterance: Utterance) -> float | Problem:
        try:
            seconds = length(utterance.audio)
            if taken_whole and seconds > LONGEST_SECONDS:
                raise too_long(LONGEST_SECONDS)
            return seconds
        except SenoneError as error:
            return unreadable(utterance, error)

    durations = {}
    for utterance, found in zip(
        utterances, in_threads(measure, utterances, together=32), strict=True
    ):
        if isinstance(found, Problem):
            problems.append(found)
        else:
            durations[utterance] = found
    return durations


def rehearse(
    spec: Spec, prepared: Preparation, durations: Durations, problems: list[Problem]
) -> list[Problem]:
    """Returns notes. A stage that builds on a faulty one is passed over."""
    earlier: dict[str, Assembly] = {}
    notes: list[Problem] = []
    corpus_rate = usual_rate([utterance.audio for utterance in durations])
    for stage in spec.stages:
        sources = (stage.align_with, stage.features_from, stage.init_from)
        if any(isinstance(source, str) and source not in earlier for source in sources):
            continue
        try:
            assembly = Assembly(stage, spec, prepared, earlier)
            if durations:
                notes += _try(assembly, durations, corpus_rate)
                earlier[stage.name] = assembly
        except SenoneError as error:
            found = error.at(stage.node.nearest(("frontend",)).place)
            prefix = f"{stage.name}: " * (len(spec.stages) > 1)
            problems += [replace(p, message=prefix + p.message.removeprefix(prefix)) for p in found]
    return [*dict.fromkeys(notes)]


def _try(assembly: Assembly, durations: Durations, corpus_rate: int) -> list[Problem]:
    utterances = [*durations]
    assembly.configure(corpus_rate)
    lengths = (np.array([*durations.values()]) * assembly.input_format[1]).astype(int)
    _, notes = assembly.plan(utterances, lengths, ())
    words = encoded(utterances, assembly.passes.language)
    return notes + find_overlong(utterances, words, lengths, assembly)[1]
