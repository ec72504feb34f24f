"""Gulati et al. (2020), with rotary positions (Su et al., 2021) and layer norm throughout."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from senone.neural.layers import Block, Dropout, Layer, Padding

from . import ConformerOptions

LONGEST_WAVE = 10_000


class Conformer(Block[ConformerOptions]):
    def layers(self, size: int) -> Iterator[Layer]:
        for number in range(self.options.layers):
            yield ConformerLayer(self.options.size if number else size, self.options)


class ConformerLayer(Layer):
    lookahead = None

    def __init__(self, inputs: int, options: ConformerOptions) -> None:
        super().__init__()
        self.size = size = options.size
        self.projection = nn.Identity() if inputs == size else nn.Linear(inputs, size)
        self.before, self.after = _feed_forward(options), _feed_forward(options)
        self.attention, self.convolution = Attention(options), GatedConvolution(options)
        self.dropout, self.norm = Dropout(options.dropout), nn.LayerNorm(size)

    def forward(self, frames: Tensor, padding: Padding) -> Tensor:
        frames = self.projection(frames)
        frames = frames.add(self.dropout(self.before(frames)), alpha=0.5)
        frames = frames + self.dropout(self.attention(frames, padding))
        frames = frames + self.dropout(self.convolution(frames, padding))
        return self.norm.forward(frames.add(self.dropout(self.after(frames)), alpha=0.5))


class Attention(nn.Module):
    def __init__(self, options: ConformerOptions) -> None:
        super().__init__()
        size, self.heads = options.size, options.heads
        self.inward = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, 3 * size))
        self.outward = nn.Linear(size, size)

    def forward(self, frames: Tensor, padding: Padding) -> Tensor:
        """Queries, keys and values are (batch, heads, time, size / heads)."""
        parts = self.inward(frames).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        queries, keys = rotate(parts[:2], padding.positions)
        attended = nn.functional.scaled_dot_product_attention(
            queries, keys, parts[2], attn_mask=padding.mask[:, None, None, :, 0]
        )
        return self.outward.forward(attended.transpose(1, 2).flatten(2))


class GatedConvolution(nn.Module):
    def __init__(self, options: ConformerOptions) -> None:
        super().__init__()
        size, kernel = options.size, options.kernel
        self.inward = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, 2 * size), nn.GLU())
        self.filters = nn.Conv2d(size, size, (1, kernel), padding=(0, kernel // 2), groups=size)
        self.outward = nn.Sequential(nn.LayerNorm(size), nn.SiLU(), nn.Linear(size, size))

    def forward(self, frames: Tensor, padding: Padding) -> Tensor:
        gated = padding.zeroed(self.inward(frames))
        # As an image one row high, whose channels stay last in memory.
        filtered = self.filters(gated[:, None].permute(0, 3, 1, 2))[:, :, 0].transpose(1, 2)
        outputs: Tensor = self.outward(filtered)
        return outputs


def rotate(vectors: Tensor, positions: Tensor) -> Tensor:
    """Turn pairs of values by angles that grow with time, so that the product of a query and a
    key depends on the distance between them and not on where they are."""
    first, second = vectors.chunk(2, -1)
    pairs = first.shape[-1]
    exponents = -torch.arange(pairs, device=positions.device) / pairs
    angles = positions[:, None] * LONGEST_WAVE**exponents
    cosines, sines = angles.cos().to(vectors.dtype), angles.sin().to(vectors.dtype)
    return torch.cat([first * cosines - second * sines, first * sines + second * cosines], -1)


def _feed_forward(options: ConformerOptions) -> nn.Module:
    size, inner = options.size, options.size * options.expansion
    return nn.Sequential(
        nn.LayerNorm(size), nn.Linear(size, inner), nn.SiLU(), nn.Linear(inner, size)
    )
