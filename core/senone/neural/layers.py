"""What a block is made of, and the layers that several blocks use."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from senone.interfaces import Component, Floats, FrameStream, OptionsT, Unstreamable
from senone.windowing import Windowed, framewise

from .options import ActivationOptions


def strided(frames: Any, stride: Fraction) -> Any:
    """ceil(frames / stride), for a number, an array or a tensor."""
    return -(-frames * stride.denominator // stride.numerator)


@dataclass(frozen=True)
class Padding:
    """Which frames of a (batch, time, size) tensor are real. The rest hold any finite values."""

    lengths: Tensor
    time: int

    @cached_property
    def mask(self) -> Tensor:
        """(batch, time, 1) of bool."""
        return (self.positions < self.lengths[:, None])[..., None]

    @cached_property
    def positions(self) -> Tensor:
        return torch.arange(self.time, device=self.lengths.device)

    @cached_property
    def real_rows(self) -> Tensor:
        """Their numbers, when batch and time are flattened."""
        return self.mask.flatten().nonzero()[:, 0]

    def strided(self, stride: Fraction) -> "Padding":
        return (
            self
            if stride == 1
            else Padding(strided(self.lengths, stride), strided(self.time, stride))
        )

    def zeroed(self, frames: Tensor) -> Tensor:
        """As every layer that looks at other frames needs them."""
        return frames * self.mask

    def real(self, frames: Tensor) -> Tensor:
        """(real frames, size), an utterance after another."""
        return frames.flatten(0, 1).index_select(0, self.real_rows)

    def pick(self, frames: Tensor, times: Tensor) -> Tensor:
        """The frames at `times`, (batch, any). Past either end of an utterance is its edge."""
        rows = times.minimum(self.lengths[:, None] - 1).clamp_(min=0)
        if len(frames) > 1:
            rows += self.time * torch.arange(len(frames), device=frames.device)[:, None]
        return frames.flatten(0, 1).index_select(0, rows.flatten()).view(*rows.shape, -1)


class Layer(nn.Module):
    """Maps (batch, time, any size) to (batch, ceil(time / stride), size)."""

    size: int
    stride: Fraction = Fraction(1)
    lookahead: int | None = 0
    """How many frames of input past its first an output depends on; None if on all."""
    lookback: int | None = None
    """And how many before its first; None if on all, or if unknown. Streaming needs both."""
    is_bottleneck = False
    """Whether this is the layer that `features_from` takes."""
    is_pretrained = False
    """If the first layer is, it gets the features as they are, and not normalised."""
    lr_scale = 1.0
    """Its learning rate, as a share of the optimizer's."""

    def forward(self, frames: Tensor, padding: Padding) -> Tensor:
        raise NotImplementedError

    def stream(self) -> FrameStream:
        """A layer that keeps a state has its own."""
        if self.lookahead is None or self.lookback is None:
            raise Unstreamable("needs the whole utterance.")
        if not (self.lookback or self.lookahead) and self.stride.numerator == 1:
            return framewise(self._alone)
        if self.stride.denominator > 1:
            raise Unstreamable("adds frames, and also looks at their neighbours.")
        return Windowed(self._alone, self.lookback, self.lookahead, int(self.stride))

    def _alone(self, frames: Floats) -> Floats:
        padding = Padding(torch.tensor([len(frames)]), len(frames))
        return self.forward(torch.from_numpy(frames)[None], padding)[0].numpy()


class Block(Component[OptionsT], ABC):
    """An entry of a spec's `model:` list."""

    @abstractmethod
    def layers(self, size: int) -> Iterable[Layer]:
        """For frames of this size. Pretraining takes them one at a time."""


class Dropout(nn.Module):
    """Draws 16 bits for each value, which on a CPU is several times quicker than `nn.Dropout`."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, frames: Tensor) -> Tensor:
        if not (self.training and self.share):
            return frames
        if not frames.is_cpu:
            return nn.functional.dropout(frames, self.share)
        bits = torch.empty(frames.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: frames.numel()].view(frames.shape).to(frames.dtype)
        return frames * draws.ge_(2**16 * self.share - 2**15).mul_(1 / (1 - self.share))


class BatchNorm(nn.BatchNorm1d):
    """Its statistics are those of the real frames."""

    def padded(self, frames: Tensor, padding: Padding) -> Tensor:
        rows = frames.flatten(0, 1)
        if not self.training or len(padding.real_rows) < 2:
            statistics = self.running_mean, self.running_var, self.weight, self.bias
            return nn.functional.batch_norm(rows, *statistics, eps=self.eps).view(frames.shape)
        real = self.forward(padding.real(frames))
        return real.new_zeros(rows.shape).index_copy_(0, padding.real_rows, real).view(frames.shape)


class Activation(nn.Module):
    """The nonlinearity, the norm and dropout. It takes `size * Activation.fan(options)` sums."""

    def __init__(self, options: ActivationOptions, size: int) -> None:
        super().__init__()
        self.function = {
            "relu": torch.relu,
            "sigmoid": torch.sigmoid,
            "tanh": torch.tanh,
            "maxout": _maxout,
        }[options.activation]
        self.norm = {"layer": nn.LayerNorm, "batch": BatchNorm, "none": nn.Identity}[options.norm](
            size
        )
        self.dropout = Dropout(options.dropout)

    def extra_repr(self) -> str:
        return self.function.__name__

    @staticmethod
    def fan(options: ActivationOptions) -> int:
        return 2 if options.activation == "maxout" else 1

    def forward(self, sums: Tensor, padding: Padding) -> Tensor:
        frames, norm = self.function(sums), self.norm
        frames = norm.padded(frames, padding) if isinstance(norm, BatchNorm) else norm(frames)
        return self.dropout.forward(frames)


def _maxout(sums: Tensor) -> Tensor:
    return nn.functional.max_pool1d(sums, 2)
