"""The model and the three components that train it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from pydantic import Field

from .arrays import Array, Floats, Ints, State
from .component import AnyComponent, Component, Options, OptionsT
from .recognition import Head
from .team import Job, Team
from .units import Alignment, Units


class TrainingOptions(Options):
    """How a network is trained. It stops at the first of the limits that are given."""

    epochs: int | None = Field(None, ge=1, le=100_000)
    """Passes over the data and its copies. With no other limit, it follows the amount of data."""
    steps: int | None = Field(None, ge=1)
    """The most updates."""
    minutes: float | None = Field(None, gt=0)
    """A time budget."""
    patience: int | None = Field(None, ge=1)
    """Stop after so many epochs without a better accuracy on dev."""
    average: int = Field(3, ge=1, le=20)
    """End with the mean weights of so many epochs, those that were best on dev."""
    batch_frames: int | None = Field(None, ge=1, le=10_000_000)
    """The frames of features in a batch. By default, five utterances or at least 2,000."""
    chunk_frames: int | None = Field(None, ge=10, le=100_000)
    """Train a hybrid on stretches of so many frames of features, and not on whole utterances."""
    realign_every: int | None = Field(None, ge=1)
    """After each so many epochs, the network aligns the transcripts again."""
    pretrain_epochs: int = Field(0, ge=0, le=1000)
    """First train each layer for so long as a denoising autoencoder."""
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d{1,3})?)$")
    """cpu, cuda or cuda:N. By default, a GPU if there is one."""
    precision: Literal["auto", "float32", "mixed"] = "auto"
    """Mixed computes in bfloat16 where that is safe. By default, on a GPU that has it."""


@dataclass(frozen=True)
class Task:
    """What a model and its loss are told of their job before training."""

    phones: tuple[str, ...]
    input_size: int
    frame_rate: float
    frames: int
    speaker_frames: Sequence[int]
    source: Units | None = None
    """Those of the earlier stage that supplies the first alignments."""
    sample: Sequence[Floats] = ()
    """The features of some training utterances."""
    spellings: Mapping[str, int] = field(default_factory=dict)
    """How often each training word occurs, written as units would spell it."""
    options: TrainingOptions = field(default_factory=TrainingOptions.model_construct)
    seed: int = 0
    threads: int = 1
    retrained: "AcousticModel[Any] | None" = None
    """The model whose heads this one is to have, if its loss supplies none."""
    local_rank: int = 0
    """Among the workers of this machine."""


@dataclass(frozen=True)
class Batch:
    """Utterances laid end to end."""

    features: Floats
    """(frames, size)."""
    lengths: Ints
    alignments: Sequence[Alignment]
    """Until a model has aligned them, each utterance's phones share its frames evenly."""
    adaptations: Sequence[Array | None]
    seed: int = 0
    """For whatever is left to chance in this batch."""
    progress: float = 0.0
    """The share of the phase that is done."""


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
    batch_frames: int | None = None
    """Shuffle into batches of like lengths, of this size when padded. Else the order is fixed."""
    chunk_frames: int | None = None
    """Shuffle stretches of this size instead. Their alignments keep all the utterance's phones,
    with no frames for those outside."""


@dataclass(frozen=True)
class Phase:
    """One run of the training loop, to the end of its epochs or to another of its limits."""

    name: str
    epochs: tuple[Epoch, ...]
    steps: int | None = None
    seconds: float | None = None
    keep_best: int = 0
    """If not 0, dev is judged after each epoch, and the mean of so many best models is kept."""
    patience: int | None = None
    """The most epochs to go on for after the best."""
    recognizes: bool = True
    """Whether there is any point in decoding dev afterwards."""
    objective: str | None = None
    """Its name, if it is not the loss's usual one."""


@dataclass(frozen=True)
class Progress:
    """How far a phase has come, for an optimizer's schedule."""

    fraction: float
    """Of the way to its nearest limit."""
    setbacks: int = 0
    """The epochs that did not improve on dev."""
    dilution: float = 1.0
    """How many times smaller the parallelizer makes the effect of an update."""


@dataclass
class Tally:
    """What a loss adds up. Statistics go in `sums`; gradients stay with their weights."""

    sums: State
    objective: float = 0.0
    """Summed over `count` frames. Higher is better."""
    count: float = 0.0
    correct: float = 0.0
    """Of `judged` frames or labels, on dev."""
    judged: float = 0.0

    @property
    def figures(self) -> tuple[float, ...]:
        return self.objective, self.count, self.correct, self.judged

    def add(self, other: "Tally") -> None:
        for name, values in other.sums.items():
            self.sums[name] += values
        self.objective += other.objective
        self.count += other.count
        self.correct += other.correct
        self.judged += other.judged


