"""A stage's graphs, and decoding its dev set with them: to follow training, and to tune."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from senone.confidence.calibration import Calibration
from senone.corpus.features import FeatureSet
from senone.corpus.speakers import by_speaker
from senone.events import Step
from senone.graph.compilation import DecodingGraph
from senone.interfaces import Array, SearchSettings
from senone.language.ngram import NgramModel
from senone.recognition.heard import WITH_EVIDENCE, example
from senone.recognition.searching import Searcher
from senone.recognition.stored import cache_path
from senone.tuning.scored import ScoredSet, affordable, fair_sample, scores_of
from senone.tuning.weights import tune_weights

from .assembly import Assembly
from .fingerprints import StageKeys
from .workshop import Workshop

TUNING_SECONDS, WATCHING_SECONDS = 1200, 120
MOST_WATCHED_NGRAMS, WATCHED_WORDS = 20_000, 3000


class DevDecoding:
    settings: SearchSettings
    """Once they are tuned."""
    calibration = Calibration()

    def __init__(self, parts: Assembly, keys: StageKeys, shop: Workshop) -> None:
        self.parts, self.shop, self.prepared = parts, shop, shop.prepared
        self.graph_path = cache_path(shop.run.cache, "graph", keys.graph)
        self.error_name = "WER" if self.prepared.language.normalizer.spaces else "CER"

    @property
    def has_large_lm(self) -> bool:
        """Whether its graph would be slow to build after each phase."""
        return sum(map(len, self.prepared.tuning_lm.orders)) > MOST_WATCHED_NGRAMS

    def watch(self, features: FeatureSet, step: Step) -> None:
        """A quick look at the model as it stands."""
        passes = self.parts.passes
        searcher = passes.searcher(self._graph(self._watching_lm, closed=True), passes.settings())
        counts, _ = self._scored(features, WATCHING_SECONDS, searcher).errors(searcher)
        reduced = " with unigrams" if self.has_large_lm else ""
        step.measure(f"dev {self.error_name}{reduced}", 100 * counts.rate)

    def tune(self, features: FeatureSet, compiling: Step, step: Step) -> dict[str, Any]:
        """Compile the graph, pick the decoder's weights, and calibrate its confidence."""
        compiling.progress(0)
        searcher = self.parts.passes.searcher(self._tuning_graph, self.parts.passes.settings())
        searcher = replace(searcher, lm=self.prepared.tuning_lm)
        compiling.progress(1)
        step.progress(0)
        dev, self.settings = self._scored(features, TUNING_SECONDS, searcher), searcher.settings
        if searcher.graph:
            self.settings, *_ = tune_weights(dev, searcher, step.part(0.5, 0.85))
        tuned = replace(searcher, settings=self.settings)
        heard, _ = dev.heard(tuned, WITH_EVIDENCE, step.part(0.85, 0.99))
        counts = dev.counted(heard, searcher.normalizer)
        examples = [*map(example, dev.references, heard)]
        self.calibration = Calibration.fit(examples, self.parts.passes.adapts)
        step.measure(f"dev {self.error_name}", 100 * counts.rate)
        step.progress(1)
        return {
            "weights": self.settings.weights,
            "calibration": self.calibration.model_dump(mode="json"),
            "dev": {self.error_name.lower(): round(100 * counts.rate, 2), "words": counts.total},
        }

    def adapt(self, dev: FeatureSet) -> list[Array | None]:
        """To all of dev, by a first pass at the tuned weights."""
        passes = self.parts.passes
        searcher = passes.searcher(self._tuning_graph, self.settings)
        return passes.adapt_unsupervised(dev.features, by_speaker(dev.utterances), searcher)

    def graph(self) -> DecodingGraph | None:
        return self.parts.passes.compile(self.graph_path, self.shop.phone_graph)

    def _scored(self, dev: FeatureSet, seconds: float, searcher: Searcher) -> ScoredSet:
        frames = affordable(searcher, seconds) * self.parts.input_format[1]
        numbers = fair_sample(by_speaker(dev.utterances), dev.features.lengths, frames)
        features, utterances = dev.features.take(numbers), [dev.utterances[n] for n in numbers]
        adaptations = self.parts.passes.adapt_unsupervised(
            features, by_speaker(utterances), searcher
        )
        references = [searcher.normalizer.words(u.text or "") for u in utterances]
        pieces = [[number] for number in range(len(numbers))]
        return ScoredSet.of(
            scores_of(searcher, features, adaptations), pieces, references, self.shop.run.cache
        )

    def _graph(self, lm: NgramModel, closed: bool = False) -> DecodingGraph | None:
        passes = self.parts.passes
        lm = lm.restricted(passes.vocabulary.is_word) if passes.language.pieces else lm
        language = replace(
            passes.language, lm=lm, closed=closed or passes.language.closed, grammar=None
        )
        return replace(passes, language=language).compile(None, self.shop.phone_graph)

    @cached_property
    def _tuning_graph(self) -> DecodingGraph | None:
        """The graph for decoding is stored on the way. Dev may not keep to a grammar."""
        graph, language, tuning_lm = self.graph(), self.prepared.language, self.prepared.tuning_lm
        return (
            graph if tuning_lm is language.lm and not language.grammar else self._graph(tuning_lm)
        )

    @cached_property
    def _watching_lm(self) -> NgramModel:
        lm = self.prepared.tuning_lm
        return lm.commonest(WATCHED_WORDS) if self.has_large_lm else lm
