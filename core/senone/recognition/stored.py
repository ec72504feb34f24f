"""Taking a stage's components out of a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from senone.errors import Problem, SenoneError, suggest
from senone.interfaces import AnyModel, Place
from senone.language.variants import Variants
from senone.run import Run, restore_state
from senone.spec.choices import MissingFile, choose, choose_model
from senone.spec.document import as_node
from senone.storage import load_arrays

CACHE_VERSION = 2
"""Raise it when a change to compilation would give other graphs, to retire the cached ones."""


def stage_record(manifest: dict[str, Any], name: str | None, run: Run) -> dict[str, Any]:
    stages = {stage["name"]: stage for stage in manifest["stages"]}
    if name is not None and name not in stages:
        raise SenoneError(f'There is no stage "{name}". {suggest(name, stages)}', Place(run.folder))
    record: dict[str, Any] = stages[name or [*stages][-1]]
    return record


@contextmanager
def changing(run: Run, stage: str | None) -> Iterator[dict[str, Any]]:
    """A stage's record, which is then written back."""
    with run.writing():
        yield stage_record(manifest := run.manifest(), stage, run)
        run.write_manifest(manifest)


def feeder_name(manifest: dict[str, Any], record: dict[str, Any]) -> str | None:
    names, name = [stage["name"] for stage in manifest["stages"]], record.get("features_from")
    if name is not None and names.index(name) >= names.index(record["name"]):
        raise ValueError(f"{name} is no earlier stage")
    return None if name is None else str(name)


def restore_stage(record: dict[str, Any], run: Run) -> tuple[Any, AnyModel, Variants]:
    """The frontend, if it has its own, the model, and the pronunciations that it heard."""
    stored = {kind: record[kind] for kind in ("frontend", "model")}
    document, problems = as_node(stored, Place(run.manifest_path)), list[Problem]()
    chosen: dict[str, Any] = {}
    if not record.get("features_from"):
        chosen["frontend"] = choose("frontend", document, "", None, problems)
    chosen["model"] = choose_model(document, "", problems)
    # What the components took from files, they have stored.
    if problems := [problem for problem in problems if not isinstance(problem, MissingFile)]:
        raise SenoneError(problems)
    parts = {kind: choice.create() for kind, choice in chosen.items()}
    if "frontend" in parts:
        parts["model"].start_with(parts["frontend"].blocks())
    path = run.model_path(record["name"], record["key"])
    arrays, facts = load_arrays(path)
    restore_state(arrays, facts["versions"], path, **parts)
    return parts.get("frontend"), parts["model"], facts.get("variants", {})


def cache_path(folder: Path, kind: str, key: str) -> Path:
    if not key.isalnum():  # It comes from the manifest, which must not choose where we write.
        raise SenoneError(f"This run is damaged: {key!r} is no hash.", Place(folder.parent))
    return folder / f"{kind}{CACHE_VERSION}-{key}.safetensors"
