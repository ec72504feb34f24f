"""The bases of losses on a network, and their weighted sum."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, TypeVar, cast

import torch
from torch import Tensor

from senone.errors import SenoneError
from senone.interfaces import (
    Alignment,
    AnyModel,
    Batch,
    Epoch,
    Loss,
    Options,
    OptionsT,
    State,
    Tally,
    Task,
    Units,
)
from senone.storage import nested, part_of

from .encoder import Encoder
from .head import FrameHead, NetworkHead
from .layers import Padding
from .network import Network
from .pretraining import PretrainingEpoch, reconstruction

HeadT = TypeVar("HeadT", bound=NetworkHead)


class NetworkLoss(Loss[OptionsT], ABC):
    """`encoded` is the network's last layer, (batch, time, size)."""

    objective = "log-probability"
    takes_chunks: ClassVar[bool] = False

    @abstractmethod
    def total(self, network: Network, encoded: Tensor, padding: Padding, batch: Batch) -> Tensor:
        """The objective of the whole batch."""

    @abstractmethod
    def counts(
        self, network: Network, encoded: Tensor, padding: Padding, batch: Batch
    ) -> tuple[float, float]:
        """How many are right, and of how many."""

    def prepare(self, model: AnyModel, task: Task) -> None:
        if task.options.chunk_frames and not self.takes_chunks:
            raise SenoneError("This loss needs whole utterances. Remove training.chunk_frames.")

    def start(self, model: AnyModel, epoch: Epoch) -> Tally:
        return Tally({})

    def add(self, model: AnyModel, epoch: Epoch, batch: Batch, tally: Tally) -> None:
        network = as_network(model)
        with network.computing(batch.seed):
            if isinstance(epoch, PretrainingEpoch):
                decoder = network.weights[f"decoder{epoch.layer}"]
                total, frames = reconstruction(network.encoder, epoch.layer, decoder, batch)
            else:
                encoded, padding = network.encoder.forward(batch.features, batch.lengths)
                total = self.weighted_total(network, encoded, padding, batch)
                frames = int(network.head.frames(batch.lengths).sum())
        torch.autograd.backward(-total / frames)
        tally.add(Tally({}, total.item(), frames))

    def judge(self, model: AnyModel, batch: Batch) -> Tally:
        network = as_network(model)
        with network.computing(None):
            given = network, *network.encoder.forward(batch.features, batch.lengths), batch
            total, counts = self.weighted_total(*given).item(), self.counts(*given)
        return Tally({}, total, int(network.head.frames(batch.lengths).sum()), *counts)

    def weighted_total(self, *given: Any) -> Tensor:
        return self.total(*given) * getattr(self.options, "weight", 1.0)


class OwnHeadLoss(NetworkLoss[OptionsT], Generic[OptionsT, HeadT], ABC):
    """It supplies a head of a class of its own."""

    head_name: ClassVar[str]
    """The name that the loss is registered under."""

    @abstractmethod
    def design(self, task: Task, frame_rate: float) -> tuple[Units, float]:
        """The head's units, and about what its scores are to be divided by in a search."""

    @abstractmethod
    def make_head(self, encoder: Encoder, units: Units, lm_weight: float) -> HeadT:
        """It is called again when a run is loaded."""

    @abstractmethod
    def log_probability(
        self, head: HeadT, encoded: Tensor, padding: Padding, batch: Batch
    ) -> Tensor:
        """Of the batch's labels, in all."""

    @abstractmethod
    def count_correct(
        self, head: HeadT, encoded: Tensor, padding: Padding, batch: Batch
    ) -> tuple[float, float]: ...

    def head(self, model: AnyModel) -> HeadT:
        return cast(HeadT, model.heads[self.head_name])

    def prepare(self, model: AnyModel, task: Task) -> None:
        super().prepare(model, task)
        network = as_network(model)
        if self.head_name not in network.heads:
            design = self.design(task, network.frame_rate)
            network.add_head(self.head_name, lambda encoder: self.make_head(encoder, *design))
            if type(head := self.head(model)) is not FrameHead:
                head.recipe = self.head_name, self.options.model_dump_json()

    def total(self, network: Network, encoded: Tensor, padding: Padding, batch: Batch) -> Tensor:
        return self.log_probability(self.head(network), encoded, padding, batch)

    def counts(
        self, network: Network, encoded: Tensor, padding: Padding, batch: Batch
    ) -> tuple[float, float]:
        return self.count_correct(self.head(network), encoded, padding, batch)


class HeadLoss(OwnHeadLoss[OptionsT, FrameHead], ABC):
    """On a softmax for each frame, which may have any name."""

    takes_chunks = True

    def make_head(self, encoder: Encoder, units: Units, lm_weight: float) -> FrameHead:
        return FrameHead(encoder, units, lm_weight)


class Multitask(NetworkLoss[Options]):
    """Several losses on one pass of the network. The first judges dev."""

    takes_chunks = True

    def __init__(self, losses: Sequence[Any]) -> None:
        super().__init__(Options())
        if not all(isinstance(loss, NetworkLoss) for loss in losses):
            raise SenoneError("Only losses on a network can be listed together.")
        self.losses: Sequence[NetworkLoss[Any]] = losses
        self.objective, self.accuracy = "objective", losses[0].accuracy

    def prepare(self, model: AnyModel, task: Task) -> None:
        for loss in self.losses:
            loss.prepare(model, task)
        heads = model.heads.values()
        labels = {len(head.units.loops) for head in heads if head.scores_labels}
        if len({head.units.phones for head in heads}) > 1 or len(labels) > 1:
            raise SenoneError("These losses label speech differently. Give them the same units.")

    def begin(self, model: AnyModel, epoch: Epoch, alignments: Sequence[Alignment]) -> None:
        for loss in self.losses:
            loss.begin(model, epoch, alignments)

    def total(self, network: Network, encoded: Tensor, padding: Padding, batch: Batch) -> Tensor:
        totals = (loss.weighted_total(network, encoded, padding, batch) for loss in self.losses)
        return torch.stack([total.double() for total in totals]).sum()

    def counts(
        self, network: Network, encoded: Tensor, padding: Padding, batch: Batch
    ) -> tuple[float, float]:
        return self.losses[0].counts(network, encoded, padding, batch)

    def state(self) -> State:
        return nested(**{str(rank): loss.state() for rank, loss in enumerate(self.losses)})

    def restore(self, state: State, version: int) -> None:
        """Only a checkpoint holds it, and that is of these very plugins."""
        for rank, loss in enumerate(self.losses):
            loss.restore(part_of(state, str(rank)), loss.state_version)


def as_network(model: AnyModel) -> Network:
    assert isinstance(model, Network)
    return model
