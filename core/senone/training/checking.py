"""Finding what is wrong with a spec and its data, before any time is spent on training."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from senone.corpus.audio import probe, read_blocks
from senone.corpus.features import LONGEST_SECONDS, too_long, unreadable, usual_rate
from senone.corpus.speakers import named_speakers, recording_key
from senone.corpus.splits import read_splits
from senone.errors import Problem, SenoneError, counted
from senone.interfaces import Place, Task, Utterance
from senone.kernels import in_threads
from senone.language.knowledge import Language
from senone.spec import Stage, load_spec

from .overlong import find_overlong
from .preparation import prepare

ANY_RATE = 8000
Durations = dict[Utterance, float]


@dataclass(frozen=True)
class PartSummary:
    utterances: int
    speakers: int
    seconds: float
    words: int
    unrecognizable_words: int


@dataclass
class Report:
    errors: list[Problem] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)
    parts: dict[str, PartSummary] = field(default_factory=dict)
    removed: dict[str, int] = field(default_factory=dict)
    """How often normalising drops each character."""

    @contextmanager
    def catching(self, place: Place | None = None) -> Iterator[None]:
        """Record an error, at `place` if it has none, and go on after the block."""
        try:
            yield
        except SenoneError as error:
            self.errors = [*dict.fromkeys(self.errors + error.at(place))]


def check_spec(path: Path, settings: Sequence[str], allow_commands: bool) -> Report:
    report = Report()
    with report.catching():
        spec = load_spec(path, settings, report.errors)
        splits = read_splits(spec, allow_commands, report.errors)
        parts = {"train": splits.train, "dev": splits.dev, "test": splits.test}
        durations = {name: _durations(part, name != "test", report) for name, part in parts.items()}
        for name in ("test",) if splits.dev_held_out else ("dev", "test"):
            report.notes += _overlaps(name, parts[name], splits.train)
        prepared = prepare(spec, splits, [])
        report.notes[:0], language = prepared.notes, prepared.language
        report.parts = {n: _summary(p, durations[n], language) for n, p in parts.items() if p}
        _list_removed(
            [utterance for part in parts.values() for utterance in part], language, report
        )
        for index, stage in enumerate(spec.stages):
            with report.catching(spec.place("stages", index, "frontend")):
                _try_stage(stage, durations["train"], language, report)
    return report


def _durations(utterances: list[Utterance], taken_whole: bool, report: Report) -> Durations:
    def measure(utterance: Utterance) -> float | Problem:
        """From the header where it says; an empty stretch is read, to learn why it is empty."""
        try:
            audio = utterance.audio
            seconds = (
                probe(audio).duration or sum(map(len, read_blocks(audio, ANY_RATE))) / ANY_RATE
            )
            if taken_whole and seconds > LONGEST_SECONDS:
                raise too_long(LONGEST_SECONDS)
            return seconds
        except SenoneError as error:
            return unreadable(utterance, error)

    results = dict(zip(utterances, in_threads(measure, utterances, together=32), strict=True))
    report.errors += [result for result in results.values() if isinstance(result, Problem)]
    return {u: result for u, result in results.items() if not isinstance(result, Problem)}


def _summary(utterances: list[Utterance], durations: Durations, language: Language) -> PartSummary:
    words = [word for u in utterances for word in language.normalizer.words(u.text or "")]
    lacking = sum(word not in language.lm.indices for word in words)
    speakers = len(named_speakers(utterances))
    return PartSummary(
        len(utterances), speakers, round(sum(durations.values()), 2), len(words), lacking
    )


def _list_removed(utterances: list[Utterance], language: Language, report: Report) -> None:
    report.removed = dict(
        language.normalizer.removed(u.text or "" for u in utterances).most_common()
    )
    if report.removed:
        marks = ", ".join(f"{mark} ({count:,})" for mark, count in report.removed.items())
        advice = "If any is a letter, list it under language.text.keep."
        report.notes.append(Problem(f"Normalising removes: {marks}. {advice}"))


def _try_stage(stage: Stage, durations: Durations, language: Language, report: Report) -> None:
    """Set the stage up as training would, on the lengths of the audio alone."""
    made = {kind: choice.create() for kind, choice in stage.components.items()}
    if not (durations and "frontend" in made and "model" in made):
        return
    frontend, model, vocabulary = made["frontend"], made["model"], language.vocabulary
    frontend.configure(usual_rate([utterance.audio for utterance in durations]))
    frames = (np.array([*durations.values()]) * frontend.frame_rate).astype(int)
    total = max(int(frames.sum()), 1)
    model.plan(Task(vocabulary.phones, frontend.size, frontend.frame_rate, total, [total], False))
    words = [vocabulary.encode(language.normalizer.tokens(u.text or "")) for u in durations]
    _, notes = find_overlong([*durations], words, frames, vocabulary, model.head.units)
    report.notes += [note for note in notes if note not in report.notes]


def _overlaps(name: str, part: list[Utterance], train: list[Utterance]) -> list[Problem]:
    notes = []
    for noun, key in (("speaker", lambda u: u.speaker), ("recording", recording_key)):
        trained = {key(utterance) for utterance in train} - {None}
        if shared := [utterance for utterance in part if key(utterance) in trained]:
            count = counted(len({key(utterance) for utterance in shared}), noun)
            message = f'Also in training: {count} of {name}, such as that of "{shared[0].id}".'
            notes.append(Problem(message, shared[0].place))
    return notes
