"""A search's buffers, which grow whenever the kernel runs out of room."""

import numpy as np

from senone.interfaces import (
    NO_LM,
    Array,
    BestPath,
    Decoder,
    Floats,
    Graph,
    GraphSearch,
    Lattice,
    SearchOptions,
    SearchSettings,
)
from senone.interfaces.search import PRUNING_BINS
from senone.lattice.paths import sorted_lattice

from . import buffers, links, token_passing, traces

NO_SCORES = np.zeros((0, 0), np.float32)
FIRST_TOKENS, FIRST_TRACE, FIRST_LINKS = 1 << 9, 1 << 13, 1 << 11
SLOTS_PER_TOKEN = 4
UNFINISHED_COST = np.float32(8)
ROOMY = 1 << 18
"""The trace and the links are tidied only once they are this long: growing is quicker."""


class ViterbiDecoder(Decoder[SearchOptions]):
    def start(self, graph: Graph, settings: SearchSettings, lm: Graph | None = None) -> GraphSearch:
        return ViterbiSearch(graph, lm or NO_LM, self.options, settings)


class ViterbiSearch(GraphSearch):
    def __init__(
        self, graph: Graph, lm: Graph, options: SearchOptions, settings: SearchSettings
    ) -> None:
        self.graph, self.lm, self.lattice_beam = graph, lm, np.float32(settings.lattice_beam)
        beam = options.beam * settings.beam_scale
        self.status = np.zeros(1, buffers.STATUS)
        self.status[0] = (
            *(1 / settings.lm_weight, settings.look_ahead / settings.lm_weight),
            *(settings.word_penalty, settings.unknown_penalty),
            *(beam, settings.lattice_beam, options.max_active, beam, 0, -1, 0, 0, 0, 1, 0.0),
        )
        self.now = self.status[0]
        self.histogram = np.empty(PRUNING_BINS + 1, np.int32)
        self.trace = np.empty(FIRST_TRACE, buffers.TRACE)
        self.links = np.empty(FIRST_LINKS, buffers.LINK)
        self._allocate(FIRST_TOKENS)

    def feed(self, scores: Floats) -> None:
        scores = np.ascontiguousarray(scores, np.float32)
        graph, lm = self.graph, self.lm
        while True:
            done, shortage = token_passing.advance(
                *(graph.bounds, graph.arcs, lm.bounds, lm.arcs, scores),
                *(self.tokens, self.table, self.visits, self.histogram),
                *(self.trace, self.links, self.status),
            )
            if shortage == buffers.NO_SHORTAGE:
                return
            scores = scores[done:]
            if shortage == buffers.TRACE_FULL:
                self._make_room_in_trace()
            elif shortage == buffers.LINKS_FULL:
                self._make_room_in_links()
            else:
                alive = self._alive
                self._allocate(2 * self.tokens.shape[1])
                self._alive[:] = alive

    def best(self) -> BestPath:
        return self._path(*self._ending_costs())

    def so_far(self) -> BestPath:
        costs, complete = self._ending_costs()
        unfinished = self._alive["cost"] + UNFINISHED_COST
        if complete and costs.min() <= unfinished.min():
            return self._path(costs, True)
        return self._path(unfinished, False)

    def _path(self, costs: Floats, complete: bool) -> BestPath:
        labels, frames, cost = traces.trace_back(self._alive, costs, self.trace)
        return BestPath(labels, frames, float(self.now["offset"]) + cost, complete)

    def lattice(self) -> Lattice:
        costs, _ = self._ending_costs()
        least = costs.min(initial=np.finfo(np.float32).max)
        excess = np.where(costs - least <= self.lattice_beam, costs - least, np.float32(np.inf))
        self._prune_links(excess)
        kept, capacity = self.links[: self.now["linked"]], self.tokens.shape[1]
        joined = links.join_links(kept, self.graph.arcs, excess, capacity)
        return sorted_lattice(*joined, float(self.now["offset"] + least))

    @property
    def _alive(self) -> Array:
        return self.tokens[self.now["frame"] & 1, : self.now["active"]]

    def _ending_costs(self) -> tuple[Floats, bool]:
        if self.now["frame"] < 0:
            self.feed(NO_SCORES)
        lm = self.lm
        return traces.ending_costs(self.graph.final, lm.bounds, lm.arcs, lm.final, self._alive)

    def _make_room_in_trace(self) -> None:
        before = self.now["traced"]
        if len(self.trace) >= ROOMY:
            self.now["traced"] = traces.collect(self._alive, self.trace[:before])
        self.trace = _with_room(self.trace, before, self.now["traced"])

    def _make_room_in_links(self) -> None:
        before = self.now["linked"]
        if before and len(self.links) >= ROOMY:
            self._prune_links(np.zeros(self.now["active"], np.float32))
        self.links = _with_room(self.links, before, self.now["linked"])

    def _prune_links(self, excess: Floats) -> None:
        kept, capacity = self.links[: self.now["linked"]], self.tokens.shape[1]
        self.now["linked"] = links.prune_links(kept, excess, capacity, self.lattice_beam)

    def _allocate(self, capacity: int) -> None:
        self.tokens = np.empty((2, capacity), buffers.TOKEN)
        self.visits = np.empty(capacity, buffers.VISIT)
        self.table = np.zeros(SLOTS_PER_TOKEN * capacity, np.int32)


def _with_room(buffer: Array, before: int, after: int) -> Array:
    """Twice as long, unless tidying has freed most of it."""
    if before - after > 2 * len(buffer) // 3:
        return buffer
    longer = np.empty(2 * len(buffer), buffer.dtype)
    longer[:after].view(np.uint8)[:] = buffer[:after].view(np.uint8)
    return longer
