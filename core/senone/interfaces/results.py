"""What recognition and alignment return, and the components that write it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

import numpy as np

from .arrays import Array
from .component import Component, Options
from .corpus import Utterance

WORD_ARC = np.dtype([("source", "i4"), ("target", "i4"), ("word", "i4"), ("cost", "f8")])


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


@dataclass(frozen=True, eq=False)
class WordLattice:
    """Rival words with their times. Paths run from the first state to the last."""

    words: tuple[str, ...]
    """The first is "", for a pause."""
    times: Array
    """Of each state, in seconds from the start of the recording."""
    arcs: Array
    """Of `WORD_ARC`, in the order of their sources. Each leads to a later state."""


@dataclass(frozen=True)
class Alternative:
    text: str
    cost: float
    """Of its best path. Lower is likelier, in natural logs."""


@dataclass(frozen=True)
class Hypothesis:
    id: str
    text: str
    words: tuple[Word, ...]
    duration: float
    confidence: float | None = None
    """The chance that the whole text is right."""
    alternatives: tuple[Alternative, ...] = ()
    """The n-best list, if one was asked for."""
    lattices: tuple[WordLattice, ...] = field(default=(), repr=False)
    """If they were asked for. A long recording has one for each of its pieces."""
    verified: tuple[tuple[int, int], ...] = ()
    """After aligning a transcript that was not trusted: the slices of `words` that were heard as
    written, with nothing else between them."""
    omitted: tuple[str, ...] = ()
    """The words of such a transcript that had no place in the speech."""
    accepted: bool | None = None
    """Whether it needs no review. None unless there is a threshold or a grammar."""
    intent: str | None = None
    slots: dict[str, str] = field(default_factory=dict, hash=False)
    final: bool = True
    """False for a stream's partial result, which a later one replaces."""

    def as_dict(self) -> dict[str, Any]:
        """For JSON. Words list their phones only after forced alignment."""
        words = [
            {key: value for key, value in asdict(word).items() if value != ()}
            for word in self.words
        ]
        row: dict[str, Any] = {
            "id": self.id,
            "text": self.text,
            "confidence": self.confidence,
            "words": words,
        }
        if self.accepted is not None:
            row["accepted"] = self.accepted
        if self.intent or self.slots:
            row |= {"intent": self.intent, "slots": dict(self.slots)}
        if self.alternatives:
            row["alternatives"] = [*map(asdict, self.alternatives)]
        if self.omitted:
            row["omitted"] = [*self.omitted]
        return row


class Format(Component[Options], ABC):
    needs_lattices: ClassVar[bool] = False
    needs_verifying: ClassVar[bool] = False
    needs_confidence: ClassVar[bool] = True
    """Decoding is quicker without it."""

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
    needs_confidence: ClassVar[bool] = False

    @abstractmethod
    def render(self, segments: Segments) -> str: ...
