"""Taking a speaker's utterances together."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeVar

from senone.interfaces import Utterance

WINDOW_UTTERANCES = 64
MOST_OF_ONE_SPEAKER = 1000
T = TypeVar("T")


def speaker_key(utterance: Utterance) -> Hashable:
    """An utterance whose speaker is unknown is a speaker of its own."""
    return utterance.speaker or id(utterance)


def grouped(items: Sequence[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def by_speaker(utterances: Sequence[Utterance]) -> list[list[int]]:
    """The numbers of each speaker's utterances, sorted by id so that their order is immaterial."""
    speakers = grouped(range(len(utterances)), lambda number: speaker_key(utterances[number]))
    return [sorted(numbers, key=lambda number: utterances[number].id) for numbers in speakers]


def speaker_windows(utterances: Sequence[Utterance]) -> Iterator[tuple[list[int], list[list[int]]]]:
    """Enough speakers at a time to keep the cores busy, and few enough to hold in memory.

    Gives the numbers of a window's utterances, and each speaker's positions within the window.
    """
    numbers: list[int] = []
    speakers: list[list[int]] = []
    for speaker in by_speaker(utterances):
        parts = -(-len(speaker) // MOST_OF_ONE_SPEAKER)
        for part in range(parts):
            own = speaker[len(speaker) * part // parts : len(speaker) * (part + 1) // parts]
            speakers.append([*range(len(numbers), len(numbers) + len(own))])
            numbers += own
            if len(numbers) >= WINDOW_UTTERANCES:
                yield numbers, speakers
                numbers, speakers = [], []
    if numbers:
        yield numbers, speakers
