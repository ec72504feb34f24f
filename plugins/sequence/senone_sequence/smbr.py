"""State-level minimum Bayes risk (Kingsbury, 2009), free of lattices (Kanda et al., 2018).

The expected number of right frames is the slope of the log sum over all paths, when each right
frame's score is raised by ε. So two such sums give it and its gradient (McDermott et al., 2010).
"""

import numpy as np
import torch
from torch import Tensor

from senone.errors import SenoneError
from senone.hmm.tree import aligned_outputs
from senone.interfaces import AnyModel, Batch, Task
from senone.neural.head import FrameHead
from senone.neural.layers import Padding
from senone.neural.network import Network

from . import SmbrOptions
from .rivals import LatticeFree

EPSILON = 2e-3


class Smbr(LatticeFree[SmbrOptions]):
    objective, accuracy, takes_chunks = "expected accuracy", "expected frame accuracy", True

    def prepare(self, model: AnyModel, task: Task) -> None:
        rest = [head for head in model.heads.values() if head is not model.head]
        if not isinstance(model.head, FrameHead) or any(head.scores_labels for head in rest):
            remedy = " Try mbr." * bool(model.label_heads)
            raise SenoneError(f"smbr is for a model of cross-entropy, lf-mmi or ctc alone.{remedy}")

    def total(self, network: Network, encoded: Tensor, padding: Padding, batch: Batch) -> Tensor:
        head = self.head(network)
        priors = torch.as_tensor(head.prior_scale * head.log_priors, device=encoded.device)
        scale = self.options.acoustic_scale or 1 / head.lm_weight
        scores = (scale * (head.log_softmax(encoded) - priors)).double()
        outputs = np.repeat(*aligned_outputs(batch.alignments, head.units.tree))
        boosts = torch.zeros_like(scores)
        boosts.flatten(0, 1)[padding.real_rows, torch.as_tensor(outputs).to(padding.lengths)] = (
            EPSILON
        )
        raised, lowered = (self.rival_sums(x, padding) for x in (scores + boosts, scores - boosts))
        return (raised - lowered).sum() / (2 * EPSILON)

    def counts(
        self, network: Network, encoded: Tensor, padding: Padding, batch: Batch
    ) -> tuple[float, float]:
        return self.total(network, encoded, padding, batch).item(), int(padding.lengths.sum())
