"""A linear or convolutional layer passes back g B in place of g W. Its own gradient stays."""

import math
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn, optim
from torch.nn.grad import conv2d_input

from senone.interfaces import AnyModel
from senone.neural.descent import Descent, Groups
from senone.neural.loss import as_network
from senone.neural.rewiring import Affine, affine_layers, rewire

from . import FeedbackOptions


class FeedbackAlignment(Descent[FeedbackOptions]):
    def create(self, groups: Groups) -> optim.Optimizer:
        return optim.SGD(groups, momentum=self.options.momentum, foreach=True)

    def begin(self, model: AnyModel) -> None:
        super().begin(model)
        network, self.feedback = as_network(model), dict[str, Tensor]()
        for name, layer in affine_layers(network).items():
            if self.options.feedback != "discrete":
                self.feedback[name] = self._draw(
                    layer.weight, zlib.crc32(name.encode(), network.seed)
                )
            rewire(layer, partial(_forward, layer, self.feedback.get(name)))

    def _draw(self, weight: Tensor, seed: int) -> Tensor:
        """From the seed, so that it is the same in each worker and after resuming. It has the size
        of new weights, or errors would grow on their way down."""
        signs, sizes = torch.rand(2, *weight.shape, generator=torch.Generator().manual_seed(seed))
        sizes = sizes if self.options.feedback == "uniform" else torch.full_like(sizes, 3**-0.5)
        drawn = torch.where(signs < self.options.positive, sizes, -sizes)
        return drawn.div(math.sqrt(weight[0].numel())).to(weight)


def _forward(
    layer: Affine, fixed: Tensor | None, plain: Callable[[Tensor], Tensor], inputs: Tensor
) -> Tensor:
    if not (inputs.requires_grad and torch.is_grad_enabled()):
        return plain(inputs)
    weight = layer.weight.detach()
    feedback = weight.sign() * weight.abs().mean() if fixed is None else fixed
    return _Detour.apply(plain(inputs.detach()), inputs, feedback, layer)  # type: ignore[no-untyped-call,no-any-return]


class _Detour(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, outputs: Tensor, inputs: Tensor, feedback: Tensor, layer: Affine
    ) -> Tensor:
        context.given = inputs.shape, feedback, layer
        return outputs.clone()  # A block may go on to change it in place.

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        (shape, feedback, layer), (slope,) = context.given, slopes
        feedback = feedback.to(slope.dtype)
        if isinstance(layer, nn.Linear):
            return slope, slope @ feedback, None, None
        geometry = layer.stride, layer.padding, layer.dilation
        return slope, conv2d_input(shape, feedback, slope, *geometry), None, None  # type: ignore[no-untyped-call]
