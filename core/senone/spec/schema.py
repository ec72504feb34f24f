"""The sections of a spec, apart from the options that components bring."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator, model_validator

from senone.interfaces import Kind, Options
from senone.language.text import TextOptions

STAGE_KINDS: tuple[Kind, ...] = ("model", "frontend", "loss", "optimizer", "parallelizer")
SOURCE_KEYS = ("align_with", "features_from", "init_from")
STAGE_KEYS = ("name", *SOURCE_KEYS, *STAGE_KINDS, "augment", "training")
LIST_KEYS = ("model", "loss", "augment")
NETWORK_NAME = "network"
COMPONENT_KEYS = (*STAGE_KINDS, "decoder")
Column = Literal["id", "audio", "text", "speaker", "session", "start", "end", "channel", "intent"]
SHARE = re.compile(r"(\d+(?:\.\d+)?) ?%")


class Source(Options):
    """A corpus, or with `share`, a part of the training data to hold out."""

    path: Path | None = None
    share: float | None = Field(None, gt=0, le=50)
    layout: str | None = None
    columns: dict[Column, int | str] = {}  # noqa: RUF012
    tiers: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        if isinstance(value, float) and 0 < value < 1:
            raise ValueError(f"Write a share as a percentage: {100 * value:g}%")
        if isinstance(value, str | int | float):
            share = SHARE.fullmatch(str(value))
            return {"share": share[1]} if share else {"path": str(value)}
        if isinstance(value, dict) and isinstance(value.get("tiers"), str):
            return value | {"tiers": [value["tiers"]]}
        return value

    @model_validator(mode="after")
    def _names_one_thing(self) -> "Source":
        if (self.path is None) == (self.share is None):
            raise ValueError("Give either a path, or a share of the training data such as 10%")
        return self


def _listed(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list) else [value]


Sources = Annotated[tuple[Source, ...], BeforeValidator(_listed)]


class DataSection(Options):
    root: Path | None = None
    train: Sources
    dev: Sources = ()
    test: Sources = ()

    @field_validator("root", mode="before")
    @classmethod
    def _numbers_name_folders(cls, value: Any) -> Any:
        return str(value) if isinstance(value, int | float) else value

    @field_validator("dev", "test")
    @classmethod
    def _has_one_share(cls, sources: tuple[Source, ...]) -> tuple[Source, ...]:
        if sum(bool(source.share) for source in sources) > 1:
            raise ValueError("Give at most one share")
        return sources

    @field_validator("train")
    @classmethod
    def _is_a_corpus(cls, sources: tuple[Source, ...]) -> tuple[Source, ...]:
        if not sources or any(source.share for source in sources):
            raise ValueError("Give the path of a corpus")
        return sources


class LanguageSection(Options):
    lexicon: Path | None = None
    lm: Path | None = None
    grammar: Path | None = None
    order: int = Field(3, ge=1, le=6)
    unheard_phones: Literal["error", "skip"] = "error"
    vocabulary: Literal["open", "closed"] = "open"
    g2p: bool | None = None
    learn_pronunciations: bool = True
    text: TextOptions = TextOptions()


class StageSection(Options):
    name: str | None = Field(None, pattern=r"^\w[\w-]{0,63}$")
    align_with: str | None = None
    features_from: str | None = None
    init_from: str | None = None
    model: Any = None
    frontend: Any = None
    loss: Any = None
    optimizer: Any = None
    parallelizer: Any = None
    augment: Any = None
    training: Any = None


class Sections(StageSection):
    """The top level, which is also the stage of a spec that has only one."""

    data: Any
    language: Any = None
    stages: list[Any] | None = Field(None, min_length=1)
    decoder: Any = None
    seed: int = Field(1, ge=0, lt=2**31)
    extends: None = None
