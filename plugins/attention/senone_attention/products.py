"""A matrix that multiplies at every step of a loop, and gets its gradient in one product."""

from typing import Any

import torch
from torch import Tensor


class Products:
    """Autograd would form the whole matrix's gradient at each step, from only a few rows.

    `matrix` is ([batch,] inputs, outputs), and `offsets` are (steps, [batch,] rows, outputs).
    """

    def __init__(self, matrix: Tensor, offsets: Tensor) -> None:
        self.matrix, self.factors = matrix.detach(), list[Tensor]()
        self.offsets = _Tapped.apply(offsets, matrix, self.factors).unbind()  # type: ignore[no-untyped-call]

    def next(self, factor: Tensor) -> Tensor:
        """The step's offset, plus ([batch,] rows, inputs) times the matrix."""
        self.factors.append(factor.detach())
        add_product = torch.addmm if factor.dim() == 2 else torch.baddbmm
        return add_product(self.offsets[len(self.factors) - 1], factor, self.matrix)


class _Tapped(torch.autograd.Function):
    """The offsets' gradient is the products' too."""

    @staticmethod
    def forward(context: Any, offsets: Tensor, matrix: Tensor, factors: list[Tensor]) -> Tensor:
        context.factors = factors
        return offsets.view_as(offsets)

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        rows = slopes[0].movedim(0, -3).flatten(-3, -2)
        return slopes[0], torch.cat(context.factors, -2).mT.to(rows.dtype) @ rows, None
