"""Searching many utterances at once, on an accelerator."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

from .arrays import Array, Floats
from .graph import BestPath, Graph, Lattice
from .recognition import Decoder, SearchOptionsT
from .search import SearchSettings

R = TypeVar("R")


class Searched(ABC):
    """An utterance's graph search. Its results count the frames that it skipped."""

    frames: int

    @abstractmethod
    def best(self) -> BestPath: ...

    @abstractmethod
    def lattice(self) -> Lattice: ...

    @abstractmethod
    def searched_frames(self) -> Array:
        """The real number of each, and then the count of real frames."""

    @abstractmethod
    def searched_scores(self) -> Floats:
        """Those of the searched frames, as the search had them."""


class BatchDecoder(Decoder[SearchOptionsT], ABC):
    device: str
    """As PyTorch names it. Heads and frontends are asked to compute there."""
    turn: ClassVar[threading.RLock] = threading.RLock()
    """Batches are sized to the free memory, so there is one at a time."""

    @abstractmethod
    def batch_frames(self, outputs: int) -> int:
        """How many frames of so many scores a batch may have."""

    @abstractmethod
    def joined(self, matrices: Sequence[Any]) -> Any:
        """Arrays or tensors, end to end in one float32 tensor on the device."""

    @abstractmethod
    def search_all(
        self,
        graphs: Sequence[Graph],
        scores: Any,
        lengths: Array,
        settings: SearchSettings,
        lm: Graph | None = None,
        shift: Floats | None = None,
        skips: bool = False,
    ) -> Sequence[Searched]:
        """One graph for all utterances, or one for each. The scores are `joined`, and `shift` is
        added to each frame of them. With `skips`, the options' `skip_margin` applies."""

    def in_batches(
        self, work: Callable[[list[int]], Iterable[R]], lengths: Sequence[int], outputs: int
    ) -> list[R]:
        """Utterances of like length go together. `work` gives a result for each number."""
        order, found = np.argsort(lengths, kind="stable")[::-1], dict[int, R]()
        while len(order):
            with self.turn:
                totals = np.cumsum(np.take(lengths, order))
                count = max(int(np.searchsorted(totals, self.batch_frames(outputs), "right")), 1)
                numbers, order = order[:count].tolist(), order[count:]
                found.update(zip(numbers, work(numbers), strict=True))
        return [found[number] for number in range(len(lengths))]
