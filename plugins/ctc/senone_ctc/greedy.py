"""Best-path decoding."""

import numpy as np

from senone.interfaces import BestPath, Floats, Options, Search, UnitDecoder, Units


class Greedy(UnitDecoder[Options]):
    def start(self, units: Units) -> Search:
        return GreedySearch()


class GreedySearch(Search):
    def __init__(self) -> None:
        self.outputs, self.cost = [np.zeros(0, np.int32)], 0.0

    def feed(self, scores: Floats) -> None:
        self.outputs.append(scores.argmax(axis=1).astype(np.int32))
        self.cost -= float(scores.max(axis=1).sum(dtype=np.float64))

    def best(self) -> BestPath:
        outputs = np.concatenate(self.outputs)
        starts = np.flatnonzero(np.diff(outputs, prepend=-1)).astype(np.int32)
        return BestPath(outputs[starts], starts, self.cost, complete=True)
