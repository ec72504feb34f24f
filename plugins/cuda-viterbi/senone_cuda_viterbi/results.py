"""What launches found, as each utterance's best path and lattice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from senone.interfaces import EPSILON, Array, BestPath, Floats, Graph, Lattice, Searched
from senone.lattice.paths import sorted_lattice

from .records import NONE, Findings
from .speech import Scores


@dataclass(frozen=True)
class Searches(Sequence[Searched]):
    """An utterance's objects are made only when it is asked for."""

    scores: Scores
    graph: Graph
    launches: Sequence[Findings]
    """On the host."""
    last_launches: Array
    """For each utterance, the one that had room for it."""

    def __len__(self) -> int:
        return len(self.last_launches)

    def __getitem__(self, utterance: Any) -> Any:
        return _Found(self, self.launches[self.last_launches[utterance]], utterance)


class _Found(Searched):
    def __init__(self, batch: Searches, findings: Findings, utterance: int) -> None:
        self.batch, self.findings, self.utterance = batch, findings, utterance
        self.result, bounds = findings.results[utterance], batch.scores.frame_bounds
        self.frames = int(bounds[utterance + 1] - bounds[utterance])
        self.cost = float(self.result["offset"] + self.result["cost"])

    def best(self) -> BestPath:
        marks = self.findings.marks[self.result["first_mark"] :][: self.result["marks"]]
        complete = bool(self.result["complete"])
        return BestPath(marks["label"].copy(), marks["frame"].copy(), self.cost, complete)

    def lattice(self) -> Lattice:
        links = self.findings.links[self.result["first_link"] :][: self.result["links"]]
        sources, arcs, final, frames = _joined(links, self.batch.graph.arcs)
        return sorted_lattice(sources, arcs, final, self.searched_frames()[frames], self.cost)

    def searched_frames(self) -> Array:
        return self.batch.scores.searched_frames(self.utterance)

    def searched_scores(self) -> Floats:
        return self.batch.scores.searched_scores(self.utterance)


def _joined(links: Array, graph_arcs: Array) -> tuple[Array, Array, Floats, Array]:
    """The sources and arcs of a lattice, with the final cost and frame of each state.

    Threads found the links in any order, and put tokens in any slots. So the links are sorted, and
    states numbered as they are first entered. The start is first, as its link has no arc.
    """
    if not len(links):
        no_ending = np.full(1, np.inf, np.float32)
        return np.zeros(0, np.int32), graph_arcs[:0].copy(), no_ending, np.zeros(1, np.int32)
    links = links[np.lexsort((links["cost"], links["arc"], links["frame"]))]
    endings, entering = links[links["target"] == NONE], links[links["target"] != NONE]
    tokens, firsts = np.unique(_named(entering["frame"], entering["target"]), return_index=True)
    numbers = np.argsort(np.argsort(firsts)).astype(np.int32)

    def states(frames: Array, slots: Array) -> Array:
        return numbers[np.searchsorted(tokens, _named(frames, slots))]

    final, taken = np.full(len(tokens), np.inf, np.float32), entering[1:]
    final[states(endings["frame"], endings["source"])] = endings["cost"]
    arcs = graph_arcs[taken["arc"]]
    arcs["cost"], arcs["target"] = taken["cost"], states(taken["frame"], taken["target"])
    sources = states(taken["frame"] - (arcs["input"] != EPSILON), taken["source"])
    return sources, arcs, final, entering["frame"][np.sort(firsts)]


def _named(frames: Array, slots: Array) -> Array:
    return np.asarray(frames.astype(np.int64) << 32 | slots)
