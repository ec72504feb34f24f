"""Recordings, their transcripts, and the components that read them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from .arrays import Floats
from .component import Component, Options


@dataclass(frozen=True, slots=True)
class Place:
    """Where something was read from."""

    file: Path | str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else str(self.file)


@dataclass(frozen=True, slots=True)
class Audio:
    """A file, or a stretch of one, in seconds."""

    path: Path
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    """Counted from 0. Without one, the channels are combined."""
    command: str | None = None
    """A shell command that prints the audio; `path` is then the file that listed it."""


@dataclass(frozen=True, slots=True)
class Utterance:
    id: str
    audio: Audio
    text: str | None
    """As written. None where there is no transcript; "" for silence."""
    speaker: str | None
    place: Place
    session: str | None = None
    """A speaker is normalised and adapted to once for each sitting or microphone."""
    intent: str | None = None


@dataclass(frozen=True)
class ReadOptions:
    root: Path | None = None
    """Another folder against which relative audio paths are tried."""
    columns: Mapping[str, str | int] = field(default_factory=dict)
    """From a field, such as audio or text, to a heading, key or number (from 1)."""
    tiers: tuple[str, ...] = ()
    """The TextGrid or ELAN tiers that hold transcripts."""
    allow_commands: bool = False
    skip_broken_transcripts: bool = False
    """List a recording without text if the transcript file beside it cannot be read."""


@dataclass(frozen=True)
class CorpusParts:
    """What the top folder of a published corpus holds."""

    train: tuple[Path, ...]
    dev: Path | None = None
    test: Path | None = None
    lexicon: Path | None = None
    lm: Path | None = None


class Layout(Component[Options], ABC):
    """A way to store a corpus."""

    priority: ClassVar[int] = 0
    """Of the layouts that recognise a path, the highest reads it."""

    @abstractmethod
    def recognizes(self, path: Path) -> bool: ...

    @abstractmethod
    def read(self, path: Path, options: ReadOptions) -> list[Utterance]:
        """List the utterances without opening their audio."""

    def parts(self, folder: Path) -> CorpusParts | None:
        """The splits and language files, if this is the top folder of such a corpus."""
        return None


class Container(Component[Options], ABC):
    """Audio files that libsndfile cannot read."""

    suffixes: ClassVar[frozenset[str]]

    @abstractmethod
    def sample_rate(self, path: Path) -> int:
        """Raises a `SenoneError` for a file that is not of this kind."""

    def duration(self, path: Path) -> float | None:
        """The seconds that the file's header states, if it does."""
        return None

    @abstractmethod
    def blocks(self, path: Path, start: float) -> Iterator[Floats]:
        """Blocks of (samples, channels) in [-1, 1], from `start` seconds to the end."""
