"""The base of optimizers that follow a gradient: the schedule, decay, clipping and state."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, TypeVar

import torch

from senone.interfaces import AnyModel, Epoch, Optimizer, Progress, State, Tally

from .network import Network
from .options import DescentOptions

DescentOptionsT = TypeVar("DescentOptionsT", bound=DescentOptions)
Groups = list[dict[str, Any]]
LEAST_SHARE = 0.01
ADAPTIVE_POWER = 0.5
"""The `dilution_power` for steps of a set size (Malladi et al., 2022)."""


def learning_rate(options: DescentOptions, progress: Progress) -> float:
    if progress.fraction < options.warmup:
        return options.lr * max(progress.fraction / options.warmup, LEAST_SHARE)
    past = min((progress.fraction - options.warmup) / (1 - options.warmup), 1)
    share = {
        "linear": 1 - past,
        "cosine": (1 + math.cos(math.pi * past)) / 2,
        "exponential": LEAST_SHARE**past,
        "plateau": 0.5**progress.setbacks,
        "constant": 1,
    }[options.schedule]
    return options.lr * max(float(share), LEAST_SHARE)


class Descent(Optimizer[DescentOptionsT], ABC):
    cadence = "batch"
    dilution_power: ClassVar[float] = 1.0
    """How much of a parallelizer's dilution the learning rate makes up for."""

    @abstractmethod
    def create(self, groups: Groups) -> torch.optim.Optimizer:
        """The groups hold the weights, with their `lr` and `weight_decay`."""

    def reshape_gradients(self, rate: float) -> None:
        """After clipping, and before the step at this learning rate."""

    def begin(self, model: AnyModel) -> None:
        assert isinstance(model, Network)
        self.weights = dict(model.weights.named_parameters())
        scales = {
            id(w): layer.lr_scale for layer in model.encoder.stack for w in layer.parameters()
        }
        groups: dict[tuple[float, bool], list[torch.Tensor]] = {}
        for weight in self.weights.values():
            groups.setdefault((scales.get(id(weight), 1.0), weight.dim() > 1), []).append(weight)
        decay, lr = self.options.weight_decay, self.options.lr
        self.method = self.create(
            [
                {"params": own, "weight_decay": decay * decays, "lr": lr, "lr_scale": scale}
                for (scale, decays), own in groups.items()
            ]
        )

    def update(self, model: AnyModel, epoch: Epoch, tally: Tally, progress: Progress) -> None:
        gradients = [weight.grad for weight in self.weights.values() if weight.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients, foreach=True)
        if not math.isfinite(size := norm.item()):
            raise FloatingPointError(f"The gradient became {size}")
        if self.options.clip and size > self.options.clip:
            torch.nn.utils.clip_grads_with_norm_(self.weights.values(), self.options.clip, norm)
        rate = learning_rate(self.options, progress) * progress.dilution**self.dilution_power
        self.reshape_gradients(rate)
        for group in self.method.param_groups:
            group["lr"] = group["lr_scale"] * rate
        self.method.step()
        self.method.zero_grad()

    def state(self) -> State:
        return {
            f"{name}/{key}": tensor.cpu().numpy()
            for name, weight in self.weights.items()
            for key, tensor in self.method.state.get(weight, {}).items()
            if tensor is not None
        }

    def restore(self, state: State, version: int) -> None:
        order = [id(weight) for group in self.method.param_groups for weight in group["params"]]
        stored = self.method.state_dict()
        for path, array in state.items():
            name, _, key = path.partition("/")
            if name in self.weights:  # Pretraining's decoders may have gone.
                own = stored["state"].setdefault(order.index(id(self.weights[name])), {})
                own[key] = torch.tensor(array)
        self.method.load_state_dict(stored)
