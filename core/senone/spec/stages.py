"""A spec's stages: their components, what they take from one another, and whether it all fits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from senone.errors import Problem, suggest
from senone.interfaces import ALIGNMENTS, Kind, TrainingOptions
from senone.plugins import installed

from .choices import Choice, ModelChoice, choose, choose_model, choose_several, written_path
from .document import Node
from .schema import NETWORK_NAME, STAGE_KEYS, STAGE_KINDS, StageSection
from .validation import validate

DEFAULTS: Mapping[Kind, str] = {"parallelizer": "threads", "decoder": "viterbi"}
NETWORK_DEFAULTS: Mapping[Kind, str] = {"frontend": "fbank", "loss": "ctc", "optimizer": "adamw"}
ALIGNED_NETWORK_LOSS = "cross-entropy"


@dataclass(frozen=True)
class Stage:
    name: str
    model: ModelChoice
    components: Mapping[Kind, Choice]
    """The loss, optimizer and parallelizer; and the frontend, unless it takes `features_from`."""
    augment: tuple[Choice, ...]
    training: TrainingOptions
    align_with: str | None
    features_from: str | None
    init_from: str | Path | None
    """An earlier stage, or a finished run."""
    node: Node

    @property
    def choices(self) -> tuple[Choice, ...]:
        return (*self.model.parts, *self.components.values(), *self.augment)

    def resolved(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "align_with": self.align_with,
            "features_from": self.features_from,
            "init_from": self.init_from and str(self.init_from),
            "model": self.model.resolved(),
            "frontend": None,
            **{str(kind): choice.resolved() for kind, choice in self.components.items()},
            "augment": [choice.resolved() for choice in self.augment],
            "training": self.training.model_dump() if self.model.is_network else None,
        }


def read_stages(document: Node, decoder: Choice | None, problems: list[Problem]) -> list[Stage]:
    """Those that have no problem."""
    stages: dict[str, Stage | None] = {}
    for where, node in _stage_nodes(document, problems):
        before = len(problems)
        name, stage = _stage(node, where, stages, problems)
        if stage and decoder:
            problems += _misfits(stage, decoder, where)
        stages[name] = stage if len(problems) == before else None
    return [stage for stage in stages.values() if stage]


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


def _stage(
    node: Node, where: str, earlier: Mapping[str, Stage | None], problems: list[Problem]
) -> tuple[str, Stage | None]:
    section = validate(StageSection, node, where, problems)
    model = choose_model(node, where, problems)
    if section is None:
        return "", None
    kinds = [kind for kind in STAGE_KINDS[1:] if kind != "frontend" or not section.features_from]
    defaults = _defaults(model, section)
    chosen = {
        kind: choose(kind, node, where, defaults.get(kind), problems)
        for kind in kinds
        if model or node.child(kind)
    }
    augment = choose_several("augmentation", "augment", node, where, problems)
    training_node = node.child("training") or Node(None, node.place)
    training = validate(TrainingOptions, training_node, f"{where}.training", problems)
    name = section.name or (NETWORK_NAME if isinstance(section.model, list) else "")
    name = name or (model.parts[0].registration.name if model else "")
    origin: str | Path | None = section.init_from
    if origin and origin not in earlier:
        origin = written_path(origin, node.nearest(("init_from",)).place)
    for key, message in _faults(name, section, model, origin, earlier):
        problems.append(
            Problem(f"{where}.{key}: {message}".lstrip("."), node.nearest((key,)).place)
        )
    found = {kind: choice for kind, choice in chosen.items() if choice}
    if not (model and training) or augment is None or len(found) < len(kinds):
        return name, None
    sources = section.align_with, section.features_from, origin
    return name, Stage(name, model, found, augment, training, *sources, node)


def _defaults(model: ModelChoice | None, section: StageSection) -> dict[Kind, str]:
    defaults = dict(DEFAULTS)
    if model and model.is_network:
        defaults |= NETWORK_DEFAULTS
        defaults |= {"loss": ALIGNED_NETWORK_LOSS} if section.align_with else {}
    for part in model.parts if model else ():
        defaults |= part.registration.defaults
    return defaults


def _faults(
    name: str,
    section: StageSection,
    model: ModelChoice | None,
    origin: str | Path | None,
    earlier: Mapping[str, Stage | None],
) -> Iterator[tuple[str, str]]:
    """Each with its key."""
    names = [*filter(None, earlier)]
    if name in names:
        yield "name", f'An earlier stage is called "{name}". Give each its own name.'
    for key in ("align_with", "features_from"):
        if (source := getattr(section, key)) and source not in names:
            yield key, f'No earlier stage is "{source}". {suggest(source, names)}'
    if isinstance(origin, Path) and not origin.is_dir():
        yield (
            "init_from",
            f'No earlier stage is "{section.init_from}", and there is no run {origin}.',
        )
    if section.features_from and section.frontend:
        yield (
            "frontend",
            f'The features come from "{section.features_from}". Remove one of the two.',
        )
    for key in ("training", "init_from"):
        if getattr(section, key) and model and not model.is_network:
            yield (
                key,
                f"This is for networks, and {model.parts[0].registration.name} is none. Remove it.",
            )


def _misfits(stage: Stage, decoder: Choice, where: str) -> Iterator[Problem]:
    chosen = [choice.registration for choice in (*stage.choices, decoder)]
    provided = frozenset([ALIGNMENTS] if stage.align_with or stage.init_from else []).union(
        *(component.provides for component in chosen)
    )
    for component in chosen:
        if lacking := component.needs - provided:
            others = (entry.registration for entry in installed().entries)
            fitting = sorted(
                o.name for o in others if o.kind == component.kind and o.needs <= provided
            )
            remedy = f"Use {' or '.join(fitting)}." if fitting else "No installed one fits."
            if lacking == {ALIGNMENTS}:
                instead = f" Or use {' or '.join(fitting)}." if fitting else ""
                remedy = f"Put a gmm stage before this one, and name it in align_with.{instead}"
            yield Problem(
                f'{where or component.kind}: The {component.kind} "{component.name}" needs '
                f"{' and '.join(sorted(lacking))}, which nothing in this stage provides. {remedy}",
                stage.node.nearest((component.kind,)).place,
            )
