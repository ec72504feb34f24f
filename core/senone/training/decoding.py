"""A stage's graphs, and decoding its dev set with them."""

from functools import cached_property
from typing import Any

from senone.corpus.features import FeatureSet
from senone.corpus.speakers import by_speaker
from senone.events import Step
from senone.graph.compilation import decoding_graph
from senone.interfaces import Array, Graph, SearchSettings
from senone.language.ngram import NgramModel
from senone.recognition.stored import cached_graph, graph_path

from . import tuning
from .assembly import Assembly
from .fingerprints import StageKeys
from .workshop import Workshop


class DevDecoding:
    settings: SearchSettings
    """Once they are tuned."""

    def __init__(self, parts: Assembly, keys: StageKeys, shop: Workshop) -> None:
        self.parts, self.shop, self.prepared = parts, shop, shop.prepared
        self.graph_path = graph_path(shop.run, keys.graph)
        self.error_name = "WER" if self.prepared.language.normalizer.spaces else "CER"

    @property
    def has_large_lm(self) -> bool:
        return self._watching_lm is not self.prepared.tuning_lm

    def watch(self, features: FeatureSet, step: Step) -> None:
        """A quick look at the model as it stands."""
        dev, graph = self._dev(features, tuning.WATCHING_SECONDS), self._graph(self._watching_lm)
        passes, settings = self.parts.passes, self.parts.passes.settings()
        (counts,) = dev.errors(passes, graph, [settings], dev.adapt(passes, graph, settings))
        reduced = " with unigrams" if self.has_large_lm else ""
        step.measure(f"dev {self.error_name}{reduced}", 100 * counts.rate)

    def tune(self, features: FeatureSet, compiling: Step, step: Step) -> dict[str, Any]:
        """Compile the graph, and pick the decoder's weights."""
        compiling.progress(0)
        graph = self._tuning_graph
        compiling.progress(1)
        best, counts = tuning.tune(
            self._dev(features, tuning.TUNING_SECONDS), self.parts.passes, graph, step
        )
        self.settings = best
        step.measure(f"dev {self.error_name}", 100 * counts.rate)
        step.progress(1)
        return {
            "weights": {"lm_weight": best.lm_weight, "word_penalty": best.word_penalty},
            "dev": {self.error_name.lower(): round(100 * counts.rate, 2), "words": counts.total},
        }

    def adapt(self, dev: FeatureSet) -> list[Array | None]:
        """To all of dev, by a first pass at the tuned weights."""
        speakers, graph = by_speaker(dev.utterances), lambda: self._tuning_graph
        return self.parts.passes.adapt_unsupervised(dev.features, speakers, graph, self.settings)

    def _dev(self, features: FeatureSet, seconds: float) -> tuning.DevSet:
        frames = seconds * self.parts.input_format[1]
        return tuning.DevSet(features, self.prepared.language.normalizer, frames)

    def _graph(self, lm: NgramModel) -> Graph:
        passes = self.parts.passes
        lm = lm.restricted(passes.vocabulary.is_word) if passes.language.pieces else lm
        return decoding_graph(self.shop.phone_graph(lm, passes.vocabulary), passes.head.units)

    @cached_property
    def _tuning_graph(self) -> Graph | None:
        """The graph for decoding is stored on the way."""
        if not self.parts.passes.uses_graph:
            return None
        lm, tuning_lm = self.prepared.language.lm, self.prepared.tuning_lm
        graph = cached_graph(self.graph_path, lambda: self._graph(lm))
        return graph if tuning_lm is lm else self._graph(tuning_lm)

    @cached_property
    def _watching_lm(self) -> NgramModel:
        return tuning.watching_lm(self.prepared.tuning_lm)
