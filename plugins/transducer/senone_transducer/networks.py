"""The predictor and the two joiners. Label 0 is the blank, and the input before the first label."""

import torch
from torch import Tensor, nn

from senone.neural.layers import Dropout

from . import TransducerOptions

Tensors = tuple[Tensor, ...]


class Networks(nn.Module):
    def __init__(self, inputs: int, labels: int, options: TransducerOptions) -> None:
        super().__init__()
        size, self.context = options.size, options.context
        self.embedding, self.dropout = nn.Embedding(labels, size), Dropout(options.dropout)
        self.lstm = None if self.context else nn.LSTM(size, size, batch_first=True)
        self.from_labels = nn.Linear(size * (self.context or 1), size)
        self.from_frames, self.output = nn.Linear(inputs, size), nn.Linear(size, labels)
        self.guide_frames, self.guide_labels = nn.Linear(inputs, labels), nn.Linear(size, labels)

    def predict(self, inputs: Tensor, state: Tensors = ()) -> tuple[Tensor, Tensors]:
        """(rows, steps, size), and the new state, whose parts each have those rows."""
        if self.context:
            before = state[0] if state else inputs.new_zeros((len(inputs), self.context - 1))
            recent = torch.cat([before, inputs], 1)
            seen = self.embedding(recent.unfold(1, self.context, 1)).flatten(2)
            return self.from_labels(self.dropout(seen)), (recent[:, inputs.shape[1] :],)
        assert self.lstm
        with torch.autocast(inputs.device.type, enabled=False):
            embedded = self.dropout(self.embedding(inputs))
            seen, after = self.lstm(embedded, tuple(part[None] for part in state) or None)
        return self.from_labels(self.dropout(seen)), tuple(part[0] for part in after)

    def join(self, frames: Tensor, predictions: Tensor) -> Tensor:
        """Log probabilities, from `from_frames` and `predict`, which are broadcast together."""
        return self.output.forward((frames + predictions).tanh_()).log_softmax(-1, torch.float32)
