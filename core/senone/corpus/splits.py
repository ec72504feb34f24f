"""The train, dev and test sets that a spec names or holds out."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from senone.errors import Problem, SenoneError, counted
from senone.interfaces import Place, ReadOptions, Utterance
from senone.spec import Spec

from .reading import kept_apart, read_corpus
from .speakers import grouped, named_speakers, recording_key

DEV_SHARE, MOST_DEV = 10.0, 500
FEWEST_SPEAKERS = 8
FEWEST_UTTERANCES = 3


@dataclass(frozen=True)
class Splits:
    train: list[Utterance]
    dev: list[Utterance]
    test: list[Utterance]
    dev_held_out: bool
    notes: list[Problem]


def read_splits(spec: Spec, allow_commands: bool, problems: list[Problem]) -> Splits:
    """If there are problems, they are added to the list and the sets are empty."""
    notes: list[Problem] = []
    before = len(problems)
    parts = {
        part: _read_part(spec, part, allow_commands, notes, problems)
        for part in ("train", "dev", "test")
    }
    train = parts.pop("train")
    if len(problems) == before and len(train) < FEWEST_UTTERANCES:
        found = counted(len(train), "transcribed utterance")
        message = f"data.train has {found}. Training needs at least {FEWEST_UTTERANCES}."
        problems += [*notes, Problem(message, spec.place("data", "train"))]
    if len(problems) > before:
        return Splits([], [], [], False, [])
    dev_held_out = not parts["dev"]
    for part in ("test", "dev"):
        share = sum(source.share or 0 for source in getattr(spec.data, part))
        if share or (part == "dev" and dev_held_out):
            wanted = len(train) * (share or DEV_SHARE) / 100
            train, held, note = hold_out(train, wanted if share else min(wanted, MOST_DEV))
            parts[part] = kept_apart(parts[part] + held)
            notes.append(Problem(f"Held out for {part}: {note}."))
    return Splits(train, parts["dev"], parts["test"], dev_held_out, notes)


def hold_out(
    utterances: list[Utterance], wanted: float
) -> tuple[list[Utterance], list[Utterance], str]:
    """Take about `wanted` utterances: whole speakers, or failing that, whole recordings.

    The choice depends on names alone, not on the order of the rows or where the corpus lies.
    """
    named = named_speakers(utterances)
    attempts: list[tuple[str, Callable[[Utterance], Hashable]]] = [
        ("recording", recording_key),
        ("segment", id),
    ]
    if len(named) >= FEWEST_SPEAKERS:
        attempts.insert(0, ("speaker", lambda u: u.speaker or recording_key(u)))
    for unit, key in attempts:
        groups, chosen, size = grouped(utterances, key), [], 0
        for group in sorted(groups, key=lambda group: _rank(group, unit == "speaker")):
            if size < wanted and size + len(group) <= max(1.5 * wanted, 1):
                chosen.append(group)
                size += len(group)
        if size >= wanted / 2 and size:
            break
    held = {id(utterance) for group in chosen for utterance in group}
    note = f"{counted(len(chosen), unit)} ({counted(size, 'utterance')})"
    if unit != "speaker":
        cause = f"the corpus names only {counted(len(named), 'speaker')}"
        cause = cause if named else "no speaker is named"
        note = f"{counted(len(chosen), unit)}, as {cause}. The error rate may flatter new voices"
    kept = [utterance for utterance in utterances if id(utterance) not in held]
    return kept, [utterance for utterance in utterances if id(utterance) in held], note


def _rank(group: list[Utterance], by_speaker: bool) -> bytes:
    name = (by_speaker and group[0].speaker) or min(utterance.id for utterance in group)
    return hashlib.sha256(name.encode(errors="replace")).digest()


def _read_part(
    spec: Spec, part: str, allow_commands: bool, notes: list[Problem], problems: list[Problem]
) -> list[Utterance]:
    utterances: list[Utterance] = []
    for index, source in enumerate(getattr(spec.data, part)):
        if source.path is None:
            continue
        options = ReadOptions(spec.data.root, source.columns, source.tiers, allow_commands)
        try:
            listed = read_corpus(source.path, options, source.layout)
        except SenoneError as error:
            problems += error.at(spec.place("data", part, index, "layout"))
            continue
        if not listed:
            notes.append(Problem(f"This {part} set is empty.", Place(source.path)))
        if untranscribed := [utterance for utterance in listed if utterance.text is None]:
            left_out = f"{counted(len(untranscribed), 'recording')} without a transcript"
            notes.append(Problem(f"Left out of {part}: {left_out}.", untranscribed[0].place))
        utterances += [utterance for utterance in listed if utterance.text is not None]
    # A corpus that is listed twice counts once.
    distinct = {(utterance.id, utterance.audio): utterance for utterance in utterances}
    return kept_apart([*distinct.values()])
