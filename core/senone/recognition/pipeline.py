"""A stage's parts from samples to words, with those of any stage that makes its features."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from senone.confidence.policy import Policy
from senone.corpus.speakers import speaker_windows
from senone.graph.compilation import DecodingGraph
from senone.interfaces import (
    Array,
    Floats,
    Frontend,
    Hypothesis,
    Ints,
    LabelDecoder,
    SearchSettings,
    Utterance,
)
from senone.language.knowledge import Language, Sentences
from senone.language.text import Normalizer
from senone.lattice.rescoring import Rescoring

from .heard import Heard, Wanted
from .passes import Passes
from .searching import Searcher
from .speech import speech_pieces
from .verdict import Judge
from .window import Failure, Window, Windows

USUAL_VALUES_PER_SECOND = 8000
Reader = Callable[[Utterance], Iterable[Floats]]
Results = list[Hypothesis | Failure]


@dataclass(frozen=True)
class Pipeline:
    frontend: Frontend[Any]
    passes: Passes
    settings: SearchSettings
    graph: Callable[[], DecodingGraph | None]
    """Called when it is first needed, which for alignment is never."""
    feeder: "Pipeline | None" = None
    """The earlier stage whose model makes this one's features. The frontend is then its own."""
    rescoring: Rescoring | None = None
    policy: Policy = field(default_factory=Policy)

    @property
    def normalizer(self) -> Normalizer:
        return self.passes.language.normalizer

    @cached_property
    def searcher(self) -> Searcher:
        return self.passes.searcher(self.graph(), self.settings, self.rescoring)

    @property
    def judge(self) -> Judge:
        judge, graph = self.passes.judge(self.policy), self.searcher.graph
        return replace(judge, hotwords=graph.hotwords) if graph else judge

    def speaker_windows(
        self, utterances: Sequence[Utterance]
    ) -> Iterator[tuple[list[int], list[list[int]]]]:
        bulk = self.frontend.size * self.frontend.frame_rate / USUAL_VALUES_PER_SECOND
        return speaker_windows(utterances, max(bulk, 1), bool(self.passes.device))

    def windows(
        self, utterances: Sequence[Utterance], speakers: Sequence[Sequence[int]], read: Reader
    ) -> Windows:
        def cut(utterance: Utterance) -> Iterable[tuple[float, Floats]]:
            return speech_pieces(read(utterance), self.frontend.sample_rate)

        return Windows(utterances, speakers, self.frontend, cut, self.passes.device)

    def recognize(
        self,
        utterances: list[Utterance],
        speakers: Sequence[Sequence[int]],
        read: Reader,
        wanted: Wanted,
    ) -> Results:
        judge, windows = self.judge, self.windows(utterances, speakers, read)
        heard = self.listen(windows, wanted := judge.wanting(wanted))
        return [
            Failure(u.id, windows.failures[n])
            if n in windows.failures
            else judge.result(u.id, heard[n], windows.seconds[n], wanted)
            for n, u in enumerate(utterances)
        ]

    def listen(self, windows: Windows, wanted: Wanted) -> list[list[Heard]]:
        """The pieces of each utterance."""
        searcher, heard = self.searcher, [list[Heard]() for _ in windows.utterances]
        for window in windows:
            starts = [piece.start for piece in window.pieces]
            scoring = searcher.scoring(*self.hear(window))
            found = searcher.hear_each(scoring, wanted, starts.__getitem__)
            for piece, own in zip(window.pieces, found, strict=True):
                heard[piece.utterance].append(own)
        return heard

    def hear(
        self, window: Window, tokens: Sentences | None = None
    ) -> tuple[Sequence[Floats], list[Array | None]]:
        """The model's input and adaptation for each piece, by the transcripts or a first pass."""
        features, speakers = window.features, window.speakers
        if self.feeder:
            features = [*self.feeder.passes.features(*self.feeder.hear(window, tokens))]
        if not self.passes.model.adapts:
            return features, [None] * len(features)
        if tokens is None:
            return features, self.passes.adapt_unsupervised(features, speakers, self.searcher)
        passes, words = self.knowing(tokens)
        return features, passes.adapt(features, speakers, words)

    def knowing(self, tokens: Sentences) -> tuple[Passes, list[Ints]]:
        """Passes that can say whichever of the words can be spelled, and the words' numbers."""
        language = self.passes.language.with_words(t for sentence in tokens for t in sentence)
        return replace(self.passes, language=language), [*map(language.vocabulary.encode, tokens)]

    def with_language(self, change: Callable[[Language], Language]) -> Self:
        """For the feeder too. The graph stays as it is."""
        passes = replace(self.passes, language=change(self.passes.language))
        return replace(
            self, passes=passes, feeder=self.feeder and self.feeder.with_language(change)
        )

    def expecting(self, change: Callable[[Language], Language]) -> Self:
        """With a graph of the changed language."""
        language, feeder = change(self.passes.language), self.feeder
        own = self.passes
        passes = Passes(
            own.model, own.aligner.decoder if own.head.scores_frames else own.decoder, language
        )
        is_unlike = isinstance(own.decoder, LabelDecoder) and own.head.scores_frames
        return replace(
            self,
            passes=passes,
            settings=passes.settings() if is_unlike else self.settings,
            graph=passes.compile,
            feeder=feeder and feeder.expecting(change),
            rescoring=None,
        )
