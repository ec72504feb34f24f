"""What tables and JSON Lines share: where their audio lies, and how a folder holds them."""

from abc import abstractmethod
from itertools import islice
from pathlib import Path
from typing import ClassVar

from senone.errors import SenoneError
from senone.files import numbered_lines
from senone.interfaces import CorpusParts, Layout, ReadOptions

from .locating import AudioFinder, names_in, subfolders, text_suffix
from .splits import parts_among, split_of

AUDIO_FOLDERS = ("clips", "wavs", "wav", "audio")
OPENING_LINES = 50


class Manifest(Layout):
    """One file with a row for each utterance."""

    priority = 10
    suffixes: ClassVar[tuple[str, ...]]

    @abstractmethod
    def names_audio(self, line: str, finder: AudioFinder) -> bool:
        """Whether a line looks like a row."""

    def recognizes(self, path: Path) -> bool:
        return text_suffix(path) in self.suffixes and not path.is_dir()

    def parts(self, folder: Path) -> CorpusParts | None:
        places = [folder, *(sub for sub in subfolders(folder) if split_of(sub.name))]
        manifests = [manifest for place in places for manifest in self._manifests_in(place)]
        if parts := parts_among(manifests, folder):
            return parts
        transcribed = [path for path in manifests if path.parent == folder and self._has_text(path)]
        return CorpusParts(tuple(transcribed)) if len(transcribed) == 1 else None

    def _manifests_in(self, folder: Path) -> list[Path]:
        finder = audio_finder(folder, None)
        return [
            path
            for name in names_in(folder)
            if self.recognizes(path := folder / name)
            and not (path.suffix.lower() == ".txt" and finder.names_audio(path.stem))
            and self._lists_audio(path, finder)
        ]

    def _lists_audio(self, path: Path, finder: AudioFinder) -> bool:
        try:
            opening = [line for _, line in islice(numbered_lines(path), OPENING_LINES)]
        except SenoneError:
            # Such as a spreadsheet in another encoding: reading it will say so.
            return text_suffix(path) != ".txt"
        is_empty_split = len(opening) <= 1 and split_of(path.name) is not None
        return is_empty_split or any(self.names_audio(line, finder) for line in opening)

    def _has_text(self, path: Path) -> bool:
        try:
            return any(utterance.text for utterance in self.read(path, ReadOptions()))
        except SenoneError:
            return True


def audio_finder(folder: Path, root: Path | None) -> AudioFinder:
    return AudioFinder(folder, root, *(folder / name for name in AUDIO_FOLDERS), Path())
