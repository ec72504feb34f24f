"""`plugins list` and `plugins show`."""

from dataclasses import astuple
from typing import Any, get_args

from senone.errors import Problem, SenoneError, suggest
from senone.interfaces import Kind
from senone.plugins import Entry, installed
from senone.plugins.catalogue import load_failure
from senone.plugins.describing import HEADINGS, describe_options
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
    if absent:
        offers = table("Not installed", "What it is", left=2)
        for plugin in absent:
            offers.add_row(plain(plugin.name, "bold"), plain(plugin.summary))
        out.print("", offers, "To add one, run `senone plugins install NAME`.", sep="\n")
    for name, cause in catalogue.failures.items():
        show_problem(Problem(load_failure(name, cause)))
    for kind, name in dict.fromkeys((e.registration.kind, e.registration.name) for e in entries):
        try:
            catalogue.find(kind, name)
        except SenoneError as rivalry:
            show_problem(rivalry.problems[0])


def show(name: str, as_json: bool) -> None:
    catalogue = installed()
    entries = [e for e in catalogue.entries if name in (e.plugin, e.registration.name)]
    if name in catalogue.failures:
        raise SenoneError(load_failure(name, catalogue.failures[name]))
    if not entries:
        for known in known_plugins():
            if name == known.name or any(name in own for own in known.provides.values()):
                raise SenoneError(f'"{name}" is not installed. {known.offer}')
        names = {name for e in catalogue.entries for name in (e.plugin, e.registration.name)}
        raise SenoneError(f'Nothing called "{name}" is installed. {suggest(name, names)}')
    if as_json:
        print_json(
            [_facts(e) | {"options": e.registration.options.model_json_schema()} for e in entries]
        )
        return
    for entry in entries:
        say("{kind} {name}, from the plugin {plugin}".format_map(_facts(entry)), "bold")
        say(f"{entry.registration.summary}.")
        options = table(*HEADINGS, left=4)
        for option in describe_options(entry.registration.options):
            options.add_row(*map(plain, astuple(option)))
        out.print(options if options.rows else "It has no options.")
        say("")


def _facts(entry: Entry) -> dict[str, Any]:
    item = entry.registration
    return {"kind": item.kind, "name": item.name, "plugin": entry.plugin, "summary": item.summary}
