"""Muon (Jordan et al., 2024), with steps as large as Adam's (Liu et al., 2025).

torch's own takes no filters, and computes in bfloat16, which most CPUs have to emulate.
"""

import math
from typing import Any

import torch
from torch import Tensor

from senone.interfaces import AnyModel
from senone.neural.descent import ADAPTIVE_POWER, Descent, Groups
from senone.neural.loss import as_network

from . import MuonOptions

LINEAR, CUBIC, QUINTIC = 3.4445, -4.7750, 2.0315
ADAM_STEP_SIZE, FEWEST_ROWS = 0.2, 16


def orthogonalized(matrix: Tensor, iterations: int) -> Tensor:
    """Its singular values go to about 1, by Newton-Schulz: X ← aX + (bA + cA²)X, with A = XXᵀ."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalized(matrix.T, iterations).T
    matrix = matrix / (matrix.norm() + 1e-20)
    for _ in range(iterations):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(
            gram.addmm(gram, gram, beta=CUBIC, alpha=QUINTIC), matrix, beta=LINEAR
        )
    return matrix


class OrthogonalAdamW(torch.optim.AdamW):
    """AdamW, but for the `matrices`."""

    def __init__(self, groups: Groups, matrices: set[int], options: MuonOptions) -> None:
        super().__init__(groups, betas=(0.9, 0.99), fused=True)
        self.matrices, self.options = matrices, options

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if id(weight) in self.matrices and weight.grad is not None:
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(self._direction(weight, weight.grad), alpha=group["lr"])
                    weight.grad = None
        return super().step(closure)

    def _direction(self, weight: Tensor, gradient: Tensor) -> Tensor:
        state, momentum = self.state[weight], self.options.momentum
        if not state:  # Adam asks for a step in each state that it loads.
            state.update(step=gradient.new_zeros(()), momentum=torch.zeros_like(gradient))
        ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - momentum), momentum).flatten(1)
        size = ADAM_STEP_SIZE * math.sqrt(max(ahead.shape))
        return (size * orthogonalized(ahead, self.options.iterations)).reshape(weight.shape)


class Muon(Descent[MuonOptions]):
    dilution_power = ADAPTIVE_POWER

    def begin(self, model: AnyModel) -> None:
        hidden = (w for w in as_network(model).encoder.parameters() if w.dim() > 1)
        self.matrices = {id(w) for w in hidden if min(w.flatten(1).shape) >= FEWEST_ROWS}
        super().begin(model)

    def create(self, groups: Groups) -> torch.optim.Optimizer:
        return OrthogonalAdamW(groups, self.matrices, self.options)
