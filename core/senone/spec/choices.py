"""The components that a spec names, each with its validated options."""

import os
import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from senone.errors import Problem, SenoneError, suggest
from senone.interfaces import NETWORK, Kind, Options, Place, Registration
from senone.plugins import Entry, installed

from .document import Node
from .validation import validate


class MissingFile(Problem):
    """One that a component's option names."""


@dataclass(frozen=True)
class Choice:
    """A component with its options."""

    entry: Entry
    options: Options

    @property
    def registration(self) -> Registration:
        return self.entry.registration

    def create(self) -> Any:
        return self.entry.create(self.options)

    def resolved(self) -> dict[str, Any]:
        return {"use": self.registration.name, **self.options.model_dump(mode="json")}


@dataclass(frozen=True)
class ModelChoice:
    """A whole model, or the blocks of a network."""

    parts: tuple[Choice, ...]

    @property
    def is_network(self) -> bool:
        return NETWORK in self.parts[0].registration.provides

    def create(self) -> Any:
        made = [part.create() for part in self.parts]
        # By name, so that nothing else waits for torch or needs it installed.
        return (
            pkgutil.resolve_name("senone.neural.network:Network")(made)
            if self.is_network
            else made[0]
        )

    def resolved(self) -> Any:
        parts = [part.resolved() for part in self.parts]
        return parts if self.is_network else parts[0]


@dataclass(frozen=True)
class LossChoice:
    """One loss, or several to be summed."""

    parts: tuple[Choice, ...]

    def needs(self, what: str) -> bool:
        return any(what in part.registration.needs for part in self.parts)

    def create(self) -> Any:
        made = [part.create() for part in self.parts]
        return pkgutil.resolve_name("senone.neural.loss:Multitask")(made) if made[1:] else made[0]

    def resolved(self) -> Any:
        parts = [part.resolved() for part in self.parts]
        return parts if parts[1:] else parts[0]


def choose(
    kind: Kind, parent: Node, where: str, default: str | None, problems: list[Problem]
) -> Choice | None:
    node, where = parent.child(kind) or Node(None, parent.place), f"{where}.{kind}".lstrip(".")
    return _choose(kind, node, where, default, problems)


def choose_several(
    kind: Kind, key: str, parent: Node, where: str, problems: list[Problem]
) -> tuple[Choice, ...] | None:
    """A list of components, or just one. None if any has a problem."""
    node, where = parent.child(key) or Node(None, parent.place), f"{where}.{key}".lstrip(".")
    members = {} if node.value is None else {where: node}
    if isinstance(node.value, list):
        members = {f"{where}[{number}]": member for number, member in enumerate(node.value)}
    found = [_choose(kind, member, path, None, problems) for path, member in members.items()]
    return tuple(choice for choice in found if choice) if all(found) else None


def choose_model(parent: Node, where: str, problems: list[Problem]) -> ModelChoice | None:
    parts = choose_several("model", "model", parent, where, problems)
    if parts is None:
        return None
    whole = [part.registration.name for part in parts if NETWORK not in part.registration.provides]
    if len(parts) == 1 or (parts and not whole):
        return ModelChoice(parts)
    message = f"Name one model. {suggest('', installed().names('model'))}"
    if parts:
        message = (
            f'"{whole[0]}" is a whole model, not a block. Give it a stage of its own, and join the'
            " stages with align_with or features_from."
        )
    place = parent.nearest(("model",)).place
    problems.append(Problem(f"{f'{where}.model'.lstrip('.')}: {message}", place))
    return None


def choose_loss(
    parent: Node, where: str, default: str | None, problems: list[Problem]
) -> LossChoice | None:
    node = parent.child("loss")
    if not (node and isinstance(node.value, list) and node.value):
        one = choose("loss", parent, where, default, problems)
        return LossChoice((one,)) if one else None
    parts = choose_several("loss", "loss", parent, where, problems)
    if parts and len({part.registration.name for part in parts}) < len(parts):
        message = "List each loss once, and give it a weight."
        problems.append(Problem(f"{f'{where}.loss'.lstrip('.')}: {message}", node.place))
        return None
    return LossChoice(parts) if parts else None


def written_path(path: Path | str, place: Place, root: Path | None = None) -> Path:
    """A path in a file is relative to `root` or else that file; in a setting, to here."""
    base = (root or place.file.parent) if isinstance(place.file, Path) else Path()
    try:
        whole = (base / os.path.expanduser(path)).resolve()  # noqa: PTH111
        whole.exists()
    except (OSError, ValueError, RuntimeError) as error:  # The last is for a loop of links.
        cause = getattr(error, "strerror", None) or error
        raise SenoneError(f"This path cannot be used: {cause}.", place) from None
    return whole


def _choose(
    kind: Kind, node: Node, where: str, default: str | None, problems: list[Problem]
) -> Choice | None:
    """A component is a name, or a mapping of `use` and options. Without `use`, the default."""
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
    if valid is None:
        return None
    places = {key: node.nearest((key,)).place for key, value in valid if isinstance(value, Path)}
    paths = {key: written_path(getattr(valid, key), place) for key, place in places.items()}
    problems += [
        MissingFile(
            f"{where}.{key}: There is no {path}. This path is relative to the spec.", places[key]
        )
        for key, path in paths.items()
        if not path.exists()
    ]
    return Choice(entry, valid.model_copy(update=paths))
