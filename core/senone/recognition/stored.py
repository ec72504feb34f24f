"""Taking a stage's recogniser out of a run."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from senone.errors import Problem, SenoneError, suggest
from senone.graph.compilation import load_graph, save_graph
from senone.interfaces import AnyDecoder, AnyModel, Graph, Place
from senone.run import Run, restore_state
from senone.spec.choices import choose, choose_model
from senone.spec.document import Node
from senone.spec.merging import apply_settings, listed
from senone.storage import load_arrays

GRAPH_VERSION = 1
"""Raise it when a change to compilation would give other graphs, to retire the cached ones."""


def stage_record(manifest: dict[str, Any], name: str | None, run: Run) -> dict[str, Any]:
    stages = {stage["name"]: stage for stage in manifest["stages"]}
    if name is not None and name not in stages:
        raise SenoneError(f'There is no stage "{name}". {suggest(name, stages)}', Place(run.folder))
    return dict(stages[name or [*stages][-1]])


def feeder_name(manifest: dict[str, Any], record: dict[str, Any]) -> str | None:
    names, name = [stage["name"] for stage in manifest["stages"]], record.get("features_from")
    if name is not None and names.index(name) >= names.index(record["name"]):
        raise ValueError(f"{name} is no earlier stage")
    return None if name is None else str(name)


def restore_stage(
    record: dict[str, Any], settings: Sequence[str], run: Run
) -> tuple[Any, AnyModel, AnyDecoder]:
    """The frontend, if it has its own, the model, and the decoder with any settings laid over."""
    for setting in listed(settings):
        if setting.partition("=")[0].split(".")[0].strip() != "decoder":
            message = "Only the decoder can be set for a trained model, as in decoder.beam=13."
            raise SenoneError(message, Place(f"--set {setting}"))
    stored = {kind: record[kind] for kind in ("frontend", "model", "decoder")}
    document = apply_settings(_as_node(stored, Place(run.manifest_path)), settings)
    problems: list[Problem] = []
    chosen = {"model": choose_model(document, "", problems)}
    own = (
        {}
        if record.get("features_from")
        else {"frontend": choose("frontend", document, "", None, problems)}
    )
    decoder = choose("decoder", document, "", None, problems)
    if problems or decoder is None:
        raise SenoneError(problems)
    parts = {kind: choice.create() for kind, choice in {**own, **chosen}.items() if choice}
    path = run.model_path(record["name"], record["key"])
    arrays, facts = load_arrays(path)
    restore_state(arrays, facts["versions"], path, **parts)
    return parts.get("frontend"), parts["model"], decoder.create()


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
