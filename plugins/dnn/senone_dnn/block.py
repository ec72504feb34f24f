from collections.abc import Iterator

import torch
from torch import Tensor, nn

from senone.neural.layers import Activation, Block, Layer, Padding

from . import DnnOptions


class Dnn(Block[DnnOptions]):
    def layers(self, size: int) -> Iterator[Layer]:
        options = self.options
        if options.window > 1:
            yield Window(size, options.window)
        for number in range(options.layers):
            yield Dense(options.size if number else size * options.window, options)
        if options.bottleneck:
            yield Bottleneck(options.size, options.bottleneck)


class Window(Layer):
    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.size, self.width = size * width, width
        self.lookback = self.lookahead = width // 2

    def forward(self, frames: Tensor, padding: Padding) -> Tensor:
        offsets = torch.arange(self.width, device=frames.device) - self.width // 2
        times = (padding.positions[:, None] + offsets).view(1, -1)
        return padding.pick(frames, times).view(len(frames), padding.time, self.size)


class Dense(Layer):
    lookback = 0

    def __init__(self, inputs: int, options: DnnOptions) -> None:
        super().__init__()
        self.size = options.size
        self.linear = nn.Linear(inputs, self.size * Activation.fan(options))
        self.activation = Activation(options, self.size)

    def forward(self, frames: Tensor, padding: Padding) -> Tensor:
        return self.activation.forward(self.linear(frames), padding)


class Bottleneck(Layer):
    """It is linear, since Gaussians fit the outputs of a ReLU badly."""

    is_bottleneck, lookback = True, 0

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.size, self.linear = size, nn.Linear(inputs, size)

    def forward(self, frames: Tensor, padding: Padding) -> Tensor:
        return self.linear.forward(frames)
