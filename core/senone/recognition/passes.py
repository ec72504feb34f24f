"""Recognition on features: a first pass to adapt to each speaker, and the search that counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from senone.hmm.alignment import Aligner
from senone.interfaces import (
    FIRST_WORD,
    Alignment,
    AnyModel,
    Array,
    BestPath,
    Decoder,
    Floats,
    Graph,
    Head,
    Ints,
    SearchSettings,
)
from senone.kernels import in_threads
from senone.language.vocabulary import Vocabulary

FIRST_PASS_BEAM = 0.6
ADAPTATION_ROUNDS = 3
Speakers = Sequence[Sequence[int]]
"""For each speaker, the numbers of its utterances."""


@dataclass(frozen=True)
class Passes:
    model: AnyModel
    decoder: Decoder[Any]
    vocabulary: Vocabulary

    @property
    def head(self) -> Head:
        return self.model.head

    @cached_property
    def aligner(self) -> Aligner:
        return Aligner(self.head, self.decoder, self.vocabulary)

    def settings(self, usual: SearchSettings) -> SearchSettings:
        """The usual settings, but for the weights that the decoder's options fix."""
        return replace(usual, **self.decoder.fixed_weights)

    def search(
        self,
        features: Floats,
        adaptation: Array | None,
        graph: Graph,
        settings: Sequence[SearchSettings],
    ) -> list[BestPath]:
        """The best path under each of the settings. The scores are computed once."""
        searches = [self.decoder.start(graph, one) for one in settings]
        for scores in self.head.score(features, adaptation):
            for search in searches:
                search.feed(scores)
        return [search.best() for search in searches]

    def adapt_unsupervised(
        self, features: Sequence[Floats], speakers: Speakers, graph: Graph, settings: SearchSettings
    ) -> list[Array | None]:
        quick = [replace(settings, beam_scale=settings.beam_scale * FIRST_PASS_BEAM)]
        return self.adapt(
            features, speakers, lambda n: words_of(self.search(features[n], None, graph, quick)[0])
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
