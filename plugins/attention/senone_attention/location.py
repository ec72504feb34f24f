"""A recurrent decoder with location-aware attention (Chorowski et al., 2015).

    energy[t] = v · tanh(K h[t] + Q state + F (the last attention around t))

F also sees how much of the last attention lay before t, which carries it over long pauses.
"""

import torch
from torch import Tensor, nn

from senone.neural.layers import Dropout, Padding

from . import AttentionOptions
from .decoding import AttendingDecoder, Tensors, padding_bias
from .products import Products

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
        rows, steps = inputs.shape
        time, lstm = bias.shape[1], self.cell
        embedded = self.dropout(self.embedding(inputs)).transpose(0, 1)
        fed = nn.functional.linear(embedded, lstm.weight_ih, lstm.bias_ih + lstm.bias_hh)
        gates = Products(torch.cat([lstm.weight_ih, lstm.weight_hh], 1).T, fed)
        attended = Products(values, values.new_zeros(steps, rows, 1, values.shape[2]))
        # tanh(x) is 2 sigmoid(2x) - 1, which is quicker, and softmax ignores the 1.
        keys, location = 2 * keys, 2 * self.location.weight.T
        query, energy = 2 * self.query.weight.T, 2 * self.energy.weight[0]
        places, hiddens, contexts = _places(time, bias.device), [], []
        zero, bias = nothing[:, :1], bias.flatten()
        for _ in range(steps):
            sums = gates.next(torch.cat([context, hidden], 1))
            entering, staying, new, leaving = sums.chunk(4, 1)
            cell = (staying.sigmoid() * cell).addcmul(entering.sigmoid(), new.tanh())
            hidden = leaving.sigmoid() * cell.tanh()
            seen = torch.cat([attention, attention.cumsum(1), zero], 1).index_select(1, places)
            sums = (keys + (hidden @ query)[:, None]).flatten(0, 1)
            sums = sums.addmm(seen.view(rows * time, -1), location).sigmoid_()
            attention = bias.addmv(sums, energy).view(rows, time).softmax(1)
            context = attended.next(attention[:, None]).squeeze(1)
            hiddens.append(hidden)
            contexts.append(context)
        both = torch.cat([torch.stack(hiddens, 1), torch.stack(contexts, 1)], 2)
        return self.output(both), attention, (hidden, cell, context, attention)


def _places(time: int, device: torch.device) -> Tensor:
    """Where each frame's inputs to F lie, among the attention, its running sum and a zero."""
    frames = torch.arange(time, device=device)[:, None]
    around = frames + torch.arange(-REACH, REACH + 1, device=device)
    around = around.where((around >= 0) & (around < time), 2 * time)
    return torch.cat([around, time + frames], 1).flatten()
