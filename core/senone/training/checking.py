"""Finding what is wrong with a spec and its data, before any time is spent on training."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from senone.corpus.speakers import grouped, named_speakers, recording_key
from senone.corpus.splits import read_splits
from senone.errors import Problem, SenoneError, counted
from senone.interfaces import Utterance
from senone.language.knowledge import Language
from senone.spec import load_spec

from .preparation import prepare
from .rehearsal import Durations, measure_durations, rehearse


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
    def catching(self) -> Iterator[None]:
        """Record an error, and go on after the block."""
        try:
            yield
        except SenoneError as error:
            self.errors += error.problems
        self.errors = [*dict.fromkeys(self.errors)]


def check_spec(path: Path, settings: Sequence[str], allow_commands: bool) -> Report:
    report = Report()
    with report.catching():
        spec = load_spec(path, settings, report.errors)
        splits = read_splits(spec, allow_commands, report.errors)
        parts = {"train": splits.train, "dev": splits.dev, "test": splits.test}
        durations = {
            name: measure_durations(part, name != "test", report.errors)
            for name, part in parts.items()
        }
        for name in ("test",) if splits.dev_held_out else ("dev", "test"):
            report.notes += _overlaps(name, parts[name], splits.train)
        everything = [utterance for part in parts.values() for utterance in part]
        report.notes += _namesakes(everything)
        prepared = prepare(spec, splits, [])
        report.notes[:0], language = prepared.notes, prepared.language
        report.parts = {n: _summary(p, durations[n], language) for n, p in parts.items() if p}
        _list_removed(everything, language, report)
        report.notes += rehearse(spec, prepared, durations["train"], report.errors)
    return report


def _summary(utterances: list[Utterance], durations: Durations, language: Language) -> PartSummary:
    words = Counter(
        chain.from_iterable(language.normalizer.words(u.text or "") for u in utterances)
    )
    lacking = sum(count for word, count in words.items() if word not in language.lm.indices)
    speakers = len(named_speakers(utterances))
    return PartSummary(
        len(utterances), speakers, round(sum(durations.values()), 2), words.total(), lacking
    )


def _list_removed(utterances: list[Utterance], language: Language, report: Report) -> None:
    report.removed = dict(
        language.normalizer.removed(u.text or "" for u in utterances).most_common()
    )
    if report.removed:
        marks = ", ".join(f"{mark} ({count:,})" for mark, count in report.removed.items())
        advice = "If any is a letter, list it under language.text.keep."
        report.notes.append(Problem(f"Normalising removes: {marks}. {advice}"))


def _namesakes(utterances: list[Utterance]) -> list[Problem]:
    """Typed names drift, and one voice could then be both trained on and held out."""
    names = sorted(named_speakers(utterances))
    for first, *others in grouped(names, lambda name: name.casefold().strip(".,")):
        if others:
            place = next(u.place for u in utterances if u.speaker == others[0])
            message = f'"{first}" and "{others[0]}" count as two speakers.'
            return [Problem(f"{message} If they are one, write the name in one way.", place)]
    return []


def _overlaps(name: str, part: list[Utterance], train: list[Utterance]) -> list[Problem]:
    notes = []
    for noun, key in (("speaker", lambda u: u.speaker), ("recording", recording_key)):
        trained = {key(utterance) for utterance in train} - {None}
        if shared := [utterance for utterance in part if key(utterance) in trained]:
            count = counted(len({key(utterance) for utterance in shared}), noun)
            message = f'Also in training: {count} of {name}, such as that of "{shared[0].id}".'
            notes.append(Problem(message, shared[0].place))
    return notes
