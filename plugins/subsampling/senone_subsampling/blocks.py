from fractions import Fraction

from torch import Tensor, nn

from senone.neural.layers import Block, Layer, Padding

from . import MultiframeOptions, SubsampleOptions


class Subsample(Block[SubsampleOptions]):
    def layers(self, size: int) -> list[Layer]:
        return [Merge(size, self.options)]


class Multiframe(Block[MultiframeOptions]):
    def layers(self, size: int) -> list[Layer]:
        return [Spread(size, self.options)]


class Merge(Layer):
    """An utterance's last group is filled with its last frame."""

    def __init__(self, size: int, options: SubsampleOptions) -> None:
        super().__init__()
        self.factor = options.factor
        self.method = options.method
        self.stride = Fraction(options.factor)
        self.size = size * self.factor if self.method == "stack" else size
        self.offsets = [self.factor // 2] if self.method == "skip" else [*range(self.factor)]
        self.lookback, self.lookahead = 0, self.offsets[-1]

    def extra_repr(self) -> str:
        return self.method

    def forward(self, frames: Tensor, padding: Padding) -> Tensor:
        times = padding.positions[:: self.factor, None] + padding.positions.new_tensor(self.offsets)
        groups = padding.pick(frames, times.view(1, -1)).view(len(frames), *times.shape, -1)
        return groups.sum(2) if self.method == "add" else groups.flatten(2)


class Spread(Layer):
    """Vanhoucke, Devin and Heigold (2013) give each predicted frame a softmax of its own. Here
    each has a projection of its own into the one head, which is that with a lower rank."""

    lookback = 0

    def __init__(self, inputs: int, options: MultiframeOptions) -> None:
        super().__init__()
        self.size, self.stride = options.size, Fraction(1, options.frames)
        self.linear = nn.Linear(inputs, options.frames * options.size)

    def forward(self, frames: Tensor, padding: Padding) -> Tensor:
        return self.linear.forward(frames).view(len(frames), -1, self.size)
