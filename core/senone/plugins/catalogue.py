"""The components that the installed plugins register."""

import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args

import pluggy

from senone.errors import SenoneError, suggest
from senone.interfaces import Kind, Options, Registration

from .registry import known_plugins

INTERFACE_VERSION = 1
"""Raised when a change would break plugins. One that declares none is for version 1."""
hookspec = pluggy.HookspecMarker("senone")
hookimpl = pluggy.HookimplMarker("senone")


class Hooks:
    @hookspec
    def senone_components(self) -> Iterable[Registration]:
        """List the plugin's components, importing nothing heavy."""
        raise NotImplementedError


@dataclass(frozen=True)
class Entry:
    plugin: str
    registration: Registration

    def create(self, options: Options | None = None) -> Any:
        try:
            factory = pkgutil.resolve_name(self.registration.factory)
        except Exception as error:
            raise SenoneError(load_failure(self.plugin, _describe(error))) from error
        return factory(options or self.registration.options())


@dataclass
class Catalogue:
    entries: list[Entry] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    """Why each plugin that failed to load did so."""

    @classmethod
    def discover(cls, points: Iterable[EntryPoint]) -> "Catalogue":
        catalogue = cls()
        # Keyed by module, so that a plugin installed beside its bundled copy counts once.
        for _, point in sorted({point.value: point for point in points}.items()):
            try:
                catalogue.entries += [Entry(point.name, item) for item in _registrations(point)]
            except Exception as error:
                catalogue.failures[point.name] = _describe(error)
        return catalogue

    def names(self, kind: Kind) -> list[str]:
        return sorted({e.registration.name for e in self.entries if e.registration.kind == kind})

    def find(self, kind: Kind, name: str) -> Entry:
        found = [
            entry
            for entry in self.entries
            if (entry.registration.kind, entry.registration.name) == (kind, name)
        ]
        if len(found) > 1:
            rivals = " and ".join(f'"{entry.plugin}"' for entry in found)
            raise SenoneError(
                f'The plugins {rivals} both provide the {kind} "{name}". Uninstall one of them.'
            )
        if not found:
            raise SenoneError(f'There is no {kind} "{name}". {self._remedy(kind, name)}')
        return found[0]

    def create_all(self, kind: Kind) -> Iterator[tuple[str, Any]]:
        """Each component of a kind that loads, with its default options."""
        for name in self.names(kind):
            entry = self.find(kind, name)
            try:
                yield name, entry.create()
            except SenoneError as error:
                self.failures[entry.plugin] = _describe(error.__cause__ or error)

    def _remedy(self, kind: Kind, name: str) -> str:
        known = next((own for own in known_plugins() if name in own.provides.get(kind, ())), None)
        if (plugin := known.name if known else name) in self.failures:
            return load_failure(plugin, self.failures[plugin])
        if known:
            return known.offer
        failed = (load_failure(*failure) for failure in self.failures.items())
        return " ".join([suggest(name, self.names(kind)), *failed])


def load_failure(plugin: str, cause: str) -> str:
    return f'The plugin "{plugin}" failed to load: {cause}'


def _registrations(point: EntryPoint) -> list[Registration]:
    # A manager each: pluggy's own loader stops at the first plugin that fails.
    manager = pluggy.PluginManager("senone")
    manager.add_hookspecs(Hooks)
    try:
        with redirect_stdout(sys.stderr):  # What a plugin prints is no result.
            module = point.load()
    except ImportError:  # It may want names that this version of the interface lacks.
        spec = find_spec(point.module.partition(".")[0])
        source = Path(spec.origin).read_text("utf-8") if spec and spec.origin else ""
        if declared := re.search(r"^SENONE_INTERFACE = (\d+)", source, re.MULTILINE):
            _require_interface(int(declared[1]))
        raise
    _require_interface(getattr(module, "SENONE_INTERFACE", 1))
    manager.register(module, point.name)
    manager.check_pending()
    found = [item for items in manager.hook.senone_components() for item in items]
    if not all(isinstance(item, Registration) for item in found):
        raise TypeError("senone_components must return Registration objects")
    for kind in {item.kind for item in found} - {*get_args(Kind)}:
        raise SenoneError(f'There is no kind "{kind}". {suggest(kind, get_args(Kind))}')
    return found


def _require_interface(version: object) -> None:
    if version != INTERFACE_VERSION:
        is_older = isinstance(version, int) and version < INTERFACE_VERSION
        raise SenoneError(
            f"It is for version {version} of the plugin interface, and this Senone has"
            f" {INTERFACE_VERSION}. Upgrade {'the plugin' if is_older else 'Senone'}."
        )


def _describe(error: BaseException) -> str:
    return str(error) if isinstance(error, SenoneError) else f"{type(error).__name__}: {error}"


@cache
def installed() -> Catalogue:
    return Catalogue.discover(entry_points(group="senone"))
