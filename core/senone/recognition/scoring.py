"""Several utterances' scores, which are made when a search asks for them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from senone.interfaces import Floats


@dataclass(frozen=True)
class Scoring:
    count: int
    frames: Callable[[int], int]
    one: Callable[[int], Iterable[Floats]]
    """In chunks."""
    many: Callable[[Sequence[int], str], Sequence[Any]]
    """Those of these numbers, in order, as matrices on the named device or on the host."""

    @classmethod
    def of(cls, matrices: Sequence[Any]) -> Self:
        return cls(
            len(matrices),
            lambda number: len(matrices[number]),
            lambda number: [matrices[number]],
            lambda numbers, device: [matrices[number] for number in numbers],
        )

    def part(self, chosen: Sequence[int]) -> Self:
        return type(self)(
            len(chosen),
            lambda rank: self.frames(chosen[rank]),
            lambda rank: self.one(chosen[rank]),
            lambda ranks, device: self.many([chosen[rank] for rank in ranks], device),
        )
