"""Time-delay layers (Peddinti et al., 2015) and 2-D ones (Abdel-Hamid et al., 2014)."""

import math
from collections.abc import Iterator
from fractions import Fraction

from torch import Tensor, nn

from senone.neural.layers import Activation, Block, Layer, Padding, convolve

from . import CnnOptions

USUAL_CHANNELS, USUAL_LAYERS = {"time": 192, "time-frequency": 32}, {"time": 4, "time-frequency": 2}


class Cnn(Block[CnnOptions]):
    def layers(self, size: int) -> Iterator[Layer]:
        options, dilations = self.options, self.options.dilation
        if isinstance(dilations, int):
            dilations = (dilations,) * (options.layers or USUAL_LAYERS[options.over])
        shape = (1, size) if options.over == "time" else (size, 1)
        for number, dilation in enumerate(dilations):
            layer = Convolution(shape, dilation, 1 if number else options.stride, options)
            shape = layer.output_shape
            yield layer


class Convolution(Layer):
    """A frame is (bins, channels), flattened. Over time alone there is one bin."""

    def __init__(
        self, shape: tuple[int, int], dilation: int, stride: int, options: CnnOptions
    ) -> None:
        super().__init__()
        height, self.pool = (1, 1) if options.over == "time" else (options.kernel, options.pool)
        channels = options.channels or USUAL_CHANNELS[options.over]
        self.input_shape, self.output_shape = shape, (math.ceil(shape[0] / self.pool), channels)
        self.size, self.stride = math.prod(self.output_shape), Fraction(stride)
        self.lookahead = reach = dilation * (options.kernel // 2)
        self.residual = options.residual and stride == 1 and shape == self.output_shape
        self.filters = nn.Conv2d(
            shape[1],
            channels * Activation.fan(options),
            kernel_size=(options.kernel, height),
            stride=(stride, 1),
            padding=(reach, height // 2),
            dilation=(dilation, 1),
        )
        self.activation = Activation(options, self.size)

    def forward(self, frames: Tensor, padding: Padding) -> Tensor:
        sums = convolve(self.filters, padding.zeroed(frames).unflatten(2, self.input_shape))
        if self.pool > 1:
            planes = sums.permute(0, 3, 1, 2)
            sums = nn.functional.max_pool2d(planes, (1, self.pool), ceil_mode=True).permute(
                0, 2, 3, 1
            )
        outputs = self.activation.forward(sums.flatten(2), padding.strided(self.stride))
        return frames + outputs if self.residual else outputs
