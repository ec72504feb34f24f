"""Recognition on features: a first pass to adapt to each speaker, and the search that counts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from senone.errors import SenoneError
from senone.hmm.alignment import Aligner
from senone.interfaces import (
    FIRST_WORD,
    Alignment,
    AnyDecoder,
    AnyModel,
    Array,
    BestPath,
    Decoder,
    Floats,
    Graph,
    Head,
    Ints,
    Search,
    SearchSettings,
    Word,
)
from senone.kernels import in_threads
from senone.language.knowledge import Language
from senone.language.vocabulary import Vocabulary
from senone.plugins import installed

from .timing import Clock, recognized_words, spelled_words

GRAPH_DECODER = "viterbi"
FIRST_PASS_BEAM = 0.6
ADAPTATION_ROUNDS = 3
Speakers = Sequence[Sequence[int]]
"""For each speaker, the numbers of its utterances."""


@dataclass(frozen=True)
class Passes:
    """`language` is in the head's units. Where a graph is None, the decoder needs none."""

    model: AnyModel
    decoder: AnyDecoder
    language: Language

    def __post_init__(self) -> None:
        if not self.uses_graph and self.head.units.piece_scores is None:
            raise SenoneError(
                "This decoder has no lexicon, so the model's units have to spell words. Use the"
                f" decoder {GRAPH_DECODER}, or train the loss ctc on characters or pieces."
            )

    @property
    def head(self) -> Head:
        return self.model.head

    @property
    def vocabulary(self) -> Vocabulary:
        return self.language.vocabulary

    @property
    def uses_graph(self) -> bool:
        return isinstance(self.decoder, Decoder)

    @cached_property
    def aligner(self) -> Aligner:
        if isinstance(self.decoder, Decoder):
            return Aligner(self.head, self.decoder, self.vocabulary)
        decoder = installed().find("decoder", GRAPH_DECODER).create()
        return Aligner(self.head, decoder, self.vocabulary)

    @property
    def fixed_weights(self) -> dict[str, Any]:
        """Those that are not to be tuned."""
        if isinstance(self.decoder, Decoder):
            return self.decoder.fixed_weights
        return {"lm_weight": self.head.lm_weight, "word_penalty": 0.0}

    def settings(self, usual: SearchSettings | None = None) -> SearchSettings:
        """These or else the head's usual settings, but for the weights that are fixed."""
        return replace(usual or SearchSettings(self.head.lm_weight), **self.fixed_weights)

    def search(
        self,
        features: Floats,
        adaptation: Array | None,
        graph: Graph | None,
        settings: Sequence[SearchSettings],
    ) -> list[BestPath]:
        """The best path under each of the settings. The scores are computed once."""
        searches = [self._start(graph, one) for one in settings]
        head = self.head
        for scores in head.score(features, adaptation) if graph else head.log_posteriors(features):
            for search in searches:
                search.feed(scores)
        return [search.best() for search in searches]

    def _start(self, graph: Graph | None, settings: SearchSettings) -> Search:
        if not isinstance(self.decoder, Decoder):
            return self.decoder.start(self.head.units)
        assert graph is not None
        return self.decoder.start(graph, settings)

    def words(self, path: BestPath, feature_frames: int, start: float = 0.0) -> list[Word]:
        units, frames = self.head.units, self.head.frames(feature_frames)
        clock = Clock(start, units.frame_rate)
        if self.uses_graph:
            return recognized_words(path, frames, self.vocabulary, clock)
        return spelled_words(path, frames, units, self.language.normalizer, clock)

    def features(
        self, features: Sequence[Floats], adaptations: Sequence[Array | None]
    ) -> Iterator[Floats]:
        """What the model makes of each utterance, for a later stage."""
        numbers = range(len(features))
        return in_threads(lambda n: self.model.features(features[n], adaptations[n]), numbers)

    def adapt_unsupervised(
        self,
        features: Sequence[Floats],
        speakers: Speakers,
        graph: Callable[[], Graph | None],
        settings: SearchSettings,
    ) -> list[Array | None]:
        """`graph` is called only for a model that adapts."""
        quick = [replace(settings, beam_scale=settings.beam_scale * FIRST_PASS_BEAM)]
        made = graph() if self.model.adapts else None
        return self.adapt(
            features, speakers, lambda n: words_of(self.search(features[n], None, made, quick)[0])
        )

    def adapt(
        self, features: Sequence[Floats], speakers: Speakers, words: Callable[[int], Ints]
    ) -> list[Array | None]:
        """Each utterance's adaptation, given a way to find the words of those that are used."""
        adaptations: list[Array | None] = [None] * len(features)
        if not self.model.adapts:
            return adaptations
        samples = [self.sample(speaker, lambda n: len(features[n])) for speaker in speakers]
        used = [number for sample in samples for number in sample]
        said = dict(zip(used, in_threads(words, used), strict=True))

        alignments: dict[int, Alignment | None] = {}

        def align(number: int) -> Alignment | None:
            adaptation, previous = adaptations[number], alignments.get(number)
            return self.aligner.refine(features[number], said[number], adaptation, previous)

        def estimate(sample: list[int]) -> Array | None:
            pairs = [(features[n], found) for n in sample if (found := alignments[n])]
            if not pairs:
                return None
            frames, aligned = zip(*pairs, strict=True)
            return self.model.adapt(frames, aligned, adaptations[sample[0]])

        for _ in range(ADAPTATION_ROUNDS):
            used = [number for sample in samples for number in sample]
            alignments = dict(zip(used, in_threads(align, used), strict=True))
            for speaker, found in zip(speakers, [*in_threads(estimate, samples)], strict=True):
                for number in speaker:
                    adaptations[number] = found
            samples = [s if s and adaptations[s[0]] is not None else [] for s in samples]
        return adaptations

    def sample(self, speaker: Sequence[int], length: Callable[[int], int]) -> list[int]:
        """As many of a speaker's utterances as adaptation can use; none if there is too little."""
        wanted, chosen, frames = self.model.adaptation_frames, [], 0
        for number in speaker:
            if frames >= wanted.stop:
                break
            chosen.append(number)
            frames += length(number)
        return chosen if frames >= wanted.start else []


def words_of(path: BestPath) -> Ints:
    return np.asarray(path.labels[path.labels >= FIRST_WORD] - FIRST_WORD, np.int32)
