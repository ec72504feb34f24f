from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from senone.interfaces import BLANK, Floats, Ints, LabelScorer
from senone.neural.head import FrameHead
from senone.neural.layers import Padding

from .prefixes import PrefixScorer


class CtcHead(FrameHead):
    scores_labels = True

    def log_probabilities(
        self, encoded: Tensor, padding: Padding, labels: Sequence[Ints]
    ) -> Tensor:
        return -nn.functional.ctc_loss(
            self.log_softmax(encoded).transpose(0, 1),
            torch.as_tensor(np.concatenate(labels), dtype=torch.int64, device=encoded.device),
            padding.lengths.cpu(),
            torch.tensor([len(own) for own in labels]),
            blank=BLANK,
            reduction="none",
        )

    def scorer(self, encoded: Sequence[Floats]) -> LabelScorer:
        frames, padding = self.padded(encoded)
        posteriors = self.log_softmax(frames).double().exp().cpu().numpy()
        return PrefixScorer(posteriors, padding.lengths.cpu().numpy())


def best_labels(head: FrameHead, encoded: Tensor, padding: Padding) -> list[list[int]]:
    """Those of each utterance's best path."""
    paths = zip(head.linear(encoded).argmax(2).cpu(), padding.lengths.tolist(), strict=True)
    heard = (path[:length].unique_consecutive() for path, length in paths)
    return [own[own != BLANK].tolist() for own in heard]
