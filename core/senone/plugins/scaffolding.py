"""A new plugin: a package that works, with its tests."""

import re
from importlib.resources import files
from pathlib import Path
from string import Template

from senone.errors import SenoneError, suggest
from senone.files import write_text
from senone.interfaces import Place

from .catalogue import INTERFACE_VERSION, installed
from .registry import known_plugins

USES = {
    "frontend": "frontend: $name\nmodel: gmm",
    "model": "model: [subsample, cnn, $name]",
    "loss": "model: [subsample, cnn]\nloss: $name",
    "optimizer": "model: [subsample, cnn]\noptimizer: $name",
    "parallelizer": "model: gmm\nparallelizer: $name",
    "decoder": "model: [subsample, cnn]\nloss: ctc\ndecoder: $name",
}
NEEDS_TORCH = ("model", "loss", "optimizer")
SECOND_FILE = "# component.py\n"


def write_plugin(kind: str, name: str, parent: Path = Path()) -> Path:
    if kind not in USES:
        raise SenoneError(f'There is no template for "{kind}". {suggest(kind, USES)}')
    name = name.lower().replace("_", "-").removeprefix("senone-")
    if not re.fullmatch(r"[a-z][a-z0-9]{0,30}(-[a-z0-9]{1,30}){0,5}", name):
        raise SenoneError("A name has letters a to z, digits and hyphens, such as focal-ctc.")
    if any(name in (entry.plugin, entry.registration.name) for entry in installed().entries):
        raise SenoneError(f'"{name}" is installed already. Choose another name.')
    if name in ("null", "true", "false", *(plugin.name for plugin in known_plugins())):
        raise SenoneError(f'"{name}" means something else. Choose another name.')
    if (folder := parent / f"senone-{name}").exists():
        raise SenoneError("This is there already.", Place(folder))
    package = f"senone_{name.replace('-', '_')}"
    values = {"kind": kind, "name": name, "package": package, "interface": INTERFACE_VERSION}
    values["Class"] = name.title().replace("-", "") + kind.title()
    values["torch"] = ', "torch"' * (kind in NEEDS_TORCH)
    values["use"] = USES[kind].replace("$name", name)

    def filled(template: str) -> str:
        text = (files(__package__) / "templates" / f"{template}.txt").read_text("utf-8")
        return Template(text).substitute(values)

    registration, _, component = filled(kind).partition(SECOND_FILE)
    for path, text in {
        "pyproject.toml": filled("pyproject"),
        "README.md": filled("readme"),
        f"{package}/__init__.py": registration,
        f"{package}/component.py": component,
        f"{package}/py.typed": "",
        f"tests/test_{package}.py": filled("test"),
    }.items():
        write_text(folder / path, text)
    return folder
