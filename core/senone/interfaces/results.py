"""What recognition and alignment return, and the components that write it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from .component import Component, Options


@dataclass(frozen=True)
class Phone:
    phone: str
    start: float
    end: float


@dataclass(frozen=True)
class Word:
    word: str
    start: float
    """Seconds from the start of the recording."""
    end: float
    confidence: float | None = None
    phones: tuple[Phone, ...] = ()
    """Given by forced alignment."""


@dataclass(frozen=True)
class Hypothesis:
    id: str
    text: str
    words: tuple[Word, ...]
    duration: float
    confidence: float | None = None


class Format(Component[Options], ABC):
    @abstractmethod
    def render(self, hypothesis: Hypothesis) -> str:
        """The lines for one recording, each with its newline."""
