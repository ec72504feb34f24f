"""From one utterance's scores to its words, and to their rivals if those are wanted."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from senone.confidence import evidence
from senone.confidence.traces import Traces, label_posteriors, path_traces
from senone.errors import SenoneError
from senone.graph.compilation import DecodingGraph
from senone.interfaces import (
    AnyDecoder,
    Array,
    BatchDecoder,
    Candidate,
    Decoder,
    Floats,
    Head,
    LabelDecoder,
    Lattice,
    Searched,
    SearchSettings,
    UnitDecoder,
    Units,
    Word,
    WordLattice,
)
from senone.kernels import in_threads
from senone.language.ngram import NgramModel
from senone.language.text import Normalizer
from senone.lattice import lists
from senone.lattice.determinization import determinize
from senone.lattice.paths import best_inputs
from senone.lattice.rescoring import Rescoring
from senone.lattice.risk import judged_words, slot_posteriors, with_posteriors
from senone.lattice.words import parts_of, word_lattice

from .candidates import candidate_words, timed_words
from .feeding import Feeding
from .frames import RepeatSkipper, prior_shift
from .heard import WORDS_ALONE, Heard, Wanted
from .scoring import Scoring
from .timing import Clock, recognized_words, spelled_words, word_of

R = TypeVar("R")
FINISHED_TOGETHER = 8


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
    lm: NgramModel | None = None
    """The graph's, for evidence."""

    @property
    def units(self) -> Units:
        """Those of the graph."""
        return self.head.units.labels if isinstance(self.decoder, LabelDecoder) else self.head.units

    def scores(self, features: Floats, adaptation: Any = None) -> Iterable[Floats]:
        """All of the search's input that does not depend on its settings."""
        head = self.head
        if isinstance(self.decoder, LabelDecoder):
            return [head.encode(features)]
        return head.score(features, adaptation) if self.graph else head.log_posteriors(features)

    def scoring(self, features: Sequence[Floats], adaptations: Sequence[Array | None]) -> Scoring:
        def many(numbers: Sequence[int], device: str) -> Sequence[Any]:
            own = [features[n] for n in numbers], [adaptations[n] for n in numbers]
            return self.head.score_all(*own, device)

        return Scoring(
            len(features),
            lambda number: int(self.head.frames(len(features[number]))),
            lambda number: self.scores(features[number], adaptations[number]),
            many,
        )

    def search(self, scores: Iterable[Floats], lattice_beam: float = 0.0) -> Feeding:
        return _fed(self._start(lattice_beam, False), scores)

    def search_each(
        self, scoring: Scoring, finish: Callable[[int, Searched], R], lattice_beam: float = 0.0
    ) -> Iterable[R]:
        """`finish` takes what is wanted of an utterance's search, which is then let go."""
        decoder, graph, units = self.decoder, self.graph, self.head.units
        numbers = range(scoring.count)
        if not isinstance(decoder, BatchDecoder):
            return in_threads(
                lambda n: finish(n, self.search(scoring.one(n), lattice_beam)), numbers
            )
        assert graph
        settings = replace(self.searching, lattice_beam=lattice_beam)
        lengths = [*map(scoring.frames, numbers)]

        def search(own: list[int]) -> Iterable[R]:
            scores = decoder.joined(scoring.many(own, decoder.device))
            given = settings, graph.lm, self.shift, units.blank is not None
            found = decoder.search_all([graph.graph], scores, np.take(lengths, own), *given)
            pairs = zip(own, found, strict=True)
            return in_threads(lambda pair: finish(*pair), pairs, together=FINISHED_TOGETHER)

        return decoder.in_batches(search, lengths, units.outputs)

    def hear_each(
        self, scoring: Scoring, wanted: Wanted, start: Callable[[int], float] = lambda number: 0.0
    ) -> Iterable[Heard]:
        def conclude(number: int, searched: Searched) -> Heard:
            return self.conclude(searched, Clock(start(number), self.head.units.frame_rate), wanted)

        if isinstance(self.decoder, BatchDecoder):
            return self.search_each(scoring, conclude, self._lattice_beam(wanted))
        return in_threads(
            lambda n: self.hear(scoring.one(n), start(n), wanted), range(scoring.count)
        )

    def hear(
        self, scores: Iterable[Floats], start: float = 0.0, wanted: Wanted = WORDS_ALONE
    ) -> Heard:
        clock = Clock(start, self.head.units.frame_rate)
        if isinstance(self.decoder, Decoder):
            return self.conclude(_fed(self.begin(wanted), scores), clock, wanted)
        self.require(wanted)
        if isinstance(self.decoder, UnitDecoder):
            return self._spell([*scores] if wanted.confidence else scores, clock, wanted)
        return self._extend(np.concatenate([*scores]), clock, wanted)

    def require(self, wanted: Wanted) -> None:
        lacks_lists = wanted.nbest and isinstance(self.decoder, UnitDecoder)
        if lacks_lists or (wanted.lattices and not isinstance(self.decoder, Decoder)):
            raise SenoneError(f"This decoder makes no lattices.{graph_advice(self.head)}")

    def begin(self, wanted: Wanted) -> Feeding:
        return self._start(self._lattice_beam(wanted), wanted.confidence)

    def conclude(self, searched: Searched, clock: Clock, wanted: Wanted) -> Heard:
        assert self.graph
        if not self._lattice_beam(wanted):
            return Heard(recognized_words(searched.best(), searched.frames, self.graph, clock))
        best, paths, options = searched.best(), searched.lattice(), self.decoder.options
        parts, found = parts_of(lattice := self.words_of(paths, clock)), None
        if options.mbr or self.rescoring:
            chosen = [judged_words(part, options.mbr) for part in parts]
        else:  # The lattice might break a tie between homophones the other way.
            chosen = with_posteriors(
                parts, recognized_words(best, searched.frames, self.graph, clock)
            )
        words = [word for own in chosen for word in own]
        if wanted.confidence and words:
            flat = _flat_posteriors(parts, chosen)
            given = searched.searched_scores(), best_inputs(paths.graph), searched.searched_frames()
            traces = path_traces(self.head, *given, paths.frames, clock.start)
            found = evidence.gather(words, traces, self.lm, flat, best.complete)
        ranked = lists.joined([lists.nbest(part, wanted.nbest) for part in parts], wanted.nbest)
        return Heard(words, ranked, lattice if wanted.lattices else None, found)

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
    def searching(self) -> SearchSettings:
        """Only an HMM's states last, so elsewhere a frame says nothing of the next."""
        assert isinstance(self.decoder, Decoder)
        units = self.head.units
        lasts = units.topology in ("strict", "skipping")
        frames = self.decoder.options.look_ahead * units.frame_rate * lasts
        return replace(self.settings, look_ahead=frames)

    def _lattice_beam(self, wanted: Wanted) -> float:
        """0 if no lattice is needed."""
        options = self.decoder.options
        is_needed = options.posteriors or options.mbr or self.rescoring or wanted != WORDS_ALONE
        return float(options.lattice_beam) if is_needed else 0.0

    def _start(self, lattice_beam: float, keeps: bool) -> Feeding:
        graph, decoder, settings = self.graph, self.decoder, self.searching
        assert graph and isinstance(decoder, Decoder)
        settings = replace(settings, lattice_beam=lattice_beam) if lattice_beam else settings
        skips = self.head.units.blank is not None
        skipper = RepeatSkipper(decoder.options.skip_margin) if skips else None
        return Feeding(decoder.start(graph.graph, settings, graph.lm), self.shift, skipper, keeps)

    def _extend(self, encoded: Floats, clock: Clock, wanted: Wanted) -> Heard:
        if not (found := self.candidates(encoded)):
            return Heard([], [(0.0, ())])
        ranked = [(one.cost, tuple(word.word for word in words)) for one, words in found]
        best, words = found[0][0], timed_words(found[0][1], found[0][0], self.head.units, clock)
        heard = Heard(words, ranked if wanted.nbest else [])
        if not wanted.confidence:
            return heard
        spread = np.zeros(len(encoded))  # Labels have no score of their own.
        spread[best.spans[:, 0].clip(0, len(encoded) - 1)] = 1
        spread *= max(-best.score, 0) / self.head.lm_weight / max(spread.sum(), 1)
        traces = Traces(clock.start, clock.frame_rate, spread)
        complete = bool(best.path is None or best.path.complete)
        return replace(heard, evidence=evidence.gather(words, traces, self.lm, None, complete))

    def _spell(self, scores: Iterable[Floats], clock: Clock, wanted: Wanted) -> Heard:
        assert isinstance(self.decoder, UnitDecoder)
        search, frames = self.decoder.start(self.head.units), 0
        for chunk in scores:
            search.feed(chunk)
            frames += len(chunk)
        words = spelled_words(
            path := search.best(), frames, self.head.units, self.normalizer, clock
        )
        if not (wanted.confidence and frames):
            return Heard(words)
        inputs = np.repeat(path.labels, np.diff(path.frames, append=frames))
        sureness = label_posteriors(np.concatenate([*scores]), inputs)
        traces = Traces(clock.start, clock.frame_rate, -np.log(sureness), sureness**2)
        return Heard(words, evidence=evidence.gather(words, traces, None))


def _fed(feeding: Feeding, scores: Iterable[Floats]) -> Feeding:
    for chunk in scores:
        feeding.feed(chunk)
    return feeding


def _flat_posteriors(parts: Sequence[WordLattice], words: Sequence[list[Word]]) -> Array:
    """Two parts share the gap between them."""
    found = [slot_posteriors(*pair, evidence.FLAT_SCALE) for pair in zip(parts, words, strict=True)]
    return np.hstack([found[0], *(own[:, 1:] for own in found[1:])])


def graph_advice(head: Head) -> str:
    return " Add --set decoder=viterbi." * head.scores_frames
