"""A layer's gradient is Σ gᵀx over its frames. Preconditioning each g and x, as the paper does, is
the same as multiplying that matrix from both sides, which costs nothing more for a larger batch."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn, optim

from senone.interfaces import AnyModel, State
from senone.neural.descent import Descent, Groups
from senone.neural.loss import as_network
from senone.neural.rewiring import Affine, affine_layers, rewire
from senone.storage import nested, part_of

from . import NaturalOptions
from .factor import Factor

MOST_ROWS, FIRST_STEPS = 512, 10
"""The factors learn from a sample of so many frames, and at first from every batch."""


class Preconditioner:
    def __init__(self, layer: Affine, options: NaturalOptions) -> None:
        self.layer, self.is_learning = layer, True
        weight, self.has_bias = layer.weight.detach().flatten(1), layer.bias is not None
        self.inputs = Factor(
            weight.shape[1] + self.has_bias, options.input_rank, options.smoothing, weight
        )
        self.outputs = Factor(len(weight), options.output_rank, options.smoothing, weight)
        rewire(layer, self._forward)

    def precondition(self) -> None:
        weight = self.layer.weight.grad
        bias = self.layer.bias.grad if self.layer.bias is not None else None
        if weight is None:
            return
        whole = torch.cat([weight.flatten(1), *([] if bias is None else [bias[:, None]])], 1)
        self.outputs.apply(self.inputs.apply(whole).T)
        weight.copy_(whole[:, : weight[0].numel()].view_as(weight))
        if bias is not None:
            bias.copy_(whole[:, -1])

    def _forward(self, plain: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
        outputs = plain(inputs)
        if self.is_learning and outputs.requires_grad:
            outputs.register_hook(partial(self._see, inputs.detach()))  # type: ignore[no-untyped-call]
        return outputs

    def _see(self, inputs: Tensor, slopes: Tensor) -> None:
        """Padding has no slope, and so is passed over."""
        slopes = slopes.movedim(1, -1) if isinstance(self.layer, nn.Conv2d) else slopes
        rows = slopes.reshape(-1, slopes.shape[-1])
        tried = torch.arange(0, len(rows), max(len(rows) // MOST_ROWS, 1) | 1, device=rows.device)
        chosen = tried[rows[tried].any(1)]
        if isinstance(self.layer, nn.Conv2d):
            seen = _patches(self.layer, inputs, *torch.unravel_index(chosen, slopes.shape[:-1]))
        else:
            seen = inputs.reshape(len(rows), -1)[chosen]
        with torch.autocast(rows.device.type, enabled=False):
            self.inputs.see(nn.functional.pad(seen.float(), (0, int(self.has_bias)), value=1))
            self.outputs.see(rows[chosen].float())


class NaturalGradient(Descent[NaturalOptions]):
    def create(self, groups: Groups) -> optim.Optimizer:
        return optim.SGD(groups, momentum=self.options.momentum, foreach=True)

    def begin(self, model: AnyModel) -> None:
        super().begin(model)
        self.network, self.steps = as_network(model), 0
        self.preconditioners, self.factors = list[Preconditioner](), dict[str, Factor]()
        for name, layer in affine_layers(self.network).items():
            self.preconditioners.append(one := Preconditioner(layer, self.options))
            self.factors |= {f"{name}/inputs": one.inputs, f"{name}/outputs": one.outputs}
        owners = (module.parameters(recurse=False) for module in self.network.weights.modules())
        self.layers = [*filter(None, map(list, owners))]
        self._plan()

    def reshape_gradients(self, rate: float) -> None:
        """With the factors as they were before this batch, or the update would be biased."""
        limit = self.options.max_change * (1 - self.options.momentum) / rate
        for preconditioner in self.preconditioners:
            preconditioner.precondition()
        for weights in self.layers:
            if gradients := [weight.grad for weight in weights if weight.grad is not None]:
                nn.utils.clip_grads_with_norm_(weights, limit, nn.utils.get_total_norm(gradients))
        for factor in self.factors.values() if self.network.tallied else ():
            factor.learn()
        self.steps += 1
        self._plan()

    def state(self) -> State:
        factors = {
            side: {name: getattr(one, name).cpu().numpy() for name in ("directions", "values")}
            for side, one in self.factors.items()
        }
        return nested(descent=super().state(), **factors) | {"steps": np.array(self.steps)}

    def restore(self, state: State, version: int) -> None:
        super().restore(part_of(state, "descent"), version)
        for side, factor in self.factors.items():
            for name, array in part_of(state, side).items():
                getattr(factor, name).copy_(torch.tensor(array))
            factor.prepare()
        self.steps = int(state["steps"])
        self._plan()

    def _plan(self) -> None:
        learns = self.steps < FIRST_STEPS or self.steps % self.options.period == 0
        self.network.tallied = [factor.sums for factor in self.factors.values()] * learns
        for preconditioner in self.preconditioners:
            preconditioner.is_learning = learns


def _patches(layer: nn.Conv2d, images: Tensor, *places: Tensor) -> Tensor:
    """What the filters see at each (image, row, column) of the output, ordered as their weights."""
    high, wide = map(int, layer.padding)
    windows = nn.functional.pad(images, (wide, wide, high, high))
    for axis, (size, stride, gap) in enumerate(
        zip(layer.kernel_size, layer.stride, layer.dilation, strict=True), 2
    ):
        windows = windows.unfold(axis, gap * (size - 1) + 1, stride)[..., ::gap]
    return windows.movedim(1, 3)[places].flatten(1)
