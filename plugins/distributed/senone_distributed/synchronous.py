"""Summing a GMM's statistics, or averaging a network's gradients, over the workers."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

import torch
from torch import Tensor

from senone.interfaces import AnyModel, Job, Parallelizer, Tally, Team, Work
from senone.kernels import core_count
from senone.neural.network import Network
from senone.training.adding import add_in_threads

from . import DdpOptions, WorkerOptions
from .launching import launched_size, team_of
from .team import TorchTeam

WorkerOptionsT = TypeVar("WorkerOptionsT", bound=WorkerOptions)


class Synchronous(Parallelizer[WorkerOptionsT]):
    @property
    def processes(self) -> int:
        return launched_size() or self.options.workers

    def teamed(self, job: Job) -> AbstractContextManager[Team]:
        return team_of(self.processes, job)

    @property
    def workers(self) -> int:
        return core_count()

    @property
    def replicas(self) -> int:
        return self.team.size

    def begin(self, model: AnyModel) -> None:
        self.model, self.network = model, model if isinstance(model, Network) else None
        self.frames = 1e-9
        """Those that this worker has seen since the last `settle`."""

    def combine(self, work: Work, batches: range) -> Tally:
        own = batches[self.team.rank :: self.team.size]
        if self.network is None:
            tally = add_in_threads(work, own, self.workers)
            self.sum([torch.from_numpy(tally.sums[name]) for name in sorted(tally.sums)])
            return self.total(tally)
        tally, weights = work(own), self.weights()
        self.frames += tally.count
        # A weight that no worker reached must stay without a gradient, or it would decay.
        reached = weights[0].new_tensor([*(w.grad is not None for w in weights), *tally.figures])
        gradients = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
        self.sum([*gradients, *self.tallied(), reached])
        counts = reached.tolist()
        for weight, gradient, count in zip(weights, gradients, counts, strict=False):
            weight.grad = gradient.div_(len(batches)) if count else None
        return Tally({}, *counts[len(weights) :])

    def settle(self) -> None:
        """Batch norms have seen different frames, and unlike machines round differently."""
        if self.network:
            self.average(self.floats(), self.frames)
            self.frames = 1e-9
        elif self.team.size > 1:
            (state,), *_ = self.team.gather([self.model.state()] * self.team.leads)
            self.model.restore(state, self.model.state_version)

    def tallied(self) -> list[Tensor]:
        """Optimizers that step apart are not in time with one another, and keep theirs."""
        return []

    def weights(self) -> list[Tensor]:
        assert self.network
        return [weight for weight in self.network.weights.parameters() if weight.requires_grad]

    def floats(self) -> list[Tensor]:
        assert self.network
        return [x for x in self.network.weights.state_dict().values() if x.is_floating_point()]

    def total(self, tally: Tally) -> Tally:
        self.sum([figures := torch.tensor(tally.figures, dtype=torch.float64)])
        return Tally(tally.sums, *figures.tolist())

    def average(self, tensors: Sequence[Tensor], weight: float) -> None:
        if self.team.size > 1:
            self.sum([total := torch.tensor(weight, dtype=torch.float64)])
            self.sum([tensor.mul_(weight / total.item()) for tensor in tensors])

    def sum(self, tensors: Sequence[Tensor]) -> None:
        """In place, and in one exchange."""
        if isinstance(self.team, TorchTeam):
            unflatten_into(tensors, self.team.sum(flattened(tensors)))


class Ddp(Synchronous[DdpOptions]):
    @property
    def replicas(self) -> int:
        return self.options.batches or self.team.size

    def tallied(self) -> list[Tensor]:
        return self.network.tallied if self.network else []


def flattened(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def unflatten_into(tensors: Sequence[Tensor], flat: Tensor) -> None:
    for tensor, part in zip(tensors, torch.split(flat, [*map(torch.numel, tensors)]), strict=True):
        tensor.detach().copy_(part.view(tensor.shape))
