"""The model and the three components that train it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from .arrays import Array, Floats, Ints, State
from .component import Component, OptionsT
from .recognition import Head
from .units import Alignment


@dataclass(frozen=True)
class Task:
    """What a model is told of its job before training."""

    phones: tuple[str, ...]
    input_size: int
    frame_rate: float
    frames: int
    speaker_frames: Sequence[int]
    aligned: bool
    """Whether an earlier stage supplies the first alignments."""


@dataclass(frozen=True)
class Batch:
    """Utterances laid end to end."""

    features: Floats
    """(frames, size)."""
    lengths: Ints
    alignments: Sequence[Alignment]
    """Until a model has aligned them, each utterance's phones share its frames evenly."""
    adaptations: Sequence[Array | None]


@dataclass(frozen=True)
class Epoch:
    """One pass over the training data. A model may subclass this to say more."""

    realign: bool = False
    """First align the transcripts again with the model as it stands."""
    keep_pauses: bool = False
    """Realign only between the long pauses of the last alignment, which is much quicker."""
    adapt: bool = False
    """First adapt the model to each speaker again."""
    max_frames: int | None = None
    """Use only a fixed sample of this size."""


@dataclass(frozen=True)
class Phase:
    """One run of the training loop. Dev is decoded after it."""

    name: str
    epochs: tuple[Epoch, ...]


@dataclass
class Tally:
    """What a loss adds up: gradients, or statistics."""

    sums: State
    objective: float = 0.0
    """Summed over `count` frames. Higher is better."""
    count: float = 0.0

    def add(self, other: "Tally") -> None:
        for name, values in other.sums.items():
            self.sums[name] += values
        self.objective += other.objective
        self.count += other.count


class AcousticModel(Component[OptionsT], ABC):
    @abstractmethod
    def plan(self, task: Task) -> Sequence[Phase]:
        """Take the sizes from the task and lay out the training. A checkpoint is restored after."""

    def begin(self, epoch: Epoch, alignments: Sequence[Alignment]) -> None:
        """Get ready for an epoch over utterances with these alignments."""

    @property
    @abstractmethod
    def heads(self) -> Mapping[str, Head]:
        """By name."""

    @property
    def head(self) -> Head:
        """The one that decodes and aligns."""
        return next(iter(self.heads.values()))

    @property
    def adaptation_frames(self) -> range:
        """How much of a speaker `adapt` needs, and the most that it can use."""
        return range(0)

    @property
    def adapts(self) -> bool:
        """Whether recognition should adapt to a first pass."""
        return False

    def adapt(
        self, features: Sequence[Floats], alignments: Sequence[Alignment], previous: Array | None
    ) -> Array | None:
        """What a head needs to score this speaker better, or None to stay unadapted."""
        return None

    def describe(self) -> Mapping[str, int]:
        """Sizes worth reporting."""
        return {}


AnyModel = AcousticModel[Any]


class Loss(Component[OptionsT], ABC):
    objective: ClassVar[str]
    """The name of what is reported for each epoch."""

    @abstractmethod
    def start(self, model: AnyModel, epoch: Epoch) -> Tally:
        """An empty tally, for one worker."""

    @abstractmethod
    def add(self, model: AnyModel, epoch: Epoch, batch: Batch, tally: Tally) -> None: ...


class Optimizer(Component[OptionsT], ABC):
    cadence: ClassVar[Literal["batch", "epoch"]]
    """How much is added up before each update."""

    @abstractmethod
    def update(self, model: AnyModel, epoch: Epoch, tally: Tally) -> None: ...


class Parallelizer(Component[OptionsT], ABC):
    @property
    @abstractmethod
    def workers(self) -> int: ...

    @abstractmethod
    def combine(self, work: Callable[[range], Tally], batches: range) -> Tally:
        """Share the batches out among the workers, and add up what each returns."""
