"""A network's layers, from features to what its heads take."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate
from operator import mul
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from senone.errors import SenoneError
from senone.interfaces import Floats, FrameStream, Ints, Unstreamable
from senone.windowing import NO_FRAMES

from .layers import Block, Layer, Padding, strided

MOST_PARAMETERS = 1_000_000_000
SHAPE_STEP = 12
"""Batches are padded to a multiple of this, as torch prepares its kernels anew for each shape."""


class Encoder(nn.Module):
    mean: Tensor
    scale: Tensor
    is_in_training = False
    """An optimizer then holds the weights, so they must stay on their device."""

    def __init__(self, blocks: Sequence[Block[Any]], size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))
        self.stack: list[Layer] = []
        self.sizes = [size]
        """Of the input, and then after each layer; and so are `strides`."""
        self.owners: list[str] = []
        """The name of each layer's block."""
        parameters = 0
        for block in blocks:
            for layer in block.layers(self.sizes[-1]):
                self.owners.append(type(block).__name__.lower())
                self.stack.append(layer)
                self.sizes.append(layer.size)
                parameters += sum(map(torch.numel, layer.parameters()))
                if parameters > MOST_PARAMETERS:
                    raise SenoneError(f"A network has at most {MOST_PARAMETERS:,} parameters.")
        self.layers = nn.ModuleList(self.stack)
        self.strides = [
            *accumulate((layer.stride for layer in self.stack), mul, initial=Fraction(1))
        ]
        if min(self.strides) < 1:
            raise SenoneError(
                "These blocks would give more frames than they take. Put a subsample before"
                " multiframe, with a factor at least as large."
            )

    @property
    def lookahead(self) -> int | None:
        """At most how many later frames of features an output depends on; None if on all."""
        total = Fraction(0)
        for layer, stride in zip(self.stack, self.strides, strict=False):
            if layer.lookahead is None:
                return None
            total += layer.lookahead * stride
        return math.ceil(total)

    def normalize_like(self, sample: Sequence[Floats]) -> None:
        """Give each feature a mean of 0 and a variance of 1."""
        count = sum(map(len, sample))
        if count and not any(layer.is_pretrained for layer in self.stack[:1]):
            mean = sum(frames.sum(axis=0, dtype=np.float64) for frames in sample) / count
            variance = sum(((frames - mean) ** 2).sum(axis=0) for frames in sample) / count
            self.mean.copy_(torch.as_tensor(mean))
            self.scale.copy_(torch.as_tensor(variance).clamp(min=1e-8).rsqrt())

    def forward(
        self, features: Floats, lengths: Ints, depth: int | None = None
    ) -> tuple[Tensor, Padding]:
        """Utterances laid end to end, through all the layers or the first `depth`."""
        device = self.mean.device
        time = math.ceil(int(lengths.max()) / SHAPE_STEP) * SHAPE_STEP
        padded = np.zeros((len(lengths), time, features.shape[1]), np.float32)
        for row, length, end in zip(
            padded, lengths.tolist(), lengths.cumsum().tolist(), strict=True
        ):
            row[:length] = features[end - length : end]
        frames = torch.from_numpy(padded).to(device).sub_(self.mean).mul_(self.scale)
        padding = first = Padding(torch.as_tensor(lengths, dtype=torch.int64, device=device), time)
        for layer, stride in zip(self.stack[:depth], self.strides[1:], strict=False):
            frames = layer(frames, padding)
            if layer.stride != 1:
                padding = first.strided(stride)
                frames = frames[:, : padding.time]
        return frames, padding

    def stream(self) -> FrameStream:
        mean, scale = self.mean.numpy(), self.scale.numpy()
        streams: list[FrameStream] = []
        for layer, owner in zip(self.stack, self.owners, strict=True):
            try:
                streams.append(layer.stream())
            except Unstreamable as why:
                raise Unstreamable(f"Its block {owner} {why}") from None
        counts, ahead = [0] * len(self.strides), [NO_FRAMES] * len(self.strides)

        def stream(features: Floats, is_last: bool) -> Floats:
            counts[0] += len(features)
            frames = (features - mean) * scale if len(features) else features
            for depth, own in enumerate(streams, 1):
                # Added frames may run past the end, so they wait until it is known not to be near.
                parts = [part for part in (ahead[depth], own(frames, is_last)) if len(part)]
                frames = np.concatenate(parts) if parts else NO_FRAMES
                room = strided(counts[0], self.strides[depth]) - counts[depth]
                frames, ahead[depth] = frames[:room], frames[room:]
                counts[depth] += len(frames)
            return frames

        return stream

    def encode(self, features: Floats, depth: int | None = None) -> Tensor:
        """(frames, size) for one utterance."""
        if not len(features):
            return self.mean.new_zeros((0, self.sizes[-1 if depth is None else depth]))
        frames, padding = self.forward(features, np.array([len(features)], np.int32), depth)
        return frames[0, : int(padding.lengths[0])]
