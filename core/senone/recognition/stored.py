"""Taking a stage's recogniser out of a run."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from senone.errors import Problem, SenoneError, suggest
from senone.graph.compilation import load_graph, save_graph
from senone.interfaces import Graph, Kind, Place
from senone.run import Run
from senone.spec.document import Node
from senone.spec.loading import Choice, choose
from senone.spec.merging import apply_settings, listed

GRAPH_VERSION = 1
"""Raise it when a change to compilation would give other graphs, to retire the cached ones."""


def stage_record(manifest: dict[str, Any], name: str | None, run: Run) -> dict[str, Any]:
    stages = {stage["name"]: stage for stage in manifest["stages"]}
    if name is not None and name not in stages:
        raise SenoneError(f'There is no stage "{name}". {suggest(name, stages)}', Place(run.folder))
    return dict(stages[name or [*stages][-1]])


def stored_choices(record: dict[str, Any], settings: Sequence[str], run: Run) -> dict[Kind, Choice]:
    """The stage's components as they were trained, with any settings laid over the decoder."""
    for setting in listed(settings):
        if setting.partition("=")[0].split(".")[0].strip() != "decoder":
            message = "Only the decoder can be set for a trained model, as in decoder.beam=13."
            raise SenoneError(message, Place(f"--set {setting}"))
    kinds: tuple[Kind, ...] = ("frontend", "model", "decoder")
    document = _as_node({kind: record[kind] for kind in kinds}, Place(run.manifest_path))
    document, problems = apply_settings(document, settings), list[Problem]()
    choices = {kind: choose(kind, document, "", None, problems) for kind in kinds}
    if problems:
        raise SenoneError(problems)
    return {kind: choice for kind, choice in choices.items() if choice}


def _as_node(value: Any, place: Place) -> Node:
    if isinstance(value, dict):
        return Node({key: _as_node(child, place) for key, child in value.items()}, place)
    if isinstance(value, list):
        return Node([_as_node(child, place) for child in value], place)
    return Node(value, place)


def graph_path(run: Run, key: str) -> Path:
    if not key.isalnum():  # It comes from the manifest, which must not choose where we write.
        raise SenoneError(f"This run is damaged: {key!r} is no hash.", Place(run.manifest_path))
    return run.cache_path(f"graph{GRAPH_VERSION}-{key}.safetensors")


def cached_graph(path: Path, compile_graph: Callable[[], Graph]) -> Graph:
    try:
        return load_graph(path)
    except SenoneError:
        graph = compile_graph()
    with suppress(OSError):  # A run that cannot be written still decodes.
        save_graph(path, graph)
    return graph
