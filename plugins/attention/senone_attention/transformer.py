"""A Transformer decoder (Vaswani et al., 2017), with layer norm before each part."""

import torch
from torch import Tensor, nn

from senone.neural.layers import Dropout, Padding

from . import AttentionOptions
from .decoding import AttendingDecoder, Tensors, padding_bias

LONGEST_WAVE = 10_000


class TransformerDecoder(AttendingDecoder):
    """Its memory and its state both hold each layer's keys and values."""

    def __init__(self, inputs: int, labels: int, options: AttentionOptions) -> None:
        super().__init__()
        self.size = size = options.size
        self.embedding, self.projection = nn.Embedding(labels, size), nn.Linear(inputs, size)
        self.stack = [DecoderLayer(options) for _ in range(options.layers)]
        self.layers, self.dropout = nn.ModuleList(self.stack), Dropout(options.dropout)
        self.output = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, labels))

    def remember(self, encoded: Tensor, padding: Padding) -> Tensors:
        frames = self.projection(encoded) + self._waves(padding.positions)
        return padding_bias(padding), *(layer.across.pairs(frames) for layer in self.stack)

    def forward(
        self, memory: Tensors, inputs: Tensor, state: Tensors = ()
    ) -> tuple[Tensor, Tensor, Tensors]:
        done = state[0].shape[3] if state else 0
        steps = torch.arange(done + inputs.shape[1], device=inputs.device)
        causal, pasts = (steps <= steps[done:, None]).float().log(), []
        labels = self.dropout(self.embedding(inputs) + self._waves(steps[done:]))
        for depth, layer in enumerate(self.stack):
            pairs = layer.within.pairs(layer.within.norm(labels))
            pasts.append(torch.cat([state[depth], pairs], 3) if state else pairs)
            labels = labels + self.dropout(layer.within(labels, pasts[-1], causal)[0])
            heard, attention = layer.across(labels, memory[1 + depth], memory[0][:, None, None])
            labels = labels + self.dropout(heard)
            labels = labels + self.dropout(layer.feed_forward(labels))
        return self.output(labels), attention[:, :, -1].mean(1), tuple(pasts)

    def _waves(self, positions: Tensor) -> Tensor:
        exponents = -torch.arange(0, self.size, 2, device=positions.device) / self.size
        angles = positions[:, None] * LONGEST_WAVE**exponents
        return torch.cat([angles.sin(), angles.cos()], 1)


class DecoderLayer(nn.Module):
    def __init__(self, options: AttentionOptions) -> None:
        super().__init__()
        size = options.size
        self.within, self.across = Heads(options), Heads(options)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(size), nn.Linear(size, 4 * size), nn.ReLU(), nn.Linear(4 * size, size)
        )


class Heads(nn.Module):
    def __init__(self, options: AttentionOptions) -> None:
        super().__init__()
        size, self.heads, self.norm = options.size, options.heads, nn.LayerNorm(options.size)
        self.query, self.inward = nn.Linear(size, size), nn.Linear(size, 2 * size)
        self.outward = nn.Linear(size, size)

    def pairs(self, sources: Tensor) -> Tensor:
        """Keys and values: (rows, 2, heads, sources, size / heads)."""
        pairs = self.inward.forward(sources).view(*sources.shape[:2], 2, self.heads, -1)
        return pairs.permute(0, 2, 3, 1, 4).contiguous()

    def forward(self, labels: Tensor, pairs: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        queries = self.query(self.norm(labels)).unflatten(2, (self.heads, -1)).transpose(1, 2)
        keys, values = pairs.unbind(1)
        attention = (queries * queries.shape[3] ** -0.5 @ keys.mT + bias).softmax(3)
        return self.outward((attention @ values).transpose(1, 2).flatten(2)), attention
