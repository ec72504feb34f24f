"""Listing the utterances of a corpus in whichever layout it has."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from senone.errors import Problem, SenoneError
from senone.interfaces import Audio, CorpusParts, Layout, Place, ReadOptions, Utterance
from senone.plugins import installed

from .audio import audio_suffixes
from .naming import composed, distinct_names, repeated_ids, with_composed_names

DEFAULTS = ReadOptions()
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


def read_corpus(
    path: Path | str, options: ReadOptions = DEFAULTS, layout: str | None = None
) -> list[Utterance]:
    """The utterances at `path`, read by the named layout or else the one that recognises it."""
    path = _existing(Path(path))
    return _read(_create(layout) if layout else _layout_of(path), path, options)


def read_inputs(
    paths: Sequence[Path], options: ReadOptions = DEFAULTS, transcribed: bool = False
) -> tuple[list[Utterance], list[Problem]]:
    """What there is in audio files, folders and corpora, and what could not be read.

    Unless `transcribed`, an audio file is taken whole, and a broken transcript does not matter.
    """
    layouts = _layouts()
    options = replace(options, skip_broken_transcripts=not transcribed)
    found: dict[tuple[str, Audio], Utterance] = {}
    problems: list[Problem] = []
    for path in paths:
        try:
            utterances = _read_input(_existing(path), options, layouts)
        except SenoneError as error:
            problems += error.problems
        else:
            for utterance in utterances:
                found.setdefault((utterance.id, utterance.audio), utterance)
    return kept_apart([*found.values()]), problems


def find_parts(path: Path) -> CorpusParts:
    """The splits and language files of a corpus. One without splits is all for training."""
    path = _existing(path)
    if path.is_dir():
        for layout in _layouts():
            if parts := layout.parts(path):
                return parts
    _layout_of(path)
    return CorpusParts(train=(path,))


def _existing(path: Path) -> Path:
    try:
        if path.is_dir():
            os.scandir(path).close()
        path.stat()
    except FileNotFoundError:
        raise SenoneError("There is no such file or folder.", Place(path)) from None
    except OSError as error:
        raise SenoneError(f"Cannot read this: {error.strerror}.", Place(path)) from None
    # Links keep their own names, which are the ids; only ".." needs the file system.
    return path.parent.resolve() / path.name if ".." in path.parent.parts else path.absolute()


def _create(name: str) -> Layout:
    layout: Layout = installed().find("layout", name).create()
    return layout


def _layouts() -> list[Layout]:
    layouts = [layout for _, layout in installed().create_all("layout")]
    return sorted(layouts, key=lambda layout: -layout.priority)


def _layout_of(path: Path) -> Layout:
    layouts = _layouts()
    for layout in layouts:
        if layout.recognizes(path):
            return layout
    if not layouts:
        _create("folder")  # Fails with the way to install the plugin, or why it did not load.
    _refuse_workbook(path)
    names = ", ".join(installed().names("layout"))
    raise SenoneError(f"No corpus layout recognises this. The layouts are: {names}.", Place(path))


def _read(layout: Layout, path: Path, options: ReadOptions) -> list[Utterance]:
    utterances = [*map(with_composed_names, layout.read(path, options))]
    if problems := repeated_ids((utterance.id, utterance.place) for utterance in utterances):
        raise SenoneError(problems)
    return utterances


def _read_input(path: Path, options: ReadOptions, layouts: Sequence[Layout]) -> list[Utterance]:
    if path.is_dir():
        if utterances := _read(_layout_of(path), path, options):
            return utterances
        raise SenoneError("There are no recordings in this folder.", Place(path))
    whole = path.suffix.lower() in audio_suffixes() and options.skip_broken_transcripts
    if not whole and (layout := next((each for each in layouts if each.recognizes(path)), None)):
        return _read(layout, path, options)
    _refuse_workbook(path)
    return [whole_file(path)]


def _refuse_workbook(path: Path) -> None:
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        message = 'This is a workbook. Save its sheet as "CSV UTF-8", and give that file.'
        raise SenoneError(message, Place(path))


def whole_file(path: Path, channel: int | None = None, text: str | None = None) -> Utterance:
    return Utterance(composed(path.stem), Audio(path, channel=channel), text, None, Place(path))


def kept_apart(utterances: list[Utterance]) -> list[Utterance]:
    """Put folders in front of the ids that several inputs share."""
    counts = Counter(utterance.id for utterance in utterances)
    origins = {at: _origin(each) for at, each in enumerate(utterances) if counts[each.id] > 1}
    names = distinct_names(origins.values())
    for at, origin in origins.items():
        name = composed(names[origin])
        counts[name] += 1
        unique = name if counts[name] == 1 else f"{name}~{counts[name]}"
        utterances[at] = replace(utterances[at], id=unique)
    return utterances


def _origin(utterance: Utterance) -> Path:
    """A path whose stem is the id's last part, and whose folders tell where it came from."""
    audio, name = utterance.audio.path, utterance.id.rpartition("/")[2]
    return audio if name == composed(audio.stem) else Path(utterance.place.file, f"{name}.id")
