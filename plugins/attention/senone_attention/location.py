"""A recurrent decoder with location-aware attention (Chorowski et al., 2015).

    energy[t] = v · tanh(K h[t] + Q state + F (the last attention around t))

F also sees how much of the last attention lay before t, which carries it over long pauses.
"""

import torch
from torch import Tensor, nn

from senone.neural.layers import Dropout, Padding

from . import AttentionOptions
from .decoding import AttendingDecoder, Tensors, padding_bias

REACH = 10


class LocationDecoder(AttendingDecoder):
    def __init__(self, inputs: int, labels: int, options: AttentionOptions) -> None:
        super().__init__()
        size, inner = options.size, max(options.size // 2, 1)
        self.embedding, self.cell = nn.Embedding(labels, size), nn.LSTMCell(size, size)
        self.keys, self.values = nn.Linear(inputs, inner), nn.Linear(inputs, size)
        self.query = nn.Linear(size, inner, bias=False)
        self.location = nn.Linear(2 * REACH + 2, inner, bias=False)
        self.energy = nn.Linear(inner, 1, bias=False)
        self.output = nn.Sequential(
            Dropout(options.dropout), nn.Linear(2 * size, size), nn.ReLU(), nn.Linear(size, labels)
        )
        self.dropout = Dropout(options.dropout)
        nn.init.normal_(self.location.weight)  # Its inputs sum to 1, and would hardly be felt.

    def remember(self, encoded: Tensor, padding: Padding) -> Tensors:
        return self.keys(encoded), self.values(encoded), padding_bias(padding)

    def forward(
        self, memory: Tensors, inputs: Tensor, state: Tensors = ()
    ) -> tuple[Tensor, Tensor, Tensors]:
        keys, values, bias = memory
        nothing, first = torch.zeros_like(values[:, 0]), torch.zeros_like(bias)
        first[:, 0] = 1
        hidden, cell, context, attention = state or (nothing, nothing, nothing, first)
        hiddens, contexts = [], []
        for embedded in self.dropout(self.embedding(inputs)).unbind(1):
            hidden, cell = self.cell(embedded + context, (hidden, cell))
            around = nn.functional.pad(attention, (REACH, REACH)).unfold(1, 2 * REACH + 1, 1)
            location = self.location(torch.cat([around, attention.cumsum(1)[..., None]], 2))
            sums = location.add_(keys).add_(self.query(hidden)[:, None])
            attention = (self.energy(sums.tanh_()).squeeze(2) + bias).softmax(1)
            context = torch.bmm(attention[:, None], values).squeeze(1)
            hiddens.append(hidden)
            contexts.append(context)
        both = torch.cat([torch.stack(hiddens, 1), torch.stack(contexts, 1)], 2)
        return self.output(both), attention, (hidden, cell, context, attention)
