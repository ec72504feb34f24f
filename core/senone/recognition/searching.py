"""From one utterance's scores to its words, and to their rivals if those are wanted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from senone.errors import SenoneError
from senone.graph.compilation import DecodingGraph
from senone.interfaces import (
    Alternative,
    AnyDecoder,
    BestPath,
    Candidate,
    Decoder,
    Floats,
    GraphSearch,
    Head,
    Hypothesis,
    Ints,
    LabelDecoder,
    Lattice,
    SearchSettings,
    UnitDecoder,
    Word,
    WordLattice,
)
from senone.language.text import Normalizer
from senone.lattice import lists
from senone.lattice.determinization import determinize
from senone.lattice.rescoring import Rescoring
from senone.lattice.risk import judged_words
from senone.lattice.words import parts_of, word_lattice

from .candidates import candidate_words, timed_words
from .frames import RepeatSkipper, prior_shift
from .timing import Clock, recognized_words, spelled_words, word_of

MOST_ALTERNATIVES = 10_000


@dataclass(frozen=True)
class Wanted:
    """Besides the best words."""

    nbest: int = 0
    lattices: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.nbest <= MOST_ALTERNATIVES:
            raise SenoneError(f"An n-best list has from 1 to {MOST_ALTERNATIVES:,} entries.")


WORDS_ALONE = Wanted()


@dataclass(frozen=True)
class Heard:
    """In one piece of a recording."""

    words: list[Word]
    ranked: lists.Ranked = field(default_factory=list)
    lattice: WordLattice | None = None


@dataclass(frozen=True)
class Finished:
    """A search that has had all its scores. Its results count the frames that it skipped."""

    search: GraphSearch
    frames: int
    real_frames: Ints | None

    def best(self) -> BestPath:
        path = self.search.best()
        if self.real_frames is None:
            return path
        return BestPath(path.labels, self.real_frames[path.frames], path.cost, path.complete)

    def lattice(self) -> Lattice:
        lattice = self.search.lattice()
        real = lattice.frames if self.real_frames is None else self.real_frames[lattice.frames]
        return replace(lattice, frames=real)


@dataclass(frozen=True)
class Searcher:
    """Without a graph, the decoder is one that needs none."""

    head: Head
    decoder: AnyDecoder
    graph: DecodingGraph | None
    normalizer: Normalizer
    settings: SearchSettings
    rescoring: Rescoring | None = None
    heads: Mapping[str, Head] = field(default_factory=dict)
    """For a `LabelDecoder`."""

    def scores(self, features: Floats, adaptation: Any = None) -> Iterable[Floats]:
        """All of the search's input that does not depend on its settings."""
        head = self.head
        if isinstance(self.decoder, LabelDecoder):
            return [head.encode(features)]
        return head.score(features, adaptation) if self.graph else head.log_posteriors(features)

    def search(self, scores: Iterable[Floats], lattice_beam: float = 0.0) -> Finished:
        graph, decoder, blank = self.graph, self.decoder, self.head.units.blank
        assert graph and isinstance(decoder, Decoder)
        settings = (
            replace(self._searching, lattice_beam=lattice_beam) if lattice_beam else self._searching
        )
        search, frames = decoder.start(graph.graph, settings, graph.lm), 0
        skipper = None if blank is None else RepeatSkipper(decoder.options.skip_margin)
        for chunk in scores:
            shifted = chunk if self.shift is None else chunk[:, : len(self.shift)] + self.shift
            search.feed(skipper.thinned(shifted) if skipper else shifted)
            frames += len(chunk)
        return Finished(search, frames, skipper.frames() if skipper else None)

    def hear(
        self, scores: Iterable[Floats], start: float = 0.0, wanted: Wanted = WORDS_ALONE
    ) -> Heard:
        clock = Clock(start, self.head.units.frame_rate)
        if not isinstance(self.decoder, Decoder):
            if wanted.lattices or (wanted.nbest and isinstance(self.decoder, UnitDecoder)):
                raise SenoneError(f"This decoder makes no lattices.{graph_advice(self.head)}")
            if isinstance(self.decoder, UnitDecoder):
                return self._spell(scores, clock)
            return self._extend(np.concatenate([*scores]), clock, wanted.nbest)
        options, graph = self.decoder.options, self.graph
        assert graph
        if not (options.posteriors or options.mbr or self.rescoring or wanted != WORDS_ALONE):
            finished = self.search(scores)
            return Heard(recognized_words(finished.best(), finished.frames, graph, clock))
        lattice = self.words_of(self.search(scores, options.lattice_beam).lattice(), clock)
        parts = parts_of(lattice)
        words = [word for part in parts for word in judged_words(part, options.mbr)]
        ranked = lists.joined([lists.nbest(part, wanted.nbest) for part in parts], wanted.nbest)
        return Heard(words, ranked, lattice if wanted.lattices else None)

    def candidates(self, encoded: Floats) -> list[tuple[Candidate, list[Word]]]:
        """Those of a `LabelDecoder`, the best first. The times of their words count labels."""
        assert isinstance(self.decoder, LabelDecoder)
        if not len(encoded):
            return []
        graph, units = self.graph, self.head.units
        with self.head.inferring():
            given = (graph.graph, graph.lm) if graph else ()
            (found,) = self.decoder.search(self.heads, [encoded], self.settings, *given)
        return [(one, candidate_words(one, graph, units, self.normalizer)) for one in found]

    def words_of(self, lattice: Lattice, clock: Clock) -> WordLattice:
        assert self.graph and isinstance(self.decoder, Decoder)
        beam, last = self.decoder.options.lattice_beam, clock.time(int(lattice.frames.max()))
        lattice = determinize(
            self.rescoring.apply(lattice, beam) if self.rescoring else lattice, beam
        )
        times = np.append(clock.start + lattice.frames / clock.frame_rate, last).round(3)
        return word_lattice(lattice, beam, partial(word_of, self.graph), times)

    @cached_property
    def shift(self) -> Floats | None:
        return prior_shift(self.head, self.settings)

    @cached_property
    def _searching(self) -> SearchSettings:
        """Only an HMM's states last, so elsewhere a frame says nothing of the next."""
        assert isinstance(self.decoder, Decoder)
        units = self.head.units
        lasts = units.topology in ("strict", "skipping")
        frames = self.decoder.options.look_ahead * units.frame_rate * lasts
        return replace(self.settings, look_ahead=frames)

    def _extend(self, encoded: Floats, clock: Clock, count: int) -> Heard:
        if not (found := self.candidates(encoded)):
            return Heard([], [(0.0, ())])
        ranked = [(one.cost, tuple(word.word for word in words)) for one, words in found]
        best, words = found[0]
        return Heard(timed_words(words, best, self.head.units, clock), ranked if count else [])

    def _spell(self, scores: Iterable[Floats], clock: Clock) -> Heard:
        assert isinstance(self.decoder, UnitDecoder)
        search, frames = self.decoder.start(self.head.units), 0
        for chunk in scores:
            search.feed(chunk)
            frames += len(chunk)
        return Heard(spelled_words(search.best(), frames, self.head.units, self.normalizer, clock))


def graph_advice(head: Head) -> str:
    return " Add --set decoder=viterbi." * head.scores_frames


def hypothesis(
    name: str, pieces: Sequence[Heard], seconds: float, normalizer: Normalizer, wanted: Wanted
) -> Hypothesis:
    words = tuple(word for piece in pieces for word in piece.words)
    text = normalizer.join([word.word for word in words])
    if wanted == WORDS_ALONE:
        return Hypothesis(name, text, words, seconds)
    ranked = lists.joined([piece.ranked for piece in pieces], wanted.nbest) if wanted.nbest else []
    costs: dict[str, float] = {}
    for cost, said in ranked:
        costs.setdefault(normalizer.join(said), round(cost - ranked[0][0], 3))
    alternatives = tuple(Alternative(*pair) for pair in costs.items())
    lattices = tuple(piece.lattice for piece in pieces if piece.lattice)
    return Hypothesis(name, text, words, seconds, None, alternatives, lattices)
