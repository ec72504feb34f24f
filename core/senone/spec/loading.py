"""From a YAML file to a spec whose paths are whole and whose components are known to fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from senone.errors import Problem, SenoneError, suggest
from senone.interfaces import Place

from .choices import Choice, written_path
from .document import KeyPath, Node
from .merging import apply_settings, read_with_bases
from .schema import DataSection, LanguageSection, Sections
from .stages import Stage, read_stages
from .validation import validate


@dataclass(frozen=True)
class Spec:
    data: DataSection
    language: LanguageSection
    stages: tuple[Stage, ...]
    decoder: Choice
    seed: int
    document: Node

    def place(self, *keys: str | int) -> Place:
        return self.document.nearest(keys).place

    def resolved(self) -> dict[str, Any]:
        """Every option, defaults included. It is itself a valid spec."""
        return {
            "data": self.data.model_dump(mode="json", exclude={"root"}),  # Its paths are whole.
            "language": self.language.model_dump(mode="json"),
            "stages": [stage.resolved() for stage in self.stages],
            "decoder": self.decoder.resolved(),
            "seed": self.seed,
        }


def load_spec(
    path: Path, settings: Sequence[str] = (), tolerated: list[Problem] | None = None
) -> Spec:
    """Raises one error that lists every problem.

    With `tolerated`, problems go there instead so long as the data can still be checked.
    """
    document = apply_settings(read_with_bases(path), settings)
    problems: list[Problem] = []
    sections = validate(Sections, document, "", problems)
    data = language = None
    if data_node := document.child("data"):
        data = validate(DataSection, data_node, "data", problems)
    language_node = document.child("language") or Node(None, document.place)
    language = validate(LanguageSection, language_node, "language", problems)
    missing: list[Problem] = []
    if data and language:
        data, language = _locate_files(document, data, language, missing)
    stages, decoder = read_stages(document, problems)
    problems = sorted(dict.fromkeys(problems + missing), key=_position)
    if missing or not (data and language and decoder) or (problems and tolerated is None):
        raise SenoneError(problems)
    if tolerated is not None:
        tolerated += problems
    return Spec(data, language, tuple(stages), decoder, sections.seed if sections else 1, document)


def _position(problem: Problem) -> tuple[str, int]:
    return (str(problem.place.file), problem.place.line or 0) if problem.place else ("", 0)


def _locate_files(
    document: Node, data: DataSection, language: LanguageSection, problems: list[Problem]
) -> tuple[DataSection, LanguageSection]:
    def locate(path: Path | None, keys: KeyPath, root: Path | None) -> Path | None:
        if path is None:
            return None
        place = document.nearest(keys).place
        whole = written_path(path, place, root)
        if not whole.exists():
            advice = (
                "Give the corpus's folder with --set data.root=FOLDER."
                if keys[1] == "root"
                else _suggest_file(whole)
            )
            problems.append(Problem(f"{keys[0]}.{keys[1]}: There is no {whole}. {advice}", place))
        return whole

    root = locate(data.root, ("data", "root"), None)
    if root and not root.exists():
        return data, language
    parts = {
        part: tuple(
            source.model_copy(update={"path": locate(source.path, ("data", part, n, "path"), root)})
            for n, source in enumerate(getattr(data, part))
        )
        for part in ("train", "dev", "test")
    }
    files = {
        key: locate(getattr(language, key), ("language", key), root)
        for key in ("lexicon", "lm", "grammar")
    }
    return data.model_copy(update={"root": root, **parts}), language.model_copy(update=files)


def _suggest_file(missing: Path) -> str:
    names = [path.name for path in missing.parent.glob("*")] if missing.parent.is_dir() else []
    advice = suggest(missing.name, names)
    return advice if advice.startswith("Did") else "Paths are relative to data.root, or the spec."
