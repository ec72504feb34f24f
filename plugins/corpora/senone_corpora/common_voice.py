"""Mozilla's Common Voice: train.tsv, dev.tsv, test.tsv and clips/."""

from pathlib import Path

from senone.errors import SenoneError
from senone.files import numbered_lines, plain_suffix
from senone.interfaces import CorpusParts

from .locating import AudioFinder, subfolders
from .table import Opening, Rows, Table


class CommonVoice(Table):
    priority = 20

    def recognizes(self, path: Path) -> bool:
        if plain_suffix(path) != ".tsv":
            return False
        try:
            _, header = next(numbered_lines(path), (0, ""))
        except SenoneError:
            return False
        return {"client_id", "path", "sentence"} <= set(header.split("\t"))

    def rows(self, lines: list[str], opening: Opening, finder: AudioFinder) -> Rows:
        # A row is a line, and quotes are part of the sentence.
        numbered = [*enumerate(lines, 1)][opening.first_row :]
        return [(number, line.split("\t")) for number, line in numbered if line.strip()]

    def parts(self, folder: Path) -> CorpusParts | None:
        languages = [parts for sub in subfolders(folder) if (parts := self._language(sub))]
        return self._language(folder) or (languages[0] if len(languages) == 1 else None)

    def _language(self, folder: Path) -> CorpusParts | None:
        train, dev, test, validated = (
            path if self.recognizes(path := folder / f"{name}.tsv") else None
            for name in ("train", "dev", "test", "validated")
        )
        if train:
            return CorpusParts((train,), dev, test)
        # The validated clips include those of dev and test.
        return CorpusParts((validated,)) if validated else None
