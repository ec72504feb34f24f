"""Write docs/components.md from the options of the first-party components.

python scripts/make_component_reference.py
"""

from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from senone.interfaces import Kind, Options, TrainingOptions
from senone.plugins import Entry, installed
from senone.plugins.describing import HEADINGS, describe_options
from senone.plugins.registry import known_plugins

PAGE = Path(__file__).resolve().parents[1] / "docs" / "components.md"
OPENING = """# Components

<!-- `make docs` writes this page from the components' options. Edit those, and not this. -->

A [spec](specs.md#stages-and-components) gives a component by its name, or as `use:` with options.
`senone plugins show NAME` prints the same for any plugin that is installed. A dash is an option
that has no value unless it is given. `senone check` refuses a stage in which nothing provides what
a component needs.
"""


def reference() -> str:
    return "".join(f"{line}\n" for line in lines())


def lines() -> Iterator[str]:
    ours = {plugin.name for plugin in known_plugins()}
    entries = sorted(installed().entries, key=lambda entry: entry.registration.name)
    kinds = {
        kind: [own for own in entries if own.registration.kind == kind and own.plugin in ours]
        for kind in get_args(Kind)
    }
    yield from (OPENING, "| Kind | Components |", "|---|---|")
    for kind, own in kinds.items():
        links = (f"[`{name}`](#{kind}-{name})" for name in (e.registration.name for e in own))
        yield f"| {kind} | {', '.join(links)} |"
    for own in kinds.values():
        for entry in own:
            yield from section(entry)
    yield from ("", "## training", "", "The key `training` of a stage that has a network.")
    yield from option_table(TrainingOptions)


def section(entry: Entry) -> Iterator[str]:
    own = entry.registration
    sentences = [f"{own.summary}.", f"From the plugin `{entry.plugin}`."]
    for verb, things in {"needs": own.needs, "provides": own.provides}.items():
        sentences += [f"It {verb}: {', '.join(sorted(things))}."] if things else []
    yield from ("", f"## {own.kind} `{own.name}`", "", " ".join(sentences))
    yield from option_table(own.options)


def option_table(options: type[Options]) -> Iterator[str]:
    if described := describe_options(options):
        yield from ("", f"| {' | '.join(HEADINGS)} |", "|---" * len(HEADINGS) + "|")
    for own in described:
        cells = f"`{own.name}`", own.takes, own.default, own.meaning
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
