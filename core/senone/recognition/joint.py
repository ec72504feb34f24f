"""Joint decoding (Wang et al., 2015): a hybrid's scores mixed with those of the GMM that feeds it.

The two make different errors, and share their states and their features.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from senone.errors import SenoneError
from senone.interfaces import AnyModel, Array, Floats, Head, Ints
from senone.windowing import NO_FRAMES


class JointHead(Head):
    def __init__(self, own: Head, feeder: AnyModel, share: float) -> None:
        ours, theirs = own.units, feeder.head.units
        trees = (ours.tree.roots, theirs.tree.roots), (ours.tree.nodes, theirs.tree.nodes)
        is_alike = ours.frame_rate == theirs.frame_rate and all(np.array_equal(*x) for x in trees)
        if not (is_alike and feeder.feature_scorer(NO_FRAMES)):
            raise SenoneError(
                "joint_weight needs a GMM that is both align_with and features_from, and a network"
                " that scores each of its frames. After subsample, add multiframe."
            )
        self.own, self.feeder, self.share = own, feeder, share
        self.units, self.lm_weight = ours, own.lm_weight
        self.log_priors, self.prior_scale = own.log_priors, own.prior_scale
        self.prior_share = 1 - share

    def score(
        self, features: Floats, adaptation: Array | None = None, outputs: Ints | None = None
    ) -> Iterator[Floats]:
        theirs, start = self.feeder.feature_scorer(features), 0
        assert theirs
        for scores in self.own.score(features, adaptation, outputs):
            span, start = slice(start, start + len(scores)), start + len(scores)
            yield self._mixed(scores, np.concatenate([*theirs(features[span], outputs)]))

    def score_all(
        self,
        features: Sequence[Floats],
        adaptations: Sequence[Array | None],
        device: str,
        aligns: bool = False,
    ) -> Sequence[Any]:
        ours = self.own.score_all(features, adaptations, device)
        pairs = zip(ours, self.feeder.score_features(features, device), strict=True)
        return [self._mixed(own, theirs) if len(own) else theirs for own, theirs in pairs]

    def _mixed(self, own: Any, theirs: Any) -> Any:
        weight = self.share * self.lm_weight / self.feeder.head.lm_weight
        return (1 - self.share) * own + weight * theirs
