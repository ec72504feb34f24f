"""LibriSpeech's layout: READER/CHAPTER/READER-CHAPTER.trans.txt beside the audio."""

from collections.abc import Iterator
from pathlib import Path

from senone.files import numbered_lines
from senone.interfaces import Audio, CorpusParts, Layout, Place, ReadOptions, Utterance

from .locating import AudioFinder, subfolders, walk
from .splits import parts_among, split_of

SUFFIX = ".trans.txt"


class LibriSpeech(Layout):
    priority = 20

    def recognizes(self, path: Path) -> bool:
        return any(_transcripts(path))

    def read(self, path: Path, options: ReadOptions) -> list[Utterance]:
        utterances = []
        for file in _transcripts(path):
            finder, chapter = AudioFinder(file.parent), file.name.removesuffix(SUFFIX)
            for number, line in numbered_lines(file):
                name = line.split(maxsplit=1)[0]
                audio = Audio(finder.locate(name if finder.names_audio(name) else f"{name}.flac"))
                text, reader = line.removeprefix(name).strip(), name.partition("-")[0]
                utterances.append(
                    Utterance(name, audio, text, reader, Place(file, number), chapter)
                )
        return utterances

    def parts(self, folder: Path) -> CorpusParts | None:
        for top in (folder, *subfolders(folder)):
            splits = [p for p in subfolders(top) if split_of(p.name) and self.recognizes(p)]
            if parts := parts_among(splits, top):
                return parts
        return None


def _transcripts(path: Path) -> Iterator[Path]:
    for folder, names in walk(path) if path.is_dir() else [(path.parent, [path.name])]:
        yield from (folder / name for name in names if name.endswith(SUFFIX))
