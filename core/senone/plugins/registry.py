"""The plugins that exist, installed or not, from registry.yaml or another such file."""

from functools import cache
from pathlib import Path

from pydantic import BaseModel

from senone.errors import Problem, SenoneError


class KnownPlugin(BaseModel):
    name: str = ""
    summary: str = ""
    source: str
    """What pip installs: a URL, or a path from the registry's folder."""
    provides: dict[str, list[str]] = {}

    @property
    def offer(self) -> str:
        return f'The plugin "{self.name}" has it: run `senone plugins install {self.name}`.'


class Registry(BaseModel):
    plugins: dict[str, KnownPlugin]


def own_registry() -> Path:
    here = Path(__file__).parent
    packaged = here / "registry.yaml"
    return packaged if packaged.exists() else here.parents[2] / "registry.yaml"  # A checkout.


@cache
def known_plugins(path: Path | None = None) -> list[KnownPlugin]:
    from senone.spec.document import read_document  # Specs import the catalogue.
    from senone.spec.validation import validate

    problems: list[Problem] = []
    if not (found := validate(Registry, read_document(path or own_registry()), "", problems)):
        raise SenoneError(problems)
    return [own.model_copy(update={"name": name}) for name, own in found.plugins.items()]
