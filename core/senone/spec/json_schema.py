"""A JSON Schema of specs with the installed components, for completion in editors.

It is for help and not for checking: it requires nothing, since a spec may extend another.
"""

from typing import Any

from pydantic import BaseModel

from senone.interfaces import Kind, TrainingOptions
from senone.plugins import installed

from .schema import (
    LIST_KEYS,
    STAGE_KINDS,
    DataSection,
    LanguageSection,
    Sections,
    Source,
    StageSection,
)

Schema = dict[str, Any]


def spec_schema() -> Schema:
    shared: Schema = {}

    def of(model: type[BaseModel]) -> Schema:
        prefix = f"{model.__module__}.{model.__name__}."
        schema = model.model_json_schema(ref_template=f"#/$defs/{prefix}{{model}}")
        shared.update({prefix + name: own for name, own in schema.pop("$defs", {}).items()})
        return {key: value for key, value in schema.items() if key not in ("required", "title")}

    def component(kind: Kind) -> Schema:
        entries = [
            entry.registration for entry in installed().entries if entry.registration.kind == kind
        ]
        names = [{"const": own.name, "description": own.summary} for own in entries]
        mappings = [of(own.options) for own in entries]
        for mapping, name in zip(mappings, names, strict=True):
            mapping["properties"]["use"] = name
        shared[kind] = {"anyOf": [*names, *mappings, {"type": "null"}]}
        return {"$ref": f"#/$defs/{kind}"}

    keys: dict[str, Kind] = {**{kind: kind for kind in STAGE_KINDS}, "augment": "augmentation"}
    own = {
        key: _listed(component(kind)) if key in LIST_KEYS else component(kind)
        for key, kind in keys.items()
    }
    own["training"] = of(TrainingOptions)
    stage, top, data = of(StageSection), of(Sections), of(DataSection)
    stage["properties"] |= own
    source = {"anyOf": [{"type": ["string", "number", "null"]}, of(Source)]}
    data["properties"] |= {part: _listed(source) for part in ("train", "dev", "test")}
    top["properties"] |= own | {
        "data": data,
        "language": of(LanguageSection),
        "stages": {"type": "array", "items": stage},
        "decoder": component("decoder"),
        "extends": {"type": "string", "description": "Another spec, which this one changes."},
    }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **top, "$defs": shared}


def _listed(item: Schema) -> Schema:
    return {"anyOf": [item, {"type": "array", "items": item}]}
