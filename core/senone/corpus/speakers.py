"""Taking a speaker's utterances together."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from math import ceil
from pathlib import Path
from typing import TypeVar

from senone.interfaces import Audio, Utterance

WINDOW_UTTERANCES, GPU_UTTERANCES, WINDOW_HOURS = 64, 2048, 2
MOST_UTTERANCES, MOST_HOURS = 1000, 10  # Of one speaker at a time.
BYTES_PER_HOUR = 58e6  # As MP3 at 128 kbit/s, or FLAC at 16 kHz.
T = TypeVar("T")


def named_speakers(utterances: Sequence[Utterance]) -> set[str]:
    return {utterance.speaker for utterance in utterances if utterance.speaker is not None}


def recording_key(utterance: Utterance) -> tuple[Path, str | None]:
    return utterance.audio.path, utterance.audio.command


def voice_key(utterance: Utterance) -> Hashable:
    """A speaker in one session; or where none is named, one channel of one recording."""
    if utterance.speaker or utterance.session:
        return utterance.speaker, utterance.session
    return recording_key(utterance), utterance.audio.channel


def grouped(items: Sequence[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def by_speaker(utterances: Sequence[Utterance]) -> list[list[int]]:
    """The numbers of each speaker's utterances, sorted by id so that their order is immaterial."""
    speakers = grouped(range(len(utterances)), lambda number: voice_key(utterances[number]))
    return [sorted(numbers, key=lambda number: utterances[number].id) for numbers in speakers]


def in_canonical_order(utterances: Sequence[Utterance]) -> list[Utterance]:
    """A speaker after another, however the manifest's rows were ordered."""
    ordered = sorted(utterances, key=lambda utterance: (utterance.speaker or "", utterance.id))
    return [utterance for own in grouped(ordered, voice_key) for utterance in own]


def speaker_windows(
    utterances: Sequence[Utterance], bulk: float = 1, is_for_gpu: bool = False
) -> Iterator[tuple[list[int], list[list[int]]]]:
    """Enough speakers at a time to keep the cores busy, and few enough to hold in memory.

    Gives the numbers of a window's utterances, and each speaker's positions within the window.
    An hour counts as `bulk` hours, for features that take more room than usual.
    """
    numbers: list[int] = []
    speakers: list[list[int]] = []
    held, enough = 0.0, GPU_UTTERANCES if is_for_gpu else WINDOW_UTTERANCES
    for speaker in by_speaker(utterances):
        hours = bulk * sum(_rough_hours(utterances[number].audio) for number in speaker)
        parts = min(ceil(max(len(speaker) / MOST_UTTERANCES, hours / MOST_HOURS)), len(speaker))
        for part in range(parts):
            own = speaker[len(speaker) * part // parts : len(speaker) * (part + 1) // parts]
            speakers.append([*range(len(numbers), len(numbers) + len(own))])
            numbers, held = numbers + own, held + hours / parts
            if len(numbers) >= enough or held >= WINDOW_HOURS:
                yield numbers, speakers
                numbers, speakers, held = [], [], 0.0
    if numbers:
        yield numbers, speakers


def _rough_hours(audio: Audio) -> float:
    if audio.end is not None:
        return (audio.end - audio.start) / 3600
    try:
        return audio.path.stat().st_size / BYTES_PER_HOUR if audio.command is None else 0
    except OSError:
        return 0
