"""The errors under other weights, read off lattices instead of searched for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from senone.events import Step
from senone.graph.drafting import arc_sources
from senone.interfaces import EPSILON, BestPath, Floats, Ints, Lattice, Searched, SearchSettings
from senone.kernels import in_threads
from senone.lattice.lists import oracle_errors
from senone.lattice.paths import best_labels, thinned
from senone.recognition.frames import prior_shift
from senone.recognition.scoring import Scoring
from senone.recognition.searching import Searcher
from senone.recognition.timing import Clock, recognized_words
from senone.scoring import count_errors

from .scored import ScoredSet

LATTICE_BEAM, ARCS_PER_SECOND = 8.0, 4000


@dataclass(frozen=True)
class _Piece:
    lattice: Lattice
    scores: Floats
    """The one that each arc consumed."""


class Replay:
    """It is true near the searcher's settings. Far from them, the lattices lack the best paths."""

    def __init__(self, dev: ScoredSet, searcher: Searcher, step: Step) -> None:
        self.dev, self.searcher = dev, searcher
        pieces = searcher.search_each(Scoring.of(dev.scores), self._piece, LATTICE_BEAM)
        self.pieces = [*step.track(pieces, len(dev.scores))]
        self.known: list[dict[bytes, int]] = [{} for _ in dev.pieces]

    def errors(self, points: Sequence[SearchSettings]) -> list[int]:
        changes = [*map(self._change, points)]

        def count(utterance: int) -> list[int]:
            found, known = [], self.known[utterance]
            own = [self.pieces[number] for number in self.dev.pieces[utterance]]
            for change in changes:
                paths = [
                    best_labels(
                        (g := one.lattice.graph).bounds, g.arcs, g.final, one.scores, *change
                    )
                    for one in own
                ]
                if (key := b"".join(path.tobytes() for path in paths)) not in known:
                    known[key] = count_errors(
                        self.dev.references[utterance], self._words(paths)
                    ).errors
                found.append(known[key])
            return found

        return [*map(int, np.sum([*in_threads(count, range(len(self.known)))], axis=0))]

    def oracle_errors(self) -> int:
        """Of the word lattices that the searcher makes."""

        def count(utterance: int) -> int:
            own = (self.pieces[number].lattice for number in self.dev.pieces[utterance])
            lattices = [self.searcher.words_of(lattice, Clock(0.0, 1.0)) for lattice in own]
            return oracle_errors(lattices, self.dev.references[utterance])

        return sum(in_threads(count, range(len(self.known))))

    def _piece(self, number: int, searched: Searched) -> _Piece:
        scores = self.dev.scores[number]
        most = ARCS_PER_SECOND * (1 + len(scores) / self.searcher.head.units.frame_rate)
        lattice = thinned(searched.lattice(), int(most))
        inputs, frames = lattice.graph.arcs["input"], lattice.frames[arc_sources(lattice.graph)]
        consumed, consumes = np.zeros(len(inputs), np.float32), inputs != EPSILON
        consumed[consumes] = scores[frames[consumes], inputs[consumes]]
        return _Piece(lattice, consumed)

    def _change(self, new: SearchSettings) -> tuple[float, Floats, float, float]:
        old, head = self.searcher.settings, self.searcher.head
        shifts = np.zeros(1 + head.units.outputs, np.float32)
        for settings, sign in ((new, 1), (old, -1)):
            if (shift := prior_shift(head, settings)) is not None:
                shifts[1:] += sign * shift / settings.lm_weight
        penalties = new.word_penalty - old.word_penalty, new.unknown_penalty - old.unknown_penalty
        return 1 / new.lm_weight - 1 / old.lm_weight, shifts, *map(float, penalties)  # type: ignore[return-value]

    def _words(self, paths: Sequence[Ints]) -> list[str]:
        graph, normalizer = self.searcher.graph, self.searcher.normalizer
        assert graph
        untimed = (
            BestPath(labels, np.arange(len(labels), dtype=np.int32), 0, True) for labels in paths
        )
        words = [
            w.word for p in untimed for w in recognized_words(p, len(p.labels), graph, Clock(0, 1))
        ]
        return normalizer.words(normalizer.join(words))
