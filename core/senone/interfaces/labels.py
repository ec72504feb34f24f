"""Recognition label by label: what scores the next one, and what a search of that kind finds."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from .arrays import Array, Ints
from .graph import BestPath

END_LABEL = 0
"""It ends a sequence. As a phone it is silence, which is never a label."""
MOST_LABELS_PER_SECOND = 40
"""Or one for each frame, if that is more. Nobody speaks at half this rate."""


class LabelScorer(ABC):
    """It holds rows of prefixes: at first an empty one for each utterance."""

    is_monotonic: ClassVar[bool] = True
    """Whether it aligns labels to frames in order, and so gives times worth trusting."""

    @abstractmethod
    def scores(self) -> Array:
        """(rows, labels): log P(next label | prefix)."""

    @abstractmethod
    def advance(self, parents: Ints, labels: Ints) -> Ints:
        """After `scores`, the rows become these rows, each with one more label.

        Returns (rows, 2): the first frame of each new label, and the one after its last.
        """


@dataclass(frozen=True)
class Candidate:
    labels: Ints
    """Without `END_LABEL`."""
    spans: Ints
    """(labels, 2), in frames."""
    sureness: Array
    """Of each label and then of the end: the log of its share among its rivals at that step."""
    score: float
    """The weighted sum of the heads' log probabilities."""
    cost: float
    """The total by which it is ranked, lower being better."""
    path: BestPath | None = None
    """Through the graph, if there is one, with each label counted as a frame."""
