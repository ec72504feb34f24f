"""What the lattice-free losses share: their denominator, which a checkpoint keeps."""

from abc import ABC
from collections.abc import Sequence
from typing import TypeVar

from torch import Tensor

from senone.graph.caching import graph_state, restore_graph
from senone.graph.denominator import denominator
from senone.interfaces import Alignment, AnyModel, Epoch, Graph, State
from senone.neural.head import FrameHead
from senone.neural.layers import Padding
from senone.neural.loss import NetworkLoss
from senone.neural.path_sums import log_sums

from . import RivalOptions

RivalOptionsT = TypeVar("RivalOptionsT", bound=RivalOptions)


class LatticeFree(NetworkLoss[RivalOptionsT], ABC):
    graph: Graph | None = None

    def head(self, model: AnyModel) -> FrameHead:
        assert isinstance(model.head, FrameHead)
        return model.head

    def begin(self, model: AnyModel, epoch: Epoch, alignments: Sequence[Alignment]) -> None:
        if self.graph is None or epoch.realign:
            self.graph = denominator(alignments, self.head(model).units, self.options.order)

    def rivals(self, count: int) -> list[Graph]:
        assert self.graph
        return [self.graph] * count

    def rival_sums(self, scores: Tensor, padding: Padding) -> Tensor:
        return log_sums(self.rivals(len(scores)), scores, padding.lengths, self.options.beam)

    def state(self) -> State:
        return graph_state(self.graph) if self.graph else {}

    def restore(self, state: State, version: int) -> None:
        self.graph = restore_graph(state) if state else None
