"""A spec's stages: their components, what they take from one another, and whether it all fits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from senone.errors import Problem, suggest
from senone.interfaces import (
    ALIGNMENTS,
    FRAME_SCORES,
    LABEL_SCORES,
    TRAINED_HEADS,
    Kind,
    TrainingOptions,
)
from senone.plugins import installed

from .choices import (
    Choice,
    LossChoice,
    ModelChoice,
    choose,
    choose_loss,
    choose_model,
    choose_several,
    written_path,
)
from .document import Node, as_node
from .merging import merge
from .schema import NETWORK_NAME, STAGE_KEYS, STAGE_KINDS, StageSection
from .validation import validate

DEFAULTS: Mapping[Kind, str] = {"parallelizer": "threads", "decoder": "viterbi"}
NETWORK_DEFAULTS: Mapping[Kind, str] = {"frontend": "fbank", "loss": "ctc", "optimizer": "adamw"}
ALIGNED_NETWORK_LOSS = "cross-entropy"
USUAL_HYBRID = {
    "model": [
        {"use": "subsample", "factor": 3},
        {"use": "cnn", "channels": 176, "dilation": [1, 1, 1, 2, 2, 3], "dropout": 0.05},
        {"use": "multiframe", "frames": 3, "size": 112},
    ],
    "loss": {"use": ALIGNED_NETWORK_LOSS, "one_in": 3},
    "optimizer": {"use": "adamw", "lr": 0.007, "warmup": 0.03, "weight_decay": 0.15},
}
"""It won benchmarks/time_to_accuracy.py."""
SCORES = frozenset({FRAME_SCORES, LABEL_SCORES})


@dataclass(frozen=True)
class Stage:
    name: str
    model: ModelChoice
    loss: LossChoice
    components: Mapping[Kind, Choice]
    """The optimizer and parallelizer; and the frontend, unless it takes `features_from`."""
    augment: tuple[Choice, ...]
    training: TrainingOptions
    align_with: str | None
    features_from: str | None
    init_from: str | Path | None
    """An earlier stage, or a finished run."""
    node: Node
    retrained: "Stage | None"
    """The earlier stage whose heads it has, if it supplies none."""
    decoder: Choice = field(default=None)  # type: ignore[assignment]
    """The spec's, or else the stage's usual one. `read_stages` sets it."""

    @property
    def provides(self) -> frozenset[str]:
        given = [ALIGNMENTS] * bool(self.align_with or self.init_from)
        given += [TRAINED_HEADS] * bool(self.init_from)
        provided = frozenset(given).union(*(one.registration.provides for one in self.choices))
        return provided - SCORES | self.retrained.provides if self.retrained else provided

    @property
    def usual_decoder(self) -> str:
        if self.retrained:
            return self.retrained.usual_decoder
        wishes = (part.registration.defaults.get("decoder") for part in self.loss.parts)
        return next(filter(None, wishes), DEFAULTS["decoder"])

    @property
    def choices(self) -> tuple[Choice, ...]:
        return (*self.model.parts, *self.loss.parts, *self.components.values(), *self.augment)

    def resolved(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "align_with": self.align_with,
            "features_from": self.features_from,
            "init_from": self.init_from and str(self.init_from),
            "model": self.model.resolved(),
            "frontend": None,
            "loss": self.loss.resolved(),
            **{str(kind): choice.resolved() for kind, choice in self.components.items()},
            "augment": [choice.resolved() for choice in self.augment],
            "training": self.training.model_dump() if self.model.is_network else None,
        }


def read_stages(document: Node, problems: list[Problem]) -> tuple[list[Stage], Choice | None]:
    """Those that have no problem, and the spec's decoder."""
    stages: dict[str, Stage | None] = {}
    places, stage = {}, None
    for where, node in _stage_nodes(document, problems):
        before = len(problems)
        name, stage = _stage(node, where, stages, problems)
        stages[name], places[name] = stage if len(problems) == before else None, where
    usual = stage.usual_decoder if stage else DEFAULTS["decoder"]
    if not (decoder := choose("decoder", document, "", usual, problems)):
        return [], None
    given, fitting = document.child("decoder"), []
    is_named = given and (isinstance(given.value, str) or given.child("use"))
    for own in filter(None, stages.values()):
        chosen: Choice | None = decoder
        is_meant = is_named or usual == own.usual_decoder
        if own is not stage and not (is_meant and decoder.registration.needs <= own.provides):
            chosen = choose("decoder", Node({}, own.node.place), "", own.usual_decoder, problems)
        misfits = [*_misfits(own, chosen or decoder, places[own.name])]
        problems += misfits
        fitting += [replace(own, decoder=chosen)] if chosen and not misfits else []
    return fitting, decoder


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
    node = _with_usual_hybrid(_inheriting(node, earlier))
    section = validate(StageSection, node, where, problems)
    model = choose_model(node, where, problems)
    if section is None:
        return "", None
    kinds = [kind for kind in STAGE_KINDS[1:] if kind != "frontend" or not section.features_from]
    kinds.remove("loss")
    defaults, loss = _defaults(model, section), None
    if model or node.child("loss"):
        loss = choose_loss(node, where, defaults.get("loss"), problems)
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
    if not (model and loss and training) or augment is None or len(found) < len(kinds):
        return name, None
    sources = section.align_with, section.features_from, origin
    retrained = earlier.get(str(origin)) if loss.needs(TRAINED_HEADS) else None
    return name, Stage(name, model, loss, found, augment, training, *sources, node, retrained)


def _with_usual_hybrid(node: Node) -> Node:
    """For a stage that has alignments and says nothing of what to train on them."""
    if not node.child("align_with") or any(map(node.child, ("model", "loss", "init_from"))):
        return node
    return merge(as_node(USUAL_HYBRID, node.place), node)


def _inheriting(node: Node, earlier: Mapping[str, Stage | None]) -> Node:
    """A stage that starts from an earlier one and names no model has its model and features."""
    source = node.child("init_from")
    origin = earlier.get(source.value) if source and isinstance(source.value, str) else None
    if origin is None or node.child("model"):
        return node
    has_own = node.child("frontend") or node.child("features_from")
    keys = ("model",) if has_own else ("model", "frontend", "features_from")
    taken = {key: child for key in keys if (child := origin.node.child(key))}
    return Node(node.value | taken, node.place)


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
    provided = stage.provides | decoder.registration.provides
    for component in chosen:
        if lacking := component.needs - provided:
            others = (entry.registration for entry in installed().entries)
            names = (o.name for o in others if o.kind == component.kind and o.needs <= provided)
            fitting = sorted(names, key=lambda name: (name != DEFAULTS.get(component.kind), name))
            remedy = f"Use {' or '.join(fitting)}." if fitting else "No installed one fits."
            if TRAINED_HEADS in lacking:
                lacking = frozenset({TRAINED_HEADS})
                remedy = "Name an earlier stage or a run in init_from."
            if lacking == {ALIGNMENTS}:
                instead = f" Or use {' or '.join(fitting)}." if fitting else ""
                remedy = f"Put a gmm stage before this one, and name it in align_with.{instead}"
            yield Problem(
                f'{where or component.kind}: The {component.kind} "{component.name}" needs '
                f"{' and '.join(sorted(lacking))}, which nothing in this stage provides. {remedy}",
                stage.node.nearest((component.kind,)).place,
            )
