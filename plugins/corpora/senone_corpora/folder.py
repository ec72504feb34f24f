"""Audio files, each with its transcript in a file of the same name, if it has one."""

import math
import re
from dataclasses import replace
from pathlib import Path

from senone.corpus.naming import named
from senone.errors import Problem, SenoneError
from senone.files import numbered_lines
from senone.interfaces import Audio, CorpusParts, Layout, Place, ReadOptions, Utterance

from .elan import read_elan
from .locating import folded, has_audio_suffix, names_in, subfolders, walk
from .splits import parts_among, split_of
from .textgrid import read_textgrid
from .tiers import transcript_tiers

TIER_READERS = {".eaf": read_elan, ".textgrid": read_textgrid}
# A text file beside an ELAN file is its export; a TextGrid beside a text file is its alignment.
SUFFIXES = (".eaf", ".txt", ".lab", ".textgrid")
TIMED_LABEL = re.compile(r"[\d.]+\s+[\d.]{4,}\s+\S")


class Folder(Layout):
    def recognizes(self, path: Path) -> bool:
        return path.is_dir() or has_audio_suffix(path.name)

    def read(self, path: Path, options: ReadOptions) -> list[Utterance]:
        path, is_folder = path.absolute(), path.is_dir()
        suffixes = (*TIER_READERS, *SUFFIXES) if options.tiers else SUFFIXES
        utterances: list[Utterance] = []
        problems: list[Problem] = []
        for folder, names in walk(path) if is_folder else [(path.parent, names_in(path.parent))]:
            speaker = folder.relative_to(path).as_posix() if path in folder.parents else None
            beside = {folded(name): name for name in names}
            for name in filter(has_audio_suffix, names) if is_folder else [path.name]:
                file = folder / name
                whole = Utterance("", Audio(file), None, speaker, Place(file))
                spellings = (folded(stem + s) for s in suffixes for stem in (file.stem, name))
                transcript = next(filter(None, map(beside.get, spellings)), None)
                try:
                    found = _transcribed(whole, folder / transcript, options) if transcript else []
                except SenoneError as error:
                    found = []
                    problems += error.problems
                utterances += found or [whole]
        if problems and not options.skip_broken_transcripts:
            raise SenoneError(problems)
        return named(utterances)

    def parts(self, folder: Path) -> CorpusParts | None:
        splits = [
            sub
            for sub in subfolders(folder)
            if any(has_audio_suffix(name) for _, names in walk(sub) for name in names)
        ]
        # Among other folders, one called `training` or `val` is a topic or a speaker.
        return parts_among(splits, folder) if all(split_of(sub.name) for sub in splits) else None


def _transcribed(whole: Utterance, file: Path, options: ReadOptions) -> list[Utterance]:
    if not (read_tiers := TIER_READERS.get(file.suffix.lower())):
        lines = [line for _, line in numbered_lines(file)]
        if len(lines) > 1 and all(map(TIMED_LABEL.match, lines)):
            message = "These are labels with times. Give the words alone, or a table of segments."
            raise SenoneError(message, Place(file))
        return [replace(whole, text=" ".join(lines), place=Place(file))]
    tiers = transcript_tiers(read_tiers(file), options.tiers, Place(file))
    utterances = []
    for tier in tiers:
        speaker = tier.participant or (tier.name if len(tiers) > 1 else whole.speaker)
        for interval in tier.intervals:
            place = Place(file, interval.line)
            if not 0 <= interval.start < interval.end < math.inf:
                raise SenoneError(f'"{interval.text}" does not end after it starts.', place)
            audio = Audio(whole.audio.path, interval.start, interval.end)
            utterances.append(Utterance("", audio, interval.text, speaker, place))
    return sorted(utterances, key=lambda utterance: utterance.audio.start)
