"""Lion (Chen et al., 2023)."""

import torch

from senone.neural.descent import ADAPTIVE_POWER, Descent


class SignOfMomentum(torch.optim.Optimizer):
    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                step = momentum.lerp(weight.grad, 0.1).sign() + group["weight_decay"] * weight
                weight.sub_(step, alpha=group["lr"])
                momentum.lerp_(weight.grad, 0.01)


class Lion(Descent):
    dilution_power = ADAPTIVE_POWER

    def create(self, groups):
        return SignOfMomentum(groups, {})
