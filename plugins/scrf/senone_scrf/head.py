"""The segmental RNN (Lu et al., 2016). A segment's score for each label is

W tanh(A h[first] + B h[last] + length's embedding) + Σ over its frames of C h[t]
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from senone.interfaces import SILENCE, Array, Floats, Ints, LabelScorer, Units
from senone.neural.encoder import Encoder
from senone.neural.head import NetworkHead
from senone.neural.layers import Padding
from senone.neural.path_sums import NEVER

from .prefixes import PrefixScorer, normalize
from .segments import free_sums, segment_frames, segment_sums, transcript, transcript_sums


class SegmentScorer(nn.Module):
    def __init__(self, inputs: int, size: int, units: Units) -> None:
        super().__init__()
        self.edges, self.lengths = nn.Linear(inputs, 2 * size), nn.Embedding(units.longest, size)
        self.whole, self.framewise = (nn.Linear(n, len(units.loops)) for n in (size, inputs))

    def forward(self, encoded: Tensor, labels: Tensor | None = None) -> Tensor:
        """(batch, start, length - 1, labels), for all labels or for these, which start with 0."""

        def outputs(layer: nn.Linear, values: Tensor) -> Tensor:
            if labels is None:
                return layer.forward(values).float()
            return nn.functional.linear(values, layer.weight[labels], layer.bias[labels]).float()

        firsts, lasts = self.edges(encoded).chunk(2, 2)
        longest = len(self.lengths.weight)
        hidden = (firsts[:, :, None] + self.lengths.weight).add_(segment_frames(lasts, longest))
        scores = outputs(self.whole, hidden.tanh_())
        scores = scores + segment_sums(outputs(self.framewise, encoded), longest)
        barred = scores.new_zeros(scores.shape[2:])
        barred[1:, SILENCE] = NEVER  # A pause is made of single frames.
        return scores + barred


class SegmentHead(NetworkHead):
    scores_labels = True
    module: SegmentScorer

    def __init__(self, encoder: Encoder, units: Units, lm_weight: float, size: int) -> None:
        super().__init__(encoder, units, lm_weight)
        self.module = SegmentScorer(encoder.sizes[-1], size, units)

    def local_scores(self, encoded: Tensor, padding: Padding) -> Array:
        """log P(length, label | a segment starts here), which ranks whole paths as the scores do.
        Unlike those, it lets a search compare paths that are partway through their segments."""
        scores: Array = self.module(encoded).cpu().numpy()
        normalize(scores, padding.lengths.cpu().numpy())
        return scores

    def frame_scores(self, encoded: Tensor) -> Floats:
        lengths = torch.tensor([len(encoded)])
        (scores,) = self.local_scores(encoded[None], Padding(lengths, len(encoded)))
        return np.pad(scores.reshape(len(scores), -1), ((0, 0), (0, 1)))

    def log_probabilities(
        self, encoded: Tensor, padding: Padding, labels: Sequence[Ints]
    ) -> Tensor:
        """Labels alone do not say where words end, so a pause may come anywhere."""
        scores = self.module(encoded)
        graphs = [transcript(own, np.ones(len(own) + 1, bool), scores) for own in labels]
        return transcript_sums(graphs, scores, padding.lengths) - free_sums(scores, padding.lengths)

    def scorer(self, encoded: Sequence[Floats]) -> LabelScorer:
        frames, padding = self.padded(encoded)
        chances = np.exp(self.local_scores(frames, padding), dtype=np.float64)
        return PrefixScorer(chances, padding.lengths.cpu().numpy())
