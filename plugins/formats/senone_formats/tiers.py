"""A recording's results as tiers of phrases, words and phones, for each speaker."""

from collections import Counter, defaultdict
from typing import NamedTuple

from senone.interfaces import Segments

from .phrases import phrases

TRANSCRIPTS = (".txt", ".lab", ".TextGrid", ".eaf")


class Interval(NamedTuple):
    start: float
    end: float
    text: str


class Tier(NamedTuple):
    name: str
    speaker: str | None
    intervals: list[Interval]


def tiers(segments: Segments) -> list[Tier]:
    """Intervals of one tier may not overlap, so a segment that would goes on a further one."""
    voices: dict[tuple[str | None, int], defaultdict[str, list[Interval]]] = {}
    for utterance, hypothesis in segments:
        start, track = hypothesis.words[0].start if hypothesis.words else float("inf"), 0
        while True:
            own = voices.setdefault(
                (utterance.speaker, track), defaultdict(list, text=[], words=[])
            )
            if not own["words"] or own["words"][-1].end <= start:
                break
            track += 1
        own["text"] += [Interval(p.start, p.end, p.text) for p in phrases(hypothesis)]
        for word in hypothesis.words:
            own["words"].append(Interval(word.start, word.end, word.word))
            for phone in word.phones:
                own["phones"].append(Interval(phone.start, phone.end, phone.phone))
    found, names = [], Counter[str]()
    for (speaker, _), own in voices.items():
        for kind, intervals in own.items():
            name = f"{kind}@{speaker}" if speaker and len(voices) > 1 else kind
            names[name] += 1
            found.append(
                Tier(f"{name} {names[name]}" if names[name] > 1 else name, speaker, intervals)
            )
    return found
