"""What recognition and alignment return, and the components that write it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

from .component import Component, Options
from .corpus import Utterance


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

    def as_dict(self) -> dict[str, Any]:
        """For JSON. Words list their phones only after forced alignment."""
        words = [
            {key: value for key, value in asdict(word).items() if value != ()}
            for word in self.words
        ]
        return {"id": self.id, "text": self.text, "confidence": self.confidence, "words": words}


class Format(Component[Options], ABC):
    @abstractmethod
    def render(self, hypothesis: Hypothesis) -> str:
        """The lines for one recording, each with its newline."""

    def render_for(self, utterance: Utterance, hypothesis: Hypothesis) -> str:
        """For a format that also says where the audio is."""
        return self.render(hypothesis)


Segments = Sequence[tuple[Utterance, Hypothesis]]
"""The utterances of one recording, in order of time. They may overlap."""


class DocumentFormat(Component[Options], ABC):
    """A format that has a file for each recording."""

    suffix: ClassVar[str]
    rivals: ClassVar[tuple[str, ...]] = ()
    """The suffixes of transcripts that such a file could be read in place of, if beside them."""

    @abstractmethod
    def render(self, segments: Segments) -> str: ...
