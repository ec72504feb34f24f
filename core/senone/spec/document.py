"""YAML as plain values that remember where each was written."""

import io
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from senone.errors import SenoneError
from senone.files import read_text
from senone.interfaces import Place

MOST_CHARACTERS, MOST_VALUES, MOST_DEPTH = 1_000_000, 100_000, 32
LETTERS_PER_VALUE = 100
"""A long text counts as several values, as its aliases cost as much."""
CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
TOO_DEEP = f"A spec nests at most {MOST_DEPTH} deep."
NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?")
KeyPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Node:
    value: Any
    """A scalar, a list of nodes or a dict of nodes."""
    place: Place
    size: int = 1
    """The number of values within, counting those behind aliases."""
    depth: int = 0

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: child.plain() for key, child in self.value.items()}
        if isinstance(self.value, list):
            return [child.plain() for child in self.value]
        return self.value

    def child(self, key: str | int) -> "Node | None":
        if isinstance(self.value, list):
            return self.value[key] if isinstance(key, int) and key < len(self.value) else None
        return self.value.get(key) if isinstance(self.value, dict) else None

    def nearest(self, keys: KeyPath) -> "Node":
        """The deepest node along the keys, passing over those that a shorthand leaves out."""
        node = self
        for key in keys:
            node = node.child(key) or node
        return node


def read_document(path: Path) -> Node:
    text = read_text(path, MOST_CHARACTERS, "A spec")
    # Specs copied from web pages and word processors come with no-break spaces.
    return parse_document(text.replace("\N{NO-BREAK SPACE}", " "), path)


def parse_document(text: str, source: Path | str) -> Node:
    """Built from the parser's events, so that nothing can construct an object."""
    builder = _Builder(source)
    try:
        for event in YAML(typ="safe", pure=True).parse(text):
            builder.take(event)
    # The parser lets the others out for a wrong %YAML version, or an escape past Unicode.
    except (YAMLError, AssertionError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = str(getattr(error, "problem", None) or error).partition("\n")[0]
        advice = " Indent with spaces, not tabs." if "\\t" in cause else ""
        if "escape" in cause:
            advice = " Write a path with /, or in single quotes."
        place = builder.place(mark.line if mark else None)
        raise SenoneError(f"This is not valid YAML: {cause}.{advice}", place) from None
    documents = [node for node in builder.children[0] if node.value is not None]
    if len(documents) > 1:
        raise SenoneError("A spec is one YAML document. Remove the ---.", documents[1].place)
    return documents[0] if documents else Node(None, Place(source))


def as_yaml(values: Any) -> str:
    writer, text = YAML(), io.StringIO()
    writer.indent(mapping=2, sequence=4, offset=2)
    writer.width, writer.representer.ignore_aliases = 4096, lambda _: True
    writer.dump(values, text)
    return text.getvalue()


class _Builder:
    def __init__(self, source: Path | str) -> None:
        self.source = source
        self.opened: list[Any] = []
        self.children: list[list[Node]] = [[]]
        self.anchors: dict[str, Node] = {}

    def place(self, line: int | None) -> Place:
        numbered = isinstance(self.source, Path)
        return Place(self.source, line + 1 if numbered and line is not None else None)

    def take(self, event: Any) -> None:
        place = self.place(event.start_mark.line)
        if getattr(event, "tag", None):
            raise SenoneError(f"A spec is plain data. Remove the tag {event.tag}.", place)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                raise SenoneError(f"No anchor &{event.anchor} ends before this alias.", place)
            self.children[-1].append(self.anchors[event.anchor])
        elif isinstance(event, events.ScalarEvent):
            value = event.value if event.style or self._is_at_key() else _scalar(event.value)
            self._add(event, Node(value, place, 1 + len(event.value) // LETTERS_PER_VALUE))
        elif isinstance(event, events.CollectionStartEvent):
            if len(self.opened) == MOST_DEPTH:
                raise SenoneError(TOO_DEEP, place)
            self.opened.append(event)
            self.children.append([])
        elif isinstance(event, events.CollectionEndEvent):
            start, items = self.opened.pop(), self.children.pop()
            size = 1 + sum(item.size for item in items)
            if size > MOST_VALUES:
                raise SenoneError(f"Aliases expand this past {MOST_VALUES:,} values.", place)
            if (depth := 1 + max((item.depth for item in items), default=0)) > MOST_DEPTH:
                raise SenoneError(TOO_DEEP, place)
            value = _mapping(items) if isinstance(start, events.MappingStartEvent) else items
            self._add(start, Node(value, self.place(start.start_mark.line), size, depth))

    def _is_at_key(self) -> bool:
        """A key is a name, even if it is `null`, which is a word in German."""
        in_mapping = bool(self.opened) and isinstance(self.opened[-1], events.MappingStartEvent)
        return in_mapping and len(self.children[-1]) % 2 == 0

    def _add(self, event: Any, node: Node) -> None:
        self.children[-1].append(node)
        if event.anchor:
            self.anchors[event.anchor] = node


def _scalar(text: str) -> Any:
    """A number only if it would be written back the same. `010` and `1e-3` stay text, which an
    option that takes a number then converts."""
    if text.lower() in CONSTANTS:
        return CONSTANTS[text.lower()]
    if NUMBER.fullmatch(text):
        number = float(text) if "." in text else int(text)
        return number if str(number) == text else text
    return text


def _mapping(items: list[Node]) -> dict[str, Node]:
    mapping: dict[str, Node] = {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        if isinstance(key.value, list | dict):
            raise SenoneError("A key must be a plain name.", key.place)
        name = str(key.value)
        if name in mapping:
            raise SenoneError(f'"{name}" is already given at {mapping[name].place}.', key.place)
        mapping[name] = replace(value, place=key.place)
    return mapping


def as_node(value: Any, place: Place) -> Node:
    """For values that were not read from YAML."""
    if isinstance(value, dict):
        return Node({key: as_node(child, place) for key, child in value.items()}, place)
    if isinstance(value, list):
        return Node([as_node(child, place) for child in value], place)
    return Node(value, place)