class AcousticModel(Component[OptionsT], ABC):
    @abstractmethod
    def plan(self, task: Task) -> Sequence[Phase]:
        """Take the sizes from the task and lay out the training. A checkpoint is restored after."""

    def start_with(self, blocks: Sequence[AnyComponent]) -> bool:
        """Before `plan` or `restore`, take a frontend's trainable blocks. False if it cannot."""
        return not blocks

    def begin(self, epoch: Epoch, alignments: Sequence[Alignment]) -> None:
        """Get ready for an epoch over utterances with these alignments."""

    def finish(self) -> None:
        """Training is over: become what `restore` would give."""

    @property
    @abstractmethod
    def heads(self) -> Mapping[str, Head]:
        """By name."""

    @property
    def head(self) -> Head:
        """The one that aligns and that graphs are made for: the first that scores frames."""
        return min(self.heads.values(), key=lambda head: not head.scores_frames)

    @property
    def label_heads(self) -> Mapping[str, Head]:
        """Those that score labels."""
        return {name: head for name, head in self.heads.items() if head.scores_labels}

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

    @property
    def feature_format(self) -> tuple[int, float] | None:
        """The size and the frame rate of `features`, if the model has any to offer."""
        return None

    def features(self, features: Floats, adaptation: Array | None) -> Floats:
        """An utterance as the model has come to see it, for a later stage to build on."""
        raise NotImplementedError

    def feature_scorer(
        self, frames: Floats
    ) -> Callable[[Floats, Ints | None], Iterator[Floats]] | None:
        """If it can: what gives its head's scores for any part of these `features` of its own."""
        return None

    def score_features(self, features: Sequence[Floats], device: str) -> Sequence[Any]:
        """With a `feature_scorer`: what that gives for each, as tensors on this PyTorch device."""
        raise NotImplementedError

    def take_weights(self, other: "AcousticModel[Any]") -> str | None:
        """After `plan`, start from a trained model. Returns a note of what had to start afresh."""
        raise NotImplementedError

    def describe(self) -> Mapping[str, int]:
        """Sizes worth reporting."""
        return {}


AnyModel = AcousticModel[Any]


class Loss(Component[OptionsT], ABC):
    objective: str
    """The name of what is reported for each epoch."""

    accuracy: str = "accuracy"
    """The name of what `judge` counts."""

    def prepare(self, model: AnyModel, task: Task) -> None:
        """After the model's `plan`, give it the head that this loss trains, if it lacks it."""

    def begin(self, model: AnyModel, epoch: Epoch, alignments: Sequence[Alignment]) -> None:
        """Get ready for an epoch over utterances with these alignments."""

    @abstractmethod
    def start(self, model: AnyModel, epoch: Epoch) -> Tally:
        """An empty tally, for one worker."""

    @abstractmethod
    def add(self, model: AnyModel, epoch: Epoch, batch: Batch, tally: Tally) -> None: ...

    def judge(self, model: AnyModel, batch: Batch) -> Tally:
        """The objective and the accuracy on a batch of dev, for phases with `keep_best`."""
        raise NotImplementedError


class Optimizer(Component[OptionsT], ABC):
    cadence: ClassVar[Literal["batch", "epoch"]]
    """How much is added up before each update."""

    def begin(self, model: AnyModel) -> None:
        """Start a phase afresh. A checkpoint is restored after."""

    @abstractmethod
    def update(self, model: AnyModel, epoch: Epoch, tally: Tally, progress: Progress) -> None:
        """Raises `FloatingPointError` rather than let the model become infinite or NaN."""


Work = Callable[[range], Tally]
"""Adds up the batches of these numbers."""


class Parallelizer(Component[OptionsT], ABC):
    team: Team = Team()
    """That of `teamed`, or of another stage's parallelizer, while the stage trains."""
    dilution: float = 1.0

    @property
    def processes(self) -> int | None:
        """How many it trains with. None if it works within one."""
        return None

    def teamed(self, job: Job) -> AbstractContextManager[Team]:
        """Start those processes, or join the ones that a launcher has started."""
        return nullcontext(Team())

    @property
    @abstractmethod
    def workers(self) -> int:
        """The threads of this process."""

    @property
    def replicas(self) -> int:
        """How many batches go into each update of an optimizer whose cadence is the batch."""
        return 1

    def updates(self, batch_frames: int) -> int:
        """How many such updates there are to an `advance`."""
        return 1

    def begin(self, model: AnyModel) -> None:
        """Start a phase afresh. A checkpoint is restored after."""

    @abstractmethod
    def combine(self, work: Work, batches: range) -> Tally:
        """Share the batches out among the workers, and add up what each returns."""

    def advance(self, work: Work, update: Callable[[Tally, range], None], batches: range) -> Tally:
        """Train on the batches. Afterwards all workers have one model, and this one tally."""
        update(tally := self.combine(work, batches), batches)
        return tally

    def settle(self) -> None:
        """After each epoch: make the workers' models the same to the last bit."""

    def conclude(self, work: Work, batches: range) -> bool:
        """After the last epoch of a phase with `keep_best`. Returns whether the model changed."""
        return False
