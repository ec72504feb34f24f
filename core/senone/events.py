"""What long jobs report as they go. Only the CLI draws it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from senone.errors import Problem

T = TypeVar("T")


@dataclass(frozen=True)
class Planned:
    """The steps ahead in a stage, each with its share of the work."""

    stage: str
    steps: dict[str, float]


@dataclass(frozen=True)
class Progressed:
    stage: str
    step: str
    fraction: float


@dataclass(frozen=True)
class Measured:
    stage: str
    step: str
    name: str
    value: float
    epoch: int | None = None
    """Given for what is measured each epoch; an error rate follows a whole step."""


Event = Planned | Progressed | Measured | Problem
Listener = Callable[[Event], None]


def ignore(event: Event) -> None:
    pass


@dataclass(frozen=True)
class Step:
    """Reports on one step of a stage, or on the part of it from `start` to `end`."""

    listener: Listener = ignore
    stage: str = ""
    name: str = ""
    start: float = 0.0
    end: float = 1.0

    def progress(self, fraction: float) -> None:
        self.listener(Progressed(self.stage, self.name, self._at(fraction)))

    def measure(self, name: str, value: float, epoch: int | None = None) -> None:
        self.listener(Measured(self.stage, self.name, name, value, epoch))

    def part(self, start: float, end: float) -> "Step":
        return Step(self.listener, self.stage, self.name, self._at(start), self._at(end))

    def track(self, items: Iterable[T], total: int) -> Iterator[T]:
        self.progress(0)
        for done, item in enumerate(items, 1):
            yield item
            self.progress(done / total)

    def _at(self, fraction: float) -> float:
        return self.start + fraction * (self.end - self.start)


SILENT = Step()
