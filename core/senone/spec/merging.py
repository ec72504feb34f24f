"""Laying `extends:` and `--set` over a spec."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from senone.errors import SenoneError, suggest
from senone.interfaces import Place

from .document import MOST_DEPTH, TOO_DEEP, Node, parse_document, read_document
from .schema import COMPONENT_KEYS, LIST_KEYS, NETWORK_NAME, STAGE_KEYS


def read_with_bases(path: Path, extended: tuple[Path, ...] = ()) -> Node:
    document = read_document(path)
    if not isinstance(document.value, dict):
        raise SenoneError("A spec has keys such as data: and model:.", Place(path))
    base = document.value.pop("extends", None)
    if base is None:
        return document
    if not isinstance(base.value, str) or not os.path.isfile(path.parent / base.value):  # noqa: PTH113
        raise SenoneError(f"extends: there is no spec {base.plain()} beside this one.", base.place)
    if path.resolve() in extended:
        raise SenoneError("extends: this spec ends up extending itself.", base.place)
    if len(extended) == MOST_DEPTH:
        raise SenoneError(f"extends: a spec may build on {MOST_DEPTH} others.", base.place)
    below = read_with_bases(path.parent / base.value, (*extended, path.resolve()))
    if ("stages" in below.value) != ("stages" in document.value):
        below, document = _with_stages(below), _with_stages(document, named_after=below)
    return merge(below, document)


def merge(base: Node, over: Node, key: str = "") -> Node:
    """Mappings merge by key and stages by name. Naming another component drops the old options."""
    if key == "stages" and isinstance(base.value, list) and isinstance(over.value, list):
        stages = {_stage_name(stage): stage for stage in base.value}
        for stage in over.value:
            name = _stage_name(stage)
            stages[name] = merge(stages[name], stage) if name in stages else stage
        return Node([*stages.values()], over.place)
    names_one = not isinstance(over.value, dict) or "use" in over.value
    if key in LIST_KEYS and isinstance(base.value, list):
        return over if names_one else _merge_into_list(base, over, key)
    if key in (*COMPONENT_KEYS, *LIST_KEYS):
        base, over = _spelled_out(base), _spelled_out(over)
        old, new = base.child("use"), over.child("use")
        if old and new and old.value != new.value:
            return over
    elif key in ("train", "dev", "test") and isinstance(over.value, dict):
        base = _spelled_out(base, "path")
    if not (isinstance(base.value, dict) and isinstance(over.value, dict)):
        return over
    merged = dict(base.value)
    for name, node in over.value.items():
        merged[name] = merge(merged[name], node, name) if name in merged else node
    return Node(merged, base.place)


def _merge_into_list(base: Node, over: Node, key: str) -> Node:
    """A member is picked by its name, or by its position from 0."""
    members = [*base.value]
    names = [str((_spelled_out(member).child("use") or member).plain()) for member in members]
    for name, change in over.value.items():
        found = [n for n, own in enumerate(names) if name in (own, str(n))]
        if len(found) != 1:
            choices = ", ".join(f"{key}[{n}] ({own})" for n, own in enumerate(names))
            raise SenoneError(f'"{name}" does not pick one of {choices}.', change.place)
        members[found[0]] = merge(members[found[0]], change, key)
    return Node(members, base.place)


def listed(settings: Sequence[str]) -> Sequence[str]:
    return [settings] if isinstance(settings, str) else settings


def apply_settings(document: Node, settings: Sequence[str]) -> Node:
    """Each setting is `dotted.key=VALUE`, the value being YAML."""
    for setting in listed(settings):
        key, equals, text = setting.partition("=")
        place, keys = Place(f"--set {key}"), re.sub(r"\[(\d+)\]", r".\1", key.strip()).split(".")
        if not equals or not all(keys):
            raise SenoneError("Write a setting as KEY=VALUE, such as decoder.beam=13.", place)
        if len(keys) > MOST_DEPTH:
            raise SenoneError(TOO_DEEP, place)
        # Only brackets and quotes are parsed, so that a path may hold a # or a colon.
        structured = text.lstrip()[:1] in tuple("[{'\"") or not set(text) & set("#:&*!|>%@`")
        value = parse_document(text, place.file) if structured else Node(text, place)
        if keys[0] == "stages" or (keys[0] in STAGE_KEYS and "stages" in document.value):
            document = _set_in_stage(_with_stages(document), keys, value)
        else:
            document = merge(document, _nest(keys, value))
    return document


def _set_in_stage(document: Node, keys: list[str], value: Node) -> Node:
    stages = document.child("stages")
    if keys == ["stages"] or stages is None or not isinstance(stages.value, list):
        return Node(document.value | _nest(keys, value).value, document.place)
    names = [_stage_name(stage) for stage in stages.value]
    if keys[0] != "stages":
        if len(names) != 1:
            raise SenoneError(f"Name the stage, as in stages.NAME.{'.'.join(keys)}.", value.place)
        keys = ["stages", names[0], *keys]
    if keys[1] not in names:
        raise SenoneError(f'There is no stage "{keys[1]}". {suggest(keys[1], names)}', value.place)
    index = names.index(keys[1])
    stages.value[index] = merge(stages.value[index], _nest(keys[2:], value))
    return document


def _nest(keys: Sequence[str], value: Node) -> Node:
    return Node({keys[0]: _nest(keys[1:], value)}, value.place) if keys else value


def _spelled_out(node: Node, key: str = "use") -> Node:
    return Node({key: node}, node.place) if isinstance(node.value, str) else node


def _stage_name(stage: Node) -> str:
    model = stage.child("model")
    name = stage.child("name") or (model and _spelled_out(model).child("use"))
    if name:
        return str(name.plain())
    return NETWORK_NAME if model and isinstance(model.value, list) else ""


def _with_stages(document: Node, named_after: Node | None = None) -> Node:
    """The same spec with its one stage listed under `stages:`."""
    own = {key: node for key, node in document.value.items() if key in STAGE_KEYS}
    if "stages" in document.value or not own:
        return document
    below = named_after and named_after.child("stages")
    if below and isinstance(below.value, list) and below.value:
        own.setdefault("name", Node(_stage_name(below.value[-1]), document.place))
    rest = {key: node for key, node in document.value.items() if key not in STAGE_KEYS}
    return Node(
        rest | {"stages": Node([Node(own, document.place)], document.place)}, document.place
    )
