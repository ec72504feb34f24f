"""ELAN's annotation files."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from senone.errors import SenoneError
from senone.interfaces import Place

from .tiers import Interval, Tier, read_annotation

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

DEEPEST = 100
"""Of tiers that depend on one another."""


def read_elan(path: Path) -> list[Tier]:
    from xml.etree import ElementTree

    source = read_annotation(path)
    try:
        if "<!ENTITY" in source:  # ELAN writes none, and they can multiply.
            raise ValueError("it declares XML entities")
        document = ElementTree.fromstring(source.strip())
        if document.tag != "ANNOTATION_DOCUMENT":
            raise ValueError(f"it holds <{document.tag}>")
        times = _times(document)
        annotations = {a.attrib["ANNOTATION_ID"]: a for a in document.findall("TIER/ANNOTATION/*")}
        return [_tier(tier, annotations, times) for tier in document.findall("TIER")]
    except (ElementTree.ParseError, ValueError, KeyError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise SenoneError(f"This is not a valid ELAN file: {cause}.", Place(path)) from None


def _times(document: "Element") -> dict[str, float | None]:
    """Each slot's second in the audio, which may start before the annotation does."""
    media = document.findall("HEADER/MEDIA_DESCRIPTOR")
    audio = [medium for medium in media if medium.get("MIME_TYPE", "").startswith("audio")] or media
    origin = float(audio[0].get("TIME_ORIGIN", 0)) if audio else 0
    slots = {s.attrib["TIME_SLOT_ID"]: s.get("TIME_VALUE") for s in document.iter("TIME_SLOT")}
    return {slot: (float(ms) + origin) / 1000 if ms else None for slot, ms in slots.items()}


def _tier(
    tier: "Element", annotations: dict[str, "Element"], times: dict[str, float | None]
) -> Tier:
    # Subdivisions have no times of their own, so they are joined into the span that they divide.
    spans: defaultdict[tuple[float, float], list[str]] = defaultdict(list)
    start, pending = 0.0, []
    for annotation in tier.findall("ANNOTATION/*"):
        pending += annotation.findtext("ANNOTATION_VALUE", "").split()
        for _ in range(DEEPEST):  # Bounded, in case references go round in a circle.
            if "ANNOTATION_REF" not in annotation.attrib:
                break
            annotation = annotations[annotation.attrib["ANNOTATION_REF"]]
        begins, ends = (times[annotation.attrib[f"TIME_SLOT_REF{side}"]] for side in (1, 2))
        start = start if begins is None else begins
        if ends is not None:
            spans[start, ends] += pending
            pending = []
    if pending and "PARENT_REF" not in tier.attrib:
        raise ValueError(f'"{" ".join(pending)}" is not aligned to the recording')
    intervals = [Interval(*span, " ".join(words)) for span, words in sorted(spans.items()) if words]
    participant = tier.get("PARTICIPANT") or None
    return Tier(tier.attrib["TIER_ID"], intervals, participant, "PARENT_REF" in tier.attrib)
