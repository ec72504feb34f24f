"""The plugins that exist, installed or not, from registry.yaml."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class KnownPlugin:
    name: str
    summary: str
    source: str
    provides: dict[str, list[str]]

    @property
    def install_hint(self) -> str:
        return f"run `pip install {self.source}` in a clone of Senone."


@cache
def known_plugins() -> list[KnownPlugin]:
    from ruamel.yaml import YAML

    here = Path(__file__).parent
    packaged = here / "registry.yaml"
    path = packaged if packaged.exists() else here.parents[2] / "registry.yaml"  # A checkout.
    plugins = YAML(typ="safe", pure=True).load(path)["plugins"]
    return [KnownPlugin(name, **fields) for name, fields in plugins.items()]
