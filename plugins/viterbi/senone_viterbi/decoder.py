"""A search's buffers, which grow whenever the kernel runs out of room."""

import numpy as np

from senone.interfaces import (
    ARC,
    BestPath,
    Decoder,
    Floats,
    Graph,
    GraphSearch,
    SearchSettings,
    WordEnds,
)

from . import ViterbiOptions
from . import token_passing as passing

NO_LM = Graph(np.zeros(1, np.int32), np.zeros(0, ARC), np.zeros(0, np.float32))
NO_SCORES = np.zeros((0, 0), np.float32)
FIRST_TOKENS, FIRST_TRACE = 1 << 14, 1 << 14


class ViterbiDecoder(Decoder[ViterbiOptions]):
    @property
    def fixed_weights(self) -> dict[str, float]:
        return self.options.model_dump(include={"lm_weight", "word_penalty"}, exclude_none=True)

    def start(self, graph: Graph, settings: SearchSettings, lm: Graph | None = None) -> GraphSearch:
        return ViterbiSearch(graph, lm or NO_LM, self.options, settings)


class ViterbiSearch(GraphSearch):
    def __init__(
        self, graph: Graph, lm: Graph, options: ViterbiOptions, settings: SearchSettings
    ) -> None:
        self.graph, self.lm, self.alternatives = graph, lm, settings.alternatives
        self.status = np.zeros(1, passing.STATUS)
        self.status[0] = (
            *(1 / settings.lm_weight, settings.word_penalty, options.beam * settings.beam_scale),
            *(options.max_active, -1, 0, 0, 1, 0.0),
        )
        self.trace = np.empty(FIRST_TRACE, passing.TRACE)
        self._allocate(min(FIRST_TOKENS, 2 << len(graph.final).bit_length()))

    def feed(self, scores: Floats) -> None:
        scores = np.ascontiguousarray(scores, np.float32)
        graph, lm = self.graph, self.lm
        while True:
            done, shortage = passing.advance(
                *(graph.bounds, graph.arcs, lm.bounds, lm.arcs, scores),
                *(self.tokens, self.table, self.trace, self.status),
            )
            if shortage == passing.NO_SHORTAGE:
                return
            scores = scores[done:]
            if shortage == passing.TRACE_FULL:
                self._make_room_in_trace()
            else:
                old = self.tokens
                self._allocate(2 * old.shape[1])
                self.tokens[:, : old.shape[1]] = old

    def best(self) -> BestPath:
        if self.status[0]["frame"] < 0:
            self.feed(NO_SCORES)
        lm = self.lm
        return BestPath(
            *passing.trace_back(
                self.graph.final, lm.bounds, lm.arcs, lm.final, self.tokens, self.trace, self.status
            )
        )

    def word_ends(self) -> WordEnds:
        entries = self.trace[: self.status[0]["traced"]]
        names = ("label", "frame", "previous", "cost", "target")
        return WordEnds(*(entries[name].copy() for name in names))

    def _make_room_in_trace(self) -> None:
        freed = 0 if self.alternatives else passing.collect(self.tokens, self.trace, self.status)
        if freed < len(self.trace) // 2 + 1:
            self.trace = np.tile(self.trace.view(np.uint8), 2).view(passing.TRACE)

    def _allocate(self, capacity: int) -> None:
        self.tokens = np.empty((2, capacity), passing.TOKEN)
        self.table = np.zeros(2 * capacity, np.int32)
