"""An annotation's tiers, and which of them hold transcripts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from senone.errors import SenoneError
from senone.files import read_text
from senone.interfaces import Place

NOT_SPEECH = re.compile(
    r"(word|phon(e|eme|etic)|syllable|morph(eme)?|tone|note|comment|gesture|event|noise)s?"
    r"|gloss(es)?|transl\w*|trad(uc|uz)\w*|pos|ref|id|ipa|ft\w?|gls|ge|mb|mau|kan|ort"
)
TRANSCRIPT = re.compile(r"transcri\w*|te?xt|tx|orth\w*")
MOST_CHARACTERS = 100_000_000
MOST_OVERLAP = 0.5
"""Speakers mostly take turns. Tiers that overlap more describe the same speech."""


@dataclass(frozen=True)
class Interval:
    start: float
    end: float
    text: str
    line: int | None = None


@dataclass(frozen=True)
class Tier:
    name: str
    intervals: list[Interval]
    """Those that have text."""
    participant: str | None = None
    dependent: bool = False


def read_annotation(path: Path) -> str:
    return read_text(path, MOST_CHARACTERS, "An annotation file")


def transcript_tiers(tiers: Sequence[Tier], wanted: Sequence[str], place: Place) -> list[Tier]:
    names = ", ".join(f'"{tier.name}"' for tier in tiers)
    if wanted:
        if chosen := [tier for tier in tiers if tier.name in wanted]:
            return chosen
        raise SenoneError(f"`tiers` names none of this file's tiers: {names}.", place)
    filled = [tier for tier in tiers if tier.intervals]
    possible = [tier for tier in filled if not _called(tier, NOT_SPEECH)]
    chosen = [tier for tier in possible if not tier.dependent]
    if filled and (
        not chosen
        or any(tier.dependent and _called(tier, TRANSCRIPT) for tier in possible)
        or any(_overlap(*pair) > MOST_OVERLAP for pair in combinations(chosen, 2))
    ):
        raise SenoneError(
            f"It is not clear which tiers hold transcripts. Choose with --tier, or in `tiers`,"
            f" from: {names}.",
            place,
        )
    return chosen


def _called(tier: Tier, pattern: re.Pattern[str]) -> bool:
    # ELAN users write the speaker after an @, as in `tx@Ge`.
    words = re.findall(r"[^\W\d_]+", tier.name.lower().partition("@")[0])
    return any(map(pattern.fullmatch, words))


def _overlap(one: Tier, other: Tier) -> float:
    """The time that both tiers cover, as a share of the shorter tier's."""
    if len({tier.name.partition("@")[2] for tier in (one, other)} - {""}) == 2:
        return 0  # Named for two speakers, who may well talk at once.
    either = reached = 0.0
    intervals = sorted((each.start, each.end) for each in one.intervals + other.intervals)
    for start, end in intervals:
        either += max(end - max(start, reached), 0)
        reached = max(reached, end)
    spoken = [sum(each.end - each.start for each in tier.intervals) for tier in (one, other)]
    return (sum(spoken) - either) / min(spoken) if min(spoken) > 0 else 0
