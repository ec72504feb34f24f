"""The base of losses on a network's head."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor

from senone.interfaces import AnyModel, Batch, Epoch, Loss, OptionsT, Tally, Task, Units

from .head import FrameHead
from .layers import Padding
from .network import Network
from .pretraining import PretrainingEpoch, reconstruction


class HeadLoss(Loss[OptionsT], ABC):
    objective = "log-probability"
    head_name: ClassVar[str]

    @abstractmethod
    def design(self, task: Task, frame_rate: float) -> tuple[Units, float]:
        """The head's units, and about what its scores are to be divided by in a search."""

    @abstractmethod
    def log_probability(
        self, head: FrameHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> Tensor:
        """Of the batch's labels, in all. `encoded` is (batch, time, size)."""

    @abstractmethod
    def count_correct(
        self, head: FrameHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> tuple[int, int]:
        """How many are right, and of how many."""

    def head(self, model: AnyModel) -> FrameHead:
        return _network(model).heads[self.head_name]

    def prepare(self, model: AnyModel, task: Task) -> None:
        network = _network(model)
        if self.head_name not in network.heads:
            network.add_head(self.head_name, *self.design(task, network.frame_rate))

    def start(self, model: AnyModel, epoch: Epoch) -> Tally:
        return Tally({})

    def add(self, model: AnyModel, epoch: Epoch, batch: Batch, tally: Tally) -> None:
        network, head = _network(model), self.head(model)
        with network.computing(batch.seed):
            if isinstance(epoch, PretrainingEpoch):
                decoder = network.weights[f"decoder{epoch.layer}"]
                total, frames = reconstruction(network.encoder, epoch.layer, decoder, batch)
            else:
                encoded, padding = network.encoder.forward(batch.features, batch.lengths)
                total = self.log_probability(head, encoded, padding, batch)
                frames = int(head.frames(batch.lengths).sum())
        torch.autograd.backward(-total / frames)
        tally.add(Tally({}, total.item(), frames))

    def judge(self, model: AnyModel, batch: Batch) -> Tally:
        network, head = _network(model), self.head(model)
        with network.computing(None):
            given = head, *network.encoder.forward(batch.features, batch.lengths), batch
            total, counts = self.log_probability(*given).item(), self.count_correct(*given)
        return Tally({}, total, int(head.frames(batch.lengths).sum()), *counts)


def _network(model: AnyModel) -> Network:
    assert isinstance(model, Network)
    return model
