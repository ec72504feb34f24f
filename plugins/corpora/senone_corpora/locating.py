"""Finding the files that a corpus holds or names."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from senone.corpus.audio import audio_suffixes
from senone.errors import SenoneError
from senone.interfaces import Place


def has_audio_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in audio_suffixes()


def folded(name: str) -> str:
    """A file's name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name).casefold()


def names_in(folder: Path) -> list[str]:
    """The sorted names that are not hidden; none if the folder cannot be listed."""
    try:
        return sorted(name for name in os.listdir(folder) if name[0] != ".")  # noqa: PTH208
    except (OSError, ValueError):
        return []


def subfolders(folder: Path) -> list[Path]:
    return [path for name in names_in(folder) if os.path.isdir(path := folder / name)]  # noqa: PTH112


def walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its files' names, in order, following links but not round in circles."""
    if (real := folder.resolve()) in above:
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted((e.name, e.is_dir()) for e in listing if e.name[0] != ".")
    except OSError as error:
        raise SenoneError(f"Cannot list this folder: {error.strerror}.", Place(folder)) from None
    yield folder, [name for name, is_folder in entries if not is_folder]
    for name, is_folder in entries:
        if is_folder:
            yield from walk(folder / name, (*above, real))


class AudioFinder:
    """Turns paths as written into files, listing each folder once."""

    def __init__(self, *bases: Path | None) -> None:
        self.bases = [*dict.fromkeys(base.absolute() for base in bases if base)]
        self._folders: dict[str, list[Path]] = {}
        self._listings: dict[Path, dict[str, str]] = {}

    def locate(self, written: str) -> Path:
        """The file, or if it is missing, where it should have been."""
        folders, name = self._split(written)
        return self._find(folders, name) or folders[0] / name

    def names_audio(self, written: str) -> bool:
        if has_audio_suffix(written):
            return True
        return self.has_audio(written)

    def has_audio(self, written: str) -> bool:
        """Whether there really is such a recording."""
        found = self._find(*self._split(written))
        return found is not None and has_audio_suffix(found.name)

    def _split(self, written: str) -> tuple[list[Path], str]:
        head, slash, name = written.replace("\\", "/").rpartition("/")
        folder = head + slash
        if folder not in self._folders:
            joined = (os.path.normpath(base / folder) for base in self.bases)
            self._folders[folder] = [Path(each) for each in dict.fromkeys(joined)]
        return self._folders[folder], name

    def _find(self, folders: list[Path], name: str) -> Path | None:
        for folder in folders:
            if (listing := self._listings.get(folder)) is None:
                listing = self._listings[folder] = _spellings(folder)
            if listing and (found := listing.get(name) or listing.get(folded(name))):
                return folder / found
        return None


def _spellings(folder: Path) -> dict[str, str]:
    """From each way to write a file's name to that name. Later entries are the closer matches."""
    names = names_in(folder)
    audio = sorted(filter(has_audio_suffix, names), key=lambda name: name.endswith(".wav"))
    stems = {name.rpartition(".")[0]: name for name in audio}
    loose = {folded(stem): name for stem, name in stems.items()}
    return {folded(name): name for name in audio} | loose | {name: name for name in names} | stems
