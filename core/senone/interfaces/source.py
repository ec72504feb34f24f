"""Models that were trained elsewhere."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .component import Component, Options
from .recognition import Frontend


@dataclass(frozen=True)
class Pretrained:
    """A CTC model."""

    scorer: Frontend[Any]
    """Its frames are the logits."""
    tokens: Sequence[str]
    """What each column stands for."""
    blank: int
    separator: str | None
    """The token, or the start of tokens, that stands between words."""


class Source(Component[Options], ABC):
    """Opens the models that are named `NAME:...`, NAME being that of the component."""

    @abstractmethod
    def open(self, name: str) -> Pretrained: ...
