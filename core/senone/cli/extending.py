"""`plugins new` and `plugins install`."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import typer

from senone.errors import SenoneError
from senone.plugins import installed
from senone.plugins.installing import install_command
from senone.plugins.scaffolding import write_plugin

from .console import err, plain, say


def new(kind: str, name: str) -> None:
    folder = write_plugin(kind, name)
    say(
        f"Wrote {folder}/, which works as it is. Next: senone plugins install --editable ./{folder}"
    )


def install(given: str, registry: Path | None, editable: bool, is_agreed: bool) -> None:
    command, before = install_command(given, registry, editable), installed()
    err.print(plain(f"This runs the plugin's code, by: {shlex.join(command)}"), soft_wrap=True)
    if not (is_agreed or sys.stdin.isatty()):
        raise SenoneError("Nothing was installed. Without a terminal to ask on, give --yes.")
    if not (is_agreed or typer.confirm("Go on?", err=True)):
        raise SenoneError("Nothing was installed.")
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
        raise SenoneError("The install failed, for the reason above.")
    listing = [sys.executable, "-P", "-m", "senone", "plugins", "list", "--json"]
    after = json.loads(subprocess.run(listing, stdout=subprocess.PIPE, check=True).stdout)
    known = {(entry.plugin, entry.registration.name) for entry in before.entries}
    new = [own for own in after["components"] if (own["plugin"], own["name"]) not in known]
    for name, cause in after["failed"].items():
        if not new or cause != before.failures.get(name):
            raise SenoneError(f'The plugin "{name}" is installed, and failed to load: {cause}')
    added = ", ".join("the {kind} {name}".format_map(own) for own in new)
    say(f"Installed, with {added}." if new else "Installed. It adds no component that is new.")
