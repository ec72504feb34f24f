"""Kaldi's data folders."""

from dataclasses import replace
from pathlib import Path

from senone.corpus.naming import repeated_ids
from senone.errors import Problem, SenoneError
from senone.files import numbered_lines
from senone.interfaces import Audio, CorpusParts, Layout, Place, ReadOptions, Utterance

from .fields import stretch
from .locating import AudioFinder, subfolders
from .splits import parts_among

Entries = dict[str, tuple[str, Place]]
"""From a line's first word to the rest of it."""
Clips = dict[str, tuple[Audio, Place]]


class Kaldi(Layout):
    priority = 30

    def recognizes(self, path: Path) -> bool:
        return path.name == "wav.scp" or (path / "wav.scp").is_file()

    def read(self, path: Path, options: ReadOptions) -> list[Utterance]:
        folder = path if path.is_dir() else path.parent
        problems: list[Problem] = []
        listing = folder / "wav.scp"
        clips = _recordings(listing, options, problems)
        if (folder / "segments").exists():
            listing = folder / "segments"
            clips = _segments(listing, clips, problems)
        texts, speakers = (
            _entries(file, problems) if file.exists() else {}
            for file in (folder / "text", folder / "utt2spk")
        )
        problems += [
            Problem(f'"{name}" is not in {listing.name}.', place)
            for name, (_, place) in texts.items()
            if name not in clips
        ]
        if problems:
            raise SenoneError(problems)
        utterances = []
        for name, (audio, listed_at) in clips.items():
            text, place = texts.get(name, (None, listed_at))
            speaker = speakers[name][0] if name in speakers else None
            utterances.append(Utterance(name, audio, text, speaker or None, place))
        return utterances

    def parts(self, folder: Path) -> CorpusParts | None:
        for data in (folder, folder / "data"):
            if parts := parts_among(filter(self.recognizes, subfolders(data)), data):
                lexicon = data / "local" / "dict" / "lexicon.txt"
                return replace(parts, lexicon=lexicon if lexicon.is_file() else None)
        return CorpusParts((folder,)) if self.recognizes(folder) else None


def _entries(file: Path, problems: list[Problem]) -> Entries:
    lines = [(line.split(maxsplit=1), Place(file, number)) for number, line in numbered_lines(file)]
    problems += repeated_ids((words[0], place) for words, place in lines)
    return {words[0]: ("".join(words[1:]), place) for words, place in lines}


def _recordings(file: Path, options: ReadOptions, problems: list[Problem]) -> Clips:
    # Recipes write paths relative to their own folder, two above data/train.
    finder = AudioFinder(file.parent, options.root, *file.resolve().parents[1:3], Path())
    clips = {}
    for name, (source, place) in _entries(file, problems).items():
        if source.endswith("|"):
            clips[name] = Audio(file.absolute(), command=source[:-1].strip()), place
            if not options.allow_commands:
                message = "This line is a shell command. If you trust it, pass --allow-commands."
                problems.append(Problem(message, place))
        else:
            clips[name] = Audio(finder.locate(source)), place
            if not source:
                problems.append(Problem(f'No audio file follows "{name}".', place))
    return clips


def _segments(file: Path, recordings: Clips, problems: list[Problem]) -> Clips:
    clips = {}
    for name, (rest, place) in _entries(file, problems).items():
        audio = Audio(file)
        try:
            if len(words := rest.split()) not in (3, 4):
                raise ValueError("A segment needs an id, a recording, a start and an end.")
            recording, start, end, *channel = words
            if recording not in recordings:
                raise ValueError(f'The recording "{recording}" is not in wav.scp.')
            times = {"start": start, "end": "" if end in ("-1", "-1.0") else end}
            audio = stretch(recordings[recording][0], times | {"channel": "".join(channel)})
        except ValueError as error:
            problems.append(Problem(str(error), place))
        clips[name] = audio, place
    return clips
