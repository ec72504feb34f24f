from collections.abc import Iterator

import torch
from torch import Tensor, nn

from senone.interfaces import Floats, FrameStream, Unstreamable
from senone.neural.layers import Block, Dropout, Layer, Padding
from senone.windowing import framewise

from . import LstmOptions

CELLS = {"lstm": nn.LSTM, "gru": nn.GRU, "rnn": nn.RNN}


class Lstm(Block[LstmOptions]):
    def layers(self, size: int) -> Iterator[Layer]:
        for _ in range(self.options.layers):
            layer = Recurrent(size, self.options)
            size = layer.size
            yield layer


class Recurrent(Layer):
    """The backward direction runs forwards over each utterance reversed within its own length.
    Padding then comes last in both, with no packed sequence, which is slow on a CPU."""

    def __init__(self, inputs: int, options: LstmOptions) -> None:
        super().__init__()
        self.size = options.size * options.directions
        self.lookahead = 0 if options.directions == 1 else None
        self.residual = options.residual and inputs == self.size
        self.cells = nn.ModuleList(
            CELLS[options.cell](inputs, options.size, batch_first=True)
            for _ in range(options.directions)
        )
        self.norm, self.dropout = nn.LayerNorm(self.size), Dropout(options.dropout)

    def extra_repr(self) -> str:
        return "residual" * self.residual

    def forward(self, frames: Tensor, padding: Padding) -> Tensor:
        # Rounding builds up along a recurrence, so it keeps full precision.
        with torch.autocast(frames.device.type, enabled=False):
            frames = frames.float()
            outputs = self.cells[0](frames)[0]
            if len(self.cells) > 1:
                mirrored = padding.lengths[:, None] - 1 - padding.positions
                backward = self.cells[1](padding.pick(frames, mirrored))[0]
                outputs = torch.cat([outputs, padding.pick(backward, mirrored)], 2)
        return self._finished(frames, outputs)

    def stream(self) -> FrameStream:
        if len(self.cells) > 1:
            raise Unstreamable("also runs backwards. Train it with directions: 1.")
        state = None

        def advance(features: Floats) -> Floats:
            nonlocal state
            frames = torch.from_numpy(features)
            outputs, state = self.cells[0](frames, state)
            return self._finished(frames, outputs).numpy()

        return framewise(advance)

    def _finished(self, frames: Tensor, outputs: Tensor) -> Tensor:
        outputs = self.dropout.forward(self.norm(outputs))
        return frames + outputs if self.residual else outputs
