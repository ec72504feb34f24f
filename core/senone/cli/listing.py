"""`plugins list` and `plugins show`."""

import json
from typing import Any, get_args

from senone.errors import Problem, SenoneError, suggest
from senone.interfaces import Kind
from senone.plugins import Entry, installed
from senone.plugins.registry import known_plugins

from .console import out, plain, print_json, say, show_problem, table


def list_plugins(as_json: bool) -> None:
    catalogue, kinds = installed(), get_args(Kind)
    entries = sorted(
        catalogue.entries, key=lambda e: (kinds.index(e.registration.kind), e.registration.name)
    )
    present = {entry.plugin for entry in entries} | set(catalogue.failures)
    absent = [plugin for plugin in known_plugins() if plugin.name not in present]
    if as_json:
        available = {plugin.name: plugin.source for plugin in absent}
        components = [_facts(entry) for entry in entries]
        print_json({"components": components, "failed": catalogue.failures, "available": available})
        return
    listing = table("Kind", "Name", "Plugin", "What it is", left=4)
    for facts in map(_facts, entries):
        listing.add_row(*(plain(value, "bold" * (key == "name")) for key, value in facts.items()))
    out.print(listing)
    for plugin in absent:
        say(f"Not installed: {plugin.name} ({plugin.summary}). To add it, {plugin.install_hint}")
    for name, cause in catalogue.failures.items():
        show_problem(Problem(f'The plugin "{name}" failed to load: {cause}'))
    for kind, name in dict.fromkeys((e.registration.kind, e.registration.name) for e in entries):
        try:
            catalogue.find(kind, name)
        except SenoneError as rivalry:
            show_problem(rivalry.problems[0])


def show(name: str, as_json: bool) -> None:
    catalogue = installed()
    entries = [e for e in catalogue.entries if name in (e.plugin, e.registration.name)]
    if name in catalogue.failures:
        raise SenoneError(f'The plugin "{name}" failed to load: {catalogue.failures[name]}')
    if not entries:
        names = {name for e in catalogue.entries for name in (e.plugin, e.registration.name)}
        raise SenoneError(f'Nothing called "{name}" is installed. {suggest(name, names)}')
    schemas = [entry.registration.options.model_json_schema() for entry in entries]
    if as_json:
        print_json([_facts(e) | {"options": s} for e, s in zip(entries, schemas, strict=True)])
        return
    for facts, schema in zip(map(_facts, entries), schemas, strict=True):
        say("{kind} {name}, from the plugin {plugin}".format_map(facts), "bold")
        say(f"{facts['summary']}.")
        options = table("Option", "Takes", "Default", "Meaning", left=4)
        for option, field in schema["properties"].items():
            default = json.dumps(field["default"]).strip('"') if "default" in field else ""
            meaning = " ".join(field.get("description", "").split())
            options.add_row(
                *map(plain, (option, _takes(field), default.replace("null", "-"), meaning))
            )
        out.print(options if options.rows else "It has no options.")
        say("")


def _facts(entry: Entry) -> dict[str, Any]:
    item = entry.registration
    return {"kind": item.kind, "name": item.name, "plugin": entry.plugin, "summary": item.summary}


def _takes(field: dict[str, Any]) -> str:
    if "anyOf" in field:
        return ", ".join(_takes(part) for part in field["anyOf"] if part.get("type") != "null")
    return ", ".join(map(str, field["enum"])) if "enum" in field else field.get("type", "")
