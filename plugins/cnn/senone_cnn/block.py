"""Time-delay layers (Peddinti et al., 2015) and 2-D ones (Abdel-Hamid et al., 2014)."""

import math
from collections.abc import Iterator
from fractions import Fraction

import torch
from torch import Tensor, nn

from senone.neural.layers import Activation, Block, Layer, Padding

from . import CnnOptions

USUAL_CHANNELS = {"time": 192, "time-frequency": 32}
USUAL_LAYERS = {"time": 4, "time-frequency": 2}


class Cnn(Block[CnnOptions]):
    def layers(self, size: int) -> Iterator[Layer]:
        options, dilations = self.options, self.options.dilation
        if isinstance(dilations, int):
            dilations = (dilations,) * (options.layers or USUAL_LAYERS[options.over])
        kind, channels = (TimeDelay, size) if options.over == "time" else (TimeFrequency, 1)
        for number, dilation in enumerate(dilations):
            layer = kind(size, channels, dilation, 1 if number else options.stride, options)
            size, channels = layer.size, layer.channels
            yield layer


class Convolution(Layer):
    """A frame is (bins, channels), flattened. Over time alone there is one bin."""

    def __init__(
        self, size: int, channels: int, dilation: int, stride: int, options: CnnOptions
    ) -> None:
        super().__init__()
        self.bins = size // channels
        self.channels = options.channels or USUAL_CHANNELS[options.over]
        self.size = math.ceil(self.bins / options.pool) * self.channels
        self.stride = Fraction(stride)
        self.kernel, self.dilation, self.pool = options.kernel, dilation, options.pool
        self.lookback = self.lookahead = self.reach = dilation * (options.kernel // 2)
        alike = (stride, size, channels) == (1, self.size, self.channels)
        self.residual = options.residual and alike
        self.filters = self.make_filters(channels, self.channels * Activation.fan(options))
        self.activation = Activation(options, self.size)

    def make_filters(self, inputs: int, outputs: int) -> nn.Module:
        raise NotImplementedError

    def sums(self, frames: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, frames: Tensor, padding: Padding) -> Tensor:
        sums = self.sums(padding.zeroed(frames))
        outputs = self.activation.forward(sums, padding.strided(self.stride))
        return frames + outputs if self.residual else outputs


class TimeDelay(Convolution):
    """One matrix product on shifted copies, which on a CPU beats torch's convolutions."""

    def make_filters(self, inputs: int, outputs: int) -> nn.Module:
        return nn.Linear(self.kernel * inputs, outputs)

    def sums(self, frames: Tensor) -> Tensor:
        time, padded = frames.shape[1], nn.functional.pad(frames, (0, 0, self.reach, self.reach))
        shifts = range(0, 2 * self.reach + 1, self.dilation)
        shifted = [padded[:, shift : shift + time : int(self.stride)] for shift in shifts]
        sums: Tensor = self.filters(torch.cat(shifted, 2))
        return sums


class TimeFrequency(Convolution):
    def make_filters(self, inputs: int, outputs: int) -> nn.Module:
        stride, padding = (int(self.stride), 1), (self.reach, self.kernel // 2)
        return nn.Conv2d(inputs, outputs, self.kernel, stride, padding, (self.dilation, 1))

    def sums(self, frames: Tensor) -> Tensor:
        """Channels stay last in memory, which is the layout that torch is quickest with."""
        planes = self.filters(frames.view(*frames.shape[:2], self.bins, -1).permute(0, 3, 1, 2))
        pooled = nn.functional.max_pool2d(planes, (1, self.pool), ceil_mode=True)
        return pooled.permute(0, 2, 3, 1).flatten(2)
