"""Ids for utterances whose corpus gives them none."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from senone.errors import Problem
from senone.interfaces import Place, Utterance


def distinct_names(paths: Iterable[Path]) -> dict[Path, str]:
    """Each absolute path's stem, with its folders, and then its suffix, only where stems clash."""
    by_stem: defaultdict[str, list[Path]] = defaultdict(list)
    for path in dict.fromkeys(paths):
        by_stem[path.stem].append(path)
    names = {}
    for stem, rivals in by_stem.items():
        if len(rivals) == 1:
            names[rivals[0]] = stem
            continue
        shared = len(Path(os.path.commonpath([path.parent for path in rivals])).parts)
        short = ["/".join([*path.parts[shared:-1], stem]) for path in rivals]
        if len(set(short)) < len(short):
            short = [name + path.suffix for name, path in zip(short, rivals, strict=True)]
        names.update(zip(rivals, short, strict=True))
    return names


def named(utterances: Sequence[Utterance]) -> list[Utterance]:
    """Fill each empty id from the file's name, numbering the segments of a file in time order."""
    segments: defaultdict[Path, set[_Segment]] = defaultdict(set)
    for utterance in utterances:
        if not utterance.id:
            segments[utterance.audio.path].add(_segment(utterance))
    ids = {
        (path, segment): name if len(segments[path]) == 1 else f"{name}-{number:04}"
        for path, name in distinct_names(segments).items()
        for number, segment in enumerate(sorted(segments[path]), 1)
    }
    return [u if u.id else replace(u, id=ids[u.audio.path, _segment(u)]) for u in utterances]


_Segment = tuple[float, float, int, str]


def _segment(utterance: Utterance) -> _Segment:
    audio = utterance.audio
    channel = -1 if audio.channel is None else audio.channel
    # Two people can speak in one stretch, but a whole file that is listed twice is a repeat.
    return audio.start, audio.end or 0, channel, (audio.end and utterance.speaker) or ""


def composed(name: str) -> str:
    """An id or a speaker with its accents in one form, as macOS stores them in another.

    Bytes of a file's name that are not UTF-8 become escapes, so that it can be written out.
    """
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", name).encode(errors="backslashreplace").decode()


def with_composed_names(utterance: Utterance) -> Utterance:
    speaker = utterance.speaker
    if utterance.id.isascii() and (speaker or "").isascii():
        return utterance
    return replace(utterance, id=composed(utterance.id), speaker=speaker and composed(speaker))


def repeated_ids(ids: Iterable[tuple[str, Place]]) -> list[Problem]:
    first: dict[str, Place] = {}
    problems, advice = [], "List each recording or segment once."
    for name, place in ids:
        if name in first:
            problems.append(
                Problem(f'The id "{name}" is already used at {first[name]}. {advice}', place)
            )
        first.setdefault(name, place)
    return problems
