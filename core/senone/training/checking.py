"""Finding what is wrong with a spec and its data, before any time is spent on training."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from senone.corpus.audio import probe, read_blocks
from senone.corpus.features import LONGEST_SECONDS, unreadable
from senone.errors import Problem, SenoneError, counted
from senone.interfaces import Utterance
from senone.kernels import in_threads
from senone.language.knowledge import Language
from senone.spec import load_spec

from .preparation import prepare

ANY_RATE = 8000
FASTEST_PHONE_SECONDS = 0.03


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


def check_spec(path: Path, settings: Sequence[str], allow_commands: bool) -> Report:
    report = Report()
    try:
        spec = load_spec(path, settings, report.errors)
        prepared = prepare(spec, allow_commands)
    except SenoneError as error:
        report.errors = [*dict.fromkeys(report.errors + error.problems)]
        return report
    report.notes, splits = prepared.notes, prepared.splits
    parts = {"train": splits.train, "dev": splits.dev, "test": splits.test}
    for name, utterances in parts.items():
        if utterances:
            report.parts[name] = _check_part(name, utterances, prepared.language, report)
    for name in ("test",) if splits.dev_held_out else ("dev", "test"):
        report.notes += _overlaps(name, parts[name], splits.train)
    texts = (utterance.text or "" for part in parts.values() for utterance in part)
    report.removed = dict(prepared.language.normalizer.removed(texts).most_common())
    if report.removed:
        marks = ", ".join(f"{mark} ({count:,})" for mark, count in report.removed.items())
        advice = "If any is a letter, list it under language.text.keep."
        report.notes.append(Problem(f"Normalising removes: {marks}. {advice}"))
    return report


def _check_part(
    name: str, utterances: list[Utterance], language: Language, report: Report
) -> PartSummary:
    seconds, words, lacking, crowded = 0.0, 0, 0, []
    vocabulary, known = language.vocabulary, language.lm.indices
    for utterance, length in zip(utterances, in_threads(_seconds, utterances), strict=True):
        tokens = language.normalizer.words(utterance.text or "")
        words, lacking = words + len(tokens), lacking + sum(t not in known for t in tokens)
        if isinstance(length, Problem):
            report.errors.append(length)
            continue
        seconds += length
        if length > LONGEST_SECONDS and name != "test":
            message = f"This lasts over {LONGEST_SECONDS // 60} minutes. Give it in segments."
            report.errors.append(Problem(message, utterance.place))
        if (
            vocabulary.fewest_phones[vocabulary.encode(tokens)].sum() * FASTEST_PHONE_SECONDS
            > length
        ):
            crowded.append(utterance)
    if crowded:
        message = (
            f"The audio is too short for its transcript in {counted(len(crowded), 'utterance')}"
        )
        report.notes.append(
            Problem(f'{message} of {name}, such as "{crowded[0].id}".', crowded[0].place)
        )
    speakers = len({utterance.speaker for utterance in utterances} - {None})
    return PartSummary(len(utterances), speakers, round(seconds, 2), words, lacking)


def _seconds(utterance: Utterance) -> float | Problem:
    """From the header where it says; an empty stretch is read, to learn why it is empty."""
    try:
        audio = utterance.audio
        return probe(audio).duration or sum(map(len, read_blocks(audio, ANY_RATE))) / ANY_RATE
    except SenoneError as error:
        return unreadable(utterance, error)


def _overlaps(name: str, part: list[Utterance], train: list[Utterance]) -> list[Problem]:
    notes = []
    speakers = {utterance.speaker for utterance in train} - {None}
    if shared := [utterance for utterance in part if utterance.speaker in speakers]:
        count = counted(len({utterance.speaker for utterance in shared}), "speaker")
        message = f'Also in training: {count} of {name}, such as "{shared[0].speaker}".'
        notes.append(Problem(message, shared[0].place))
    recordings = {(utterance.audio.path, utterance.audio.command) for utterance in train}
    if shared := [u for u in part if (u.audio.path, u.audio.command) in recordings]:
        count = counted(len({(u.audio.path, u.audio.command) for u in shared}), "recording")
        message = f"Also in training: {count} of {name}, such as {shared[0].audio.path.name}."
        notes.append(Problem(message, shared[0].place))
    return notes
