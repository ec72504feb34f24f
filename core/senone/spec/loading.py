"""From a YAML file to a spec whose paths are whole and whose components are known to fit."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from senone.errors import Problem, SenoneError, suggest
from senone.interfaces import Kind, Options, Place
from senone.plugins import Entry, installed

from .document import KeyPath, Node
from .merging import apply_settings, read_with_bases
from .schema import STAGE_KEYS, STAGE_KINDS, DataSection, LanguageSection, Sections, StageSection
from .validation import validate

DEFAULTS: Mapping[Kind, str] = {"parallelizer": "threads", "decoder": "viterbi"}


@dataclass(frozen=True)
class Choice:
    """A component with its options."""

    entry: Entry
    options: Options

    def create(self) -> Any:
        return self.entry.create(self.options)

    def resolved(self) -> dict[str, Any]:
        return {"use": self.entry.registration.name, **self.options.model_dump(mode="json")}


@dataclass(frozen=True)
class Stage:
    name: str
    align_with: str | None
    components: Mapping[Kind, Choice]

    def resolved(self) -> dict[str, Any]:
        chosen = {str(kind): choice.resolved() for kind, choice in self.components.items()}
        return {"name": self.name, "align_with": self.align_with, **chosen}


@dataclass(frozen=True)
class Spec:
    data: DataSection
    language: LanguageSection
    stages: tuple[Stage, ...]
    decoder: Choice
    document: Node

    def place(self, *keys: str | int) -> Place:
        return self.document.nearest(keys).place

    def resolved(self) -> dict[str, Any]:
        """Every option, defaults included. It is itself a valid spec."""
        return {
            "data": self.data.model_dump(mode="json"),
            "language": self.language.model_dump(mode="json"),
            "stages": [stage.resolved() for stage in self.stages],
            "decoder": self.decoder.resolved(),
        }


def load_spec(
    path: Path, settings: Sequence[str] = (), tolerated: list[Problem] | None = None
) -> Spec:
    """Raises one error that lists every problem.

    With `tolerated`, problems go there instead so long as the data can still be checked.
    """
    document = apply_settings(read_with_bases(path), settings)
    problems: list[Problem] = []
    validate(Sections, document, "", problems)
    data = language = None
    if data_node := document.child("data"):
        data = validate(DataSection, data_node, "data", problems)
    language_node = document.child("language") or Node(None, document.place)
    language = validate(LanguageSection, language_node, "language", problems)
    missing: list[Problem] = []
    if data and language:
        data, language = _locate_files(document, data, language, missing)
    decoder = choose("decoder", document, "", DEFAULTS["decoder"], problems)
    stages: list[Stage] = []
    for where, node in _stage_nodes(document, problems):
        if stage := _stage(node, where, stages, problems):
            stages.append(stage)
            problems += _misfits(stage, decoder, node, where)
    problems = sorted(dict.fromkeys(problems + missing), key=_position)
    if missing or not (data and language and decoder) or (problems and tolerated is None):
        raise SenoneError(problems)
    if tolerated is not None:
        tolerated += problems
    return Spec(data, language, tuple(stages), decoder, document)


def choose(
    kind: Kind, parent: Node, where: str, default: str | None, problems: list[Problem]
) -> Choice | None:
    """A component is a name, or a mapping of `use` and options. Without `use`, the default."""
    node, where = parent.child(kind) or Node(None, parent.place), f"{where}.{kind}".lstrip(".")
    options = dict(node.value) if isinstance(node.value, dict) else {"use": node}
    use = options.pop("use", Node(None, node.place))
    name = default if use.value is None else use.plain()
    try:
        if not isinstance(name, str):
            raise SenoneError(f"Name one {kind}. {suggest('', installed().names(kind))}")
        entry = installed().find(kind, name)
    except SenoneError as error:
        problems.append(Problem(f"{where}: {error}", use.place))
        return None
    valid = validate(entry.registration.options, Node(options, node.place), where, problems, name)
    return Choice(entry, valid) if valid else None


def _position(problem: Problem) -> tuple[str, int]:
    return (str(problem.place.file), problem.place.line or 0) if problem.place else ("", 0)


def _stage_nodes(document: Node, problems: list[Problem]) -> Iterator[tuple[str, Node]]:
    own = {key: node for key, node in document.value.items() if key in STAGE_KEYS}
    stages = document.child("stages")
    if stages is None or stages.value is None:
        yield "", Node(own, document.place)
        return
    for key, node in own.items():
        problems.append(Problem(f"{key}: Move this into one of the stages.", node.place))
    for index, node in enumerate(stages.value if isinstance(stages.value, list) else []):
        name = node.child("name")
        yield f"stages.{name.plain()}" if name else f"stages[{index}]", node


def _stage(node: Node, where: str, earlier: list[Stage], problems: list[Problem]) -> Stage | None:
    section = validate(StageSection, node, where, problems)
    model = choose("model", node, where, None, problems)
    if section is None:
        return None
    defaults = {**DEFAULTS, **(model.entry.registration.defaults if model else {})}
    chosen = {
        kind: choose(kind, node, where, defaults.get(kind), problems)
        for kind in STAGE_KINDS[1:]
        if model or node.child(kind)
    }
    name = section.name or (model.entry.registration.name if model else "")
    names, prefix = [stage.name for stage in earlier], f"{where}." if where else ""
    if name and name in names:
        message = f'{prefix}name: An earlier stage is called "{name}". Give each its own name.'
        problems.append(Problem(message, node.nearest(("name",)).place))
    if (source := section.align_with) and source not in names:
        message = f'{prefix}align_with: No earlier stage is "{source}". {suggest(source, names)}'
        problems.append(Problem(message, node.nearest(("align_with",)).place))
    found = {kind: choice for kind, choice in {"model": model, **chosen}.items() if choice}
    return Stage(name, section.align_with, found)


def _misfits(stage: Stage, decoder: Choice | None, node: Node, where: str) -> Iterator[Problem]:
    if decoder is None or len(stage.components) < len(STAGE_KINDS):
        return
    chosen = [choice.entry.registration for choice in (*stage.components.values(), decoder)]
    provided = frozenset().union(*(component.provides for component in chosen))
    for component in chosen:
        if lacking := " and ".join(sorted(component.needs - provided)):
            others = (entry.registration for entry in installed().entries)
            fitting = [o.name for o in others if o.kind == component.kind and o.needs <= provided]
            remedy = f"Use {' or '.join(fitting)}." if fitting else "No installed one fits."
            yield Problem(
                f'{where or component.kind}: The {component.kind} "{component.name}" needs '
                f"{lacking}, which nothing in this stage provides. {remedy}",
                node.nearest((component.kind,)).place,
            )


def _locate_files(
    document: Node, data: DataSection, language: LanguageSection, problems: list[Problem]
) -> tuple[DataSection, LanguageSection]:
    """A path in a file is relative to `data.root` or else that file; in a setting, to here."""

    def locate(path: Path | None, keys: KeyPath, root: Path | None) -> Path | None:
        if path is None:
            return None
        place = document.nearest(keys).place
        base = (root or place.file.parent) if isinstance(place.file, Path) else Path()
        whole = (base / os.path.expanduser(path)).resolve()  # noqa: PTH111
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
        key: locate(getattr(language, key), ("language", key), root) for key in ("lexicon", "lm")
    }
    return data.model_copy(update={"root": root, **parts}), language.model_copy(update=files)


def _suggest_file(missing: Path) -> str:
    names = [path.name for path in missing.parent.glob("*")] if missing.parent.is_dir() else []
    advice = suggest(missing.name, names)
    return advice if advice.startswith("Did") else "Paths are relative to data.root, or the spec."
