"""A label-synchronous search (Watanabe et al., 2017), over all hypotheses and utterances at once.

cost = -Σ weight · log P_head(labels) / lm_weight + the graph's cost + label_penalty · labels
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from senone.errors import SenoneError, suggest
from senone.hmm.topology import labels_per_frame
from senone.interfaces import (
    END_LABEL,
    Array,
    Candidate,
    Floats,
    Graph,
    Head,
    LabelDecoder,
    LabelScorer,
    SearchSettings,
)

from . import BeamOptions
from .hypotheses import Hypotheses
from .walk import Walk

LAST_RESORT = 1e4


class Beam(LabelDecoder[BeamOptions]):
    def __init__(self, options: BeamOptions) -> None:
        super().__init__(options)
        self.uses_graph = options.use_lm

    def weights(self, heads: Sequence[str]) -> Mapping[str, float]:
        given = self.options.weights
        for name in given:
            if name not in heads:
                message = f'weights: The model has no head "{name}".'
                raise SenoneError(f"{message} {suggest(name, heads)}")
        rest = max(1 - sum(given.values()), 0) / max(len(heads) - len(given), 1)
        if weights := {name: given.get(name, rest) for name in heads if given.get(name, rest)}:
            return weights
        raise SenoneError("weights: Give some head a weight above 0.")

    def search(
        self,
        heads: Mapping[str, Head],
        encoded: Sequence[Floats],
        settings: SearchSettings,
        graph: Graph | None = None,
        lm: Graph | None = None,
    ) -> list[list[Candidate]]:
        weights, units = self.weights([*heads]), next(iter(heads.values())).units
        scorers = [(weight, heads[name].scorer(encoded)) for name, weight in weights.items()]
        limits = np.ceil(labels_per_frame(units) * np.array([*map(len, encoded)]))
        walk = Walk(graph, lm, settings, len(encoded), len(units.loops)) if graph else None
        return _Search(self.options, settings, scorers, walk, limits).run()


class _Search:
    def __init__(
        self,
        options: BeamOptions,
        settings: SearchSettings,
        scorers: list[tuple[float, LabelScorer]],
        walk: Walk | None,
        limits: Array,
    ) -> None:
        self.options = options
        self.lm_weight = settings.lm_weight
        self.walk = walk
        self.limits = limits
        self.beam = options.beam * settings.beam_scale
        self.scorers = sorted(scorers, key=lambda pair: not pair[1].is_monotonic)
        self.rows = Hypotheses.empty(len(limits))
        self.finished: list[list[Candidate]] = [[] for _ in limits]
        self.least_finished = np.full(len(limits), np.inf)

    def run(self) -> list[list[Candidate]]:
        while True:
            scores, costs, sureness = self._step()
            least = self.least_finished.copy()
            np.minimum.at(least, self.rows.owners, costs.min(axis=1))
            bars = least[self.rows.owners] + self.beam
            self._finish(scores[:, END_LABEL], costs[:, END_LABEL], sureness[:, END_LABEL], bars)
            parents, labels = self._survivors(costs, bars)
            self._rescue(parents)
            if not len(parents):
                break
            spans, *_ = (scorer.advance(parents, labels) for _, scorer in self.scorers)
            if self.walk:
                self.walk.advance(parents, labels)
            chosen = scores[parents, labels], costs[parents, labels], sureness[parents, labels]
            self.rows = self.rows.extended(parents, labels, spans, *chosen)
        ranked = (sorted(own, key=lambda one: one.cost) for own in self.finished)
        near = ([one for one in own if one.cost <= own[0].cost + self.beam] for own in ranked)
        return [own[: self.options.size] for own in near]

    def _step(self) -> tuple[Array, Array, Array]:
        """Each is (rows, labels), for the hypotheses with that label added."""
        rows, penalty = self.rows, self.options.label_penalty
        gains = np.sum([weight * scorer.scores() for weight, scorer in self.scorers], axis=0)
        scores = rows.scores[:, None] + gains
        costs = penalty * (rows.length + 1) - scores / self.lm_weight
        costs[:, END_LABEL] -= penalty
        if self.walk:
            costs += self.walk.costs
        with np.errstate(invalid="ignore"):  # A row may have no way on.
            gaps = (costs.min(axis=1, keepdims=True) - costs) * self.lm_weight
            sureness = gaps - np.log(np.exp(gaps).sum(axis=1, keepdims=True))
        costs[rows.length >= self.limits[rows.owners], END_LABEL + 1 :] = np.inf
        if not self.scorers[0][1].is_monotonic:  # Nothing else makes it account for all the speech.
            is_early = gains[:, END_LABEL] < gains.max(axis=1) - self.options.end_margin
            costs[is_early, END_LABEL] += LAST_RESORT
        costs[rows.is_looping] = np.inf
        return scores, costs, sureness

    def _finish(self, scores: Array, costs: Array, sureness: Array, bars: Array) -> None:
        """The best so far is kept even outside the beam, in case all the others come to nothing."""
        owners = self.rows.owners
        for row in np.flatnonzero(costs < np.maximum(bars, self.least_finished[owners])).tolist():
            found = self.rows.candidate(row, scores[row], costs[row], sureness[row])
            self._keep(row, found, is_complete=True)
        np.minimum.at(self.least_finished, owners, costs)

    def _survivors(self, costs: Array, bars: Array) -> tuple[Array, Array]:
        costs[:, END_LABEL] = np.inf
        parents, labels = np.nonzero(costs < bars[:, None])
        order = np.lexsort((costs[parents, labels], self.rows.owners[parents]))
        owners = self.rows.owners[parents[order]]
        kept = order[np.arange(len(order)) - np.searchsorted(owners, owners) < self.options.size]
        return parents[kept], labels[kept]

    def _rescue(self, parents: Array) -> None:
        """An utterance whose hypotheses could neither end nor go on gets the best as it stands."""
        rows, owners = self.rows, self.rows.owners
        is_lost = self.least_finished == np.inf
        is_lost[owners[parents]] = False
        for row in np.flatnonzero(is_lost[owners]).tolist():
            if not self.finished[owners[row]]:
                found = rows.candidate(row, rows.scores[row], rows.costs[row], -np.inf)
                self._keep(row, found, is_complete=False)

    def _keep(self, row: int, found: Candidate, is_complete: bool) -> None:
        path = self.walk.path(row, is_complete) if self.walk else None
        self.finished[self.rows.owners[row]].append(replace(found, path=path))
