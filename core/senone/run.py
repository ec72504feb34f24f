"""A run's folder: what it holds, who may write it, and when it counts as finished."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from senone.errors import SenoneError
from senone.files import PARTIAL, numbered_lines, read_text, write_text
from senone.interfaces import AnyComponent, Place, State
from senone.storage import nested, part_of

FORMAT_VERSION = 3
LONGEST_MANIFEST = 100_000_000
DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


@dataclass(frozen=True)
class Run:
    """Stored files are named for a hash of all that made them, so none is ever changed.

    The manifest names those in use. Writing it is the one step that finishes a run.
    """

    folder: Path

    @property
    def manifest_path(self) -> Path:
        return self.folder / "run.json"

    @property
    def lock_path(self) -> Path:
        """It marks a folder that training has begun in."""
        return self.folder / ".lock"

    def model_path(self, stage: str, key: str) -> Path:
        return self.folder / "stages" / f"{stage}-{key}.safetensors"

    def language_path(self, key: str) -> Path:
        return self.folder / "stages" / f"language-{key}.safetensors"

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    def files(self) -> list[Path]:
        """Those that decoding needs."""
        return [self.manifest_path, *self.folder.glob("stages/*")]

    def manifest(self) -> dict[str, Any]:
        path = self.manifest_path
        if not path.is_file():
            if self.lock_path.exists():
                message = "This run has not finished. Run its `senone train` command again."
            elif not self.folder.exists():
                message = "This is not a run: there is no such folder or file."
            else:
                message = "This is not a run: it has no run.json. `senone train` makes one."
            raise SenoneError(message, Place(self.folder))
        text = read_text(path, LONGEST_MANIFEST, "A run's manifest")
        try:
            manifest: dict[str, Any] = json.loads(text)
            newer = manifest["format"] > FORMAT_VERSION
        except DAMAGE as error:
            raise SenoneError(f"This file is damaged: {_cause(error)}", Place(path)) from None
        if newer:
            raise SenoneError(
                f"This run has format {manifest['format']}, and this Senone reads up to"
                f" {FORMAT_VERSION}. Upgrade Senone.",
                Place(path),
            )
        with blaming_damage(path):
            _require_numbers(manifest["stages"])
        return manifest

    def listing(self, name: str) -> list[dict[str, Any]]:
        """The rows of `NAME.jsonl`, if there is one."""
        rows = []
        for place, line in self._lines(name):
            try:
                rows.append(json.loads(line))
            except DAMAGE as error:
                raise SenoneError(f"This line is damaged: {_cause(error)}", place) from None
        return rows

    def metrics(self) -> list[dict[str, Any]]:
        """They are added as training goes, so one that a kill cut short is passed over."""
        rows = []
        for _, line in self._lines("metrics"):
            with suppress(ValueError):
                rows.append(json.loads(line))
        return rows

    def _lines(self, name: str) -> Iterator[tuple[Place, str]]:
        if (path := self.folder / f"{name}.jsonl").exists():
            yield from ((Place(path, number), line) for number, line in numbered_lines(path))

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        whole = {"format": FORMAT_VERSION} | manifest | {"format": FORMAT_VERSION}
        write_text(self.manifest_path, json.dumps(whole, indent=2, ensure_ascii=False) + "\n")

    def finish(self, manifest: dict[str, Any], in_use: set[str]) -> None:
        """Write the manifest, then delete the stored files whose hashes are not `in_use`."""
        self.write_manifest(manifest)
        stored = "*-" + "[0-9a-f]" * 16 + ".*"
        for path in (*self.folder.glob(f"stages/{stored}"), *self.folder.glob(f"cache/{stored}")):
            if path.stem[-16:] not in in_use or path.suffix == ".checkpoint":
                path.unlink()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the run against other commands. The system frees it if this one dies."""
        from filelock import FileLock, Timeout

        marker = self.lock_path
        ours = marker.exists() or self.manifest_path.exists()
        if self.folder.is_file() or (not ours and any(self.folder.glob("*"))):
            raise SenoneError(
                "This already holds something that is not a run. Choose another folder with -o.",
                Place(self.folder),
            )
        self.folder.mkdir(parents=True, exist_ok=True)
        marker.touch()
        lock = FileLock(self.folder / ".writing", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise SenoneError("Another command is writing this run.", Place(self.folder)) from None
        try:
            for leftover in self.folder.rglob(f".*{PARTIAL}"):
                leftover.unlink()
            yield
        finally:
            lock.release()


@contextmanager
def blaming_damage(where: Path) -> Iterator[None]:
    """For code that trusts what a run holds."""
    try:
        yield
    except DAMAGE as error:
        raise SenoneError(f"This run is damaged: {_cause(error)}", Place(where)) from error


def _require_numbers(stages: list[dict[str, Any]]) -> None:
    """Nothing else looks at the weights until a search is under way."""
    for stage in stages:
        for name, weight in (stage.get("weights") or {}).items():
            if not (isinstance(weight, int | float) and math.isfinite(weight)):
                raise ValueError(f"{name} is {weight!r}, which is no number")


def _cause(error: Exception) -> str:
    cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
    if isinstance(error, TypeError | AttributeError):
        cause = f"a value has the wrong type ({error})"
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
    return f"{cause.rstrip('.')}. Copy the run again, or train it again."


def seeded_run(folder: Path, seed: int) -> Run:
    return Run(folder / f"seed-{seed}")


def seeded_runs(folder: Path) -> list[Run]:
    """Those that `train --seeds` has put in a folder."""
    seeds = (path.name.removeprefix("seed-") for path in folder.glob("seed-*/"))
    return [seeded_run(folder, seed) for seed in sorted(map(int, filter(str.isdecimal, seeds)))]


def stored_state(**components: AnyComponent) -> tuple[State, dict[str, int]]:
    """The components' arrays, and the version of each one's state."""
    arrays = nested(**{name: component.state() for name, component in components.items()})
    return arrays, {name: component.state_version for name, component in components.items()}


def restore_state(
    arrays: State, versions: dict[str, int], path: Path, **components: AnyComponent
) -> None:
    for name, component in components.items():
        if versions[name] > component.state_version:
            message = f"The {name} was saved by a newer version of its plugin. Upgrade the plugin."
            raise SenoneError(message, Place(path))
        component.restore(part_of(arrays, name), versions[name])
