"""The processes that train one run together."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from .arrays import State

T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    """The arguments of `senone.train`, for starting more workers."""

    spec: str
    run: str
    settings: tuple[str, ...]
    allow_commands: bool


class Team:
    """Every worker runs all of training, and makes the same calls here in the same order. They
    share the run's folder, which only the leader writes. This class is a team of one."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    """This and `local_size` count the workers of one machine."""
    local_size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def gather(self, states: Sequence[State]) -> list[Sequence[State]]:
        """What each worker gave, by rank."""
        return [states]

    def agreed(self, *numbers: float) -> list[float]:
        """The leader's. No worker goes on until all have come here."""
        return [*self.gather([{"numbers": np.array(numbers, float)}])[0][0]["numbers"].tolist()]

    def shared(
        self, work: Callable[[Sequence[T]], Iterable[State]], items: Sequence[T], at_once: int = 256
    ) -> Iterator[State]:
        """`work(items)`, with each worker doing a part. About so many are held `at_once`."""
        if self.size == 1:
            yield from work(items)
            return
        at_once = max(at_once, 8 * self.size)
        for start in range(0, len(items), at_once):
            block = items[start : start + at_once]
            parts = self.gather([*work(block[self.rank :: self.size])])
            yield from (parts[n % self.size][n // self.size] for n in range(len(block)))
