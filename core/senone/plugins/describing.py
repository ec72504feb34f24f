"""A component's options in words, for `plugins show` and the reference."""

import json
from dataclasses import dataclass
from typing import Any

from senone.interfaces import Options

HEADINGS = "Option", "Takes", "Default", "Meaning"
TYPE_NAMES = {"boolean": "true, false", "array": "list", "object": "mapping", "string": "text"}


@dataclass(frozen=True)
class OptionDescription:
    name: str
    takes: str
    default: str
    """A dash if it has no value unless one is given."""
    meaning: str


def describe_options(options: type[Options]) -> list[OptionDescription]:
    schema = options.model_json_schema()
    return [
        OptionDescription(
            name,
            _takes(field, schema.get("$defs", {})),
            "-" if field.get("default") is None else json.dumps(field["default"]).strip('"'),
            " ".join(field.get("description", "").split()),
        )
        for name, field in schema["properties"].items()
    ]


def _takes(field: dict[str, Any], shared: dict[str, Any]) -> str:
    field = shared.get(field.get("$ref", "").rpartition("/")[2], field)
    if "anyOf" in field:
        parts = (part for part in field["anyOf"] if part.get("type") != "null")
        return ", ".join(_takes(part, shared) for part in parts)
    if choices := [field["const"]] if "const" in field else field.get("enum"):
        return ", ".join(map(str, choices))
    name: str = field.get("format") or field.get("type", "")
    return TYPE_NAMES.get(name, name)
