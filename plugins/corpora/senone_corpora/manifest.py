"""What tables and JSON Lines share: where their audio lies, and how a folder holds them."""

import re
from abc import abstractmethod
from itertools import islice
from pathlib import Path
from typing import ClassVar

from senone.errors import SenoneError
from senone.files import numbered_lines, plain_suffix
from senone.interfaces import CorpusParts, Layout, ReadOptions

from .locating import AudioFinder, names_in, subfolders
from .splits import parts_among, split_of

AUDIO_FOLDERS = ("clips", "wavs", "wav", "audio")
OPENING_LINES = 50
CELL = re.compile(r'[^\t|;,"]{1,255}')


class Manifest(Layout):
    """One file with a row for each utterance."""

    priority = 10
    suffixes: ClassVar[tuple[str, ...]]

    @abstractmethod
    def names_audio(self, line: str, finder: AudioFinder) -> bool:
        """Whether a line looks like a row."""

    def recognizes(self, path: Path) -> bool:
        return plain_suffix(path) in self.suffixes and not path.is_dir()

    def parts(self, folder: Path) -> CorpusParts | None:
        places = [folder, *(sub for sub in subfolders(folder) if split_of(sub.name))]
        manifests = [manifest for place in places for manifest in self._manifests_in(place)]
        if parts := parts_among(manifests, folder):
            return parts
        transcribed = [path for path in manifests if path.parent == folder and self._has_text(path)]
        return CorpusParts(tuple(transcribed)) if len(transcribed) == 1 else None

    def _manifests_in(self, folder: Path) -> list[Path]:
        finder = _usual_finder(folder, None)
        return [
            path
            for name in names_in(folder)
            if self.recognizes(path := folder / name)
            and not (path.suffix.lower() == ".txt" and finder.names_audio(path.stem))
            and self._lists_audio(path, finder)
        ]

    def _lists_audio(self, path: Path, finder: AudioFinder) -> bool:
        try:
            opening = _opening_lines(path)
        except SenoneError:
            # Such as a spreadsheet in another encoding: reading it will say so.
            return plain_suffix(path) != ".txt"
        is_empty_split = len(opening) <= 1 and split_of(path.name) is not None
        return is_empty_split or any(self.names_audio(line, finder) for line in opening)

    def _has_text(self, path: Path) -> bool:
        try:
            return any(utterance.text for utterance in self.read(path, ReadOptions()))
        except SenoneError:
            return True


def audio_finder(manifest: Path, root: Path | None) -> AudioFinder:
    """If no usual place has any of the first rows' audio, the only sub-folder that does."""
    usual = _usual_finder(manifest.parent, root)
    cells = {cell.strip() for line in _opening_lines(manifest) for cell in CELL.findall(line)}
    if any(map(usual.has_audio, cells)):
        return usual
    others = [s for s in subfolders(manifest.parent) if any(map(AudioFinder(s).has_audio, cells))]
    return AudioFinder(*others, *usual.bases) if len(others) == 1 else usual


def _usual_finder(folder: Path, root: Path | None) -> AudioFinder:
    return AudioFinder(folder, root, *(folder / name for name in AUDIO_FOLDERS), Path())


def _opening_lines(path: Path) -> list[str]:
    return [line for _, line in islice(numbered_lines(path), OPENING_LINES)]
