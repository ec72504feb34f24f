"""The command that installs a plugin. A bare name is never looked for on PyPI."""

import json
import re
import shutil
import sys
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from senone.errors import SenoneError, suggest
from senone.interfaces import Place

from .registry import known_plugins, own_registry

URL = re.compile(r"(git\+[a-z]+|https?|ssh|git|file)://\S+|git@\S+:\S+")
ARCHIVES = (".whl", ".tar.gz", ".zip")


def install_command(given: str, registry: Path | None = None, editable: bool = False) -> list[str]:
    """`given` is a name in the registry, a path or a URL."""
    source = ["--editable"] * editable + [_source(given, registry)]
    if editable and not Path(source[-1]).is_dir():
        raise SenoneError("--editable needs a folder. Clone the plugin first.")
    if find_spec("pip"):
        return [sys.executable, "-m", "pip", "install", *source]
    if uv := shutil.which("uv"):
        return [uv, "pip", "install", "--python", sys.executable, *source]
    raise SenoneError(f"This Python has neither pip nor uv. Try: {sys.executable} -m ensurepip")


def _source(given: str, registry: Path | None) -> str:
    known = {plugin.name: plugin.source for plugin in known_plugins(registry)}
    is_package = (Path(given) / "pyproject.toml").exists()
    if not is_package and (source := known.get(given) or known.get(given.removeprefix("senone-"))):
        if URL.fullmatch(source):
            return _as_requirement(source)
        return _local(registry.parent / source) if registry else _first_party(source)
    if URL.fullmatch(given):
        return _as_requirement(given)
    if not Path(given).exists():
        message = f'"{given}" is no folder, URL or name in the registry.'
        raise SenoneError(f"{message} {suggest(given, known)}")
    return _local(Path(given))


def _as_requirement(url: str) -> str:
    if url.startswith("git@"):
        return "git+ssh://" + url.replace(":", "/", 1)
    return (
        url
        if url.startswith("git+") or re.split("[?#]", url)[0].endswith(ARCHIVES)
        else f"git+{url}"
    )


def _local(path: Path) -> str:
    projects = (path / name for name in ("pyproject.toml", "setup.py"))
    if not (any(map(Path.exists, projects)) or (path.is_file() and path.name.endswith(ARCHIVES))):
        raise SenoneError("This is no package: it has no pyproject.toml.", Place(path))
    return str(path.resolve())


def _first_party(source: str) -> str:
    """From wherever Senone itself was installed (PEP 610)."""
    origin = json.loads(distribution("senone").read_text("direct_url.json") or "{}")
    if commit := origin.get("vcs_info", {}).get("commit_id"):
        return f"git+{origin['url']}@{commit}#subdirectory={Path(source).as_posix()}"
    folder = Path(url2pathname(urlsplit(origin.get("url", "")).path))
    for clone in (
        own_registry().parent,
        *([folder, folder.parent] if "dir_info" in origin else []),
    ):
        if (clone / source).is_dir():
            return _local(clone / source)
    raise SenoneError(
        f"Senone's clone cannot be found. In it, run: senone plugins install {source}"
    )
