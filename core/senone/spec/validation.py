"""Checking a node against a pydantic model, and saying what is wrong in the user's terms."""

import reprlib
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from senone.errors import Problem, suggest

from .document import KeyPath, Node

Model = TypeVar("Model", bound=BaseModel)


def validate(
    model: type[Model], node: Node, where: str, problems: list[Problem], owner: str = ""
) -> Model | None:
    """Unknown keys are reported and dropped, so that the other problems are found too."""
    values = {} if node.value is None else node.plain()
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = error.errors()
    for fault in faults:
        keys = fault["loc"]
        message = _explain(model, dict(fault), owner)
        shown = keys[:-1] if fault["type"] in ("extra_forbidden", "missing") else keys
        path = _written(where, node, shown)
        problems.append(
            Problem(f"{path}: {message}" if path else message, node.nearest(keys).place)
        )
    if all(fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1 for fault in faults):
        known = {key: child for key, child in node.value.items() if key in model.model_fields}
        return validate(model, Node(known, node.place), where, problems, owner)
    return None


def _written(where: str, node: Node, keys: KeyPath) -> str:
    """The keys as the user wrote them, without those that a shorthand implies."""
    for key in keys:
        if child := node.child(key):
            where, node = f"{where}[{key}]" if isinstance(key, int) else f"{where}.{key}", child
    return where.lstrip(".")


def _explain(model: type[BaseModel], fault: dict[str, Any], owner: str) -> str:
    kind, keys, given = fault["type"], fault["loc"], fault["input"]
    if kind == "extra_forbidden":
        lacks = f"{owner} has no option" if owner else "There is no key"
        return f'{lacks} "{keys[-1]}". {suggest(str(keys[-1]), _fields_at(model, keys[:-1]))}'
    if kind == "missing":
        return f'"{keys[-1]}:" is missing. Add it.'
    if given is None and kind != "value_error":
        return "This has no value. Give it one, or remove it."
    if kind == "literal_error":
        choices = fault["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f'"{given}" is not a choice. {suggest(str(given), choices)}'
    if kind == "value_error":
        return f"{fault['ctx']['error']}."
    if kind in ("model_type", "dict_type"):
        return f"Expected keys with values here, not {reprlib.repr(given)}."
    if kind == "string_pattern_mismatch" and keys[-1] == "device":
        return f'"{given}" is not a device. Use auto, cpu, cuda or cuda:N.'
    if kind == "string_pattern_mismatch":
        return f'"{given}" will not do as a name. Use letters, digits and hyphens.'
    expected = fault["msg"].replace("Input should", "This should").split(", unable")[0]
    return f"{expected}, not {reprlib.repr(given)}."


def _fields_at(model: type[BaseModel], keys: KeyPath) -> list[str]:
    for key in keys:
        if field := model.model_fields.get(str(key)):
            model = next(iter(_models_in(field.annotation)), model)
    return list(model.model_fields)


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for part in get_args(annotation) for model in _models_in(part)]
