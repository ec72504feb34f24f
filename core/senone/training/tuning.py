"""Decoding dev: to follow training, and to pick the LM weight and the word penalty."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np

from senone.corpus.features import FeatureSet
from senone.corpus.speakers import by_speaker
from senone.events import SILENT, Step
from senone.interfaces import Array, Graph, SearchSettings
from senone.kernels import in_threads
from senone.language.ngram import NgramModel
from senone.language.text import Normalizer
from senone.recognition.passes import Passes
from senone.scoring import Counts, count_errors

LM_WEIGHT_FACTORS = (0.2, 0.3, 0.4, 0.5, 0.625, 0.8, 1.0, 1.25, 1.6, 2.0, 2.5, 3.2)
WORD_PENALTIES = (-3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0, 4.0)
TUNING_SECONDS, WATCHING_SECONDS = 600, 120
MOST_WATCHED_NGRAMS, WATCHED_WORDS = 20_000, 3000


class DevSet:
    """At most about so many frames of dev, taken from each speaker in turn."""

    def __init__(self, dev: FeatureSet, normalizer: Normalizer, frames: float) -> None:
        speakers = by_speaker(dev.utterances)
        turns = [n for turn in zip_longest(*speakers) for n in turn if n is not None]
        kept = np.searchsorted(np.cumsum(dev.features.lengths[turns]), frames) + 1
        numbers = sorted(turns[:kept])
        self.features = dev.features.take(numbers)
        utterances = [dev.utterances[number] for number in numbers]
        self.references = [normalizer.words(utterance.text or "") for utterance in utterances]
        self.speakers = by_speaker(utterances)

    def adapt(
        self, passes: Passes, graph: Graph | None, settings: SearchSettings
    ) -> list[Array | None]:
        return passes.adapt_unsupervised(self.features, self.speakers, lambda: graph, settings)

    def errors(
        self,
        passes: Passes,
        graph: Graph | None,
        settings: Sequence[SearchSettings],
        adaptations: Sequence[Array | None],
        step: Step = SILENT,
    ) -> list[Counts]:
        def decode(number: int) -> list[Counts]:
            features = self.features[number]
            paths = passes.search(features, adaptations[number], graph, settings)
            said = ([word.word for word in passes.words(path, len(features))] for path in paths)
            return [count_errors(self.references[number], words) for words in said]

        totals, count = [Counts()] * len(settings), len(self.references)
        for counts in step.track(in_threads(decode, range(count)), count):
            totals = [total + one for total, one in zip(totals, counts, strict=True)]
        return totals


def tune(
    dev: DevSet, passes: Passes, graph: Graph | None, step: Step
) -> tuple[SearchSettings, Counts]:
    """Search along the LM weight and then the word penalty, unless the spec fixes them."""
    best = passes.settings()
    adaptations = dev.adapt(passes, graph, best)
    results: dict[SearchSettings, Counts] = {}
    weights = [
        best.lm_weight if f == 1 else round(f * best.lm_weight, 2) for f in LM_WEIGHT_FACTORS
    ]
    axes: dict[str, Sequence[Any]] = {"lm_weight": weights, "word_penalty": WORD_PENALTIES}
    for turn, (name, values) in enumerate(axes.items()):
        fixed = name in passes.fixed_weights
        line = [best] if fixed else [replace(best, **{name: value}) for value in values]
        usual = chosen = line.index(best)
        low = high = usual
        for attempt in range(len(line)):  # Widen the range until the best lies inside it.
            low, high = max(min(low, chosen - 1), 0), min(max(high, chosen + 1), len(line) - 1)
            if new := [settings for settings in line[low : high + 1] if settings not in results]:
                part = step.part(*((turn + 1 - 0.3**n) / 2 for n in (attempt, attempt + 1)))
                found = dev.errors(passes, graph, new, adaptations, part)
                results.update(zip(new, found, strict=True))
            errors = [results[settings].errors for settings in line[low : high + 1]]
            chosen = low + smoothed_minimum(errors, usual - low)
        best = line[chosen]
    return best, results[best]


def smoothed_minimum(errors: Sequence[int], usual: int) -> int:
    """A small dev set is noisy, so each point is averaged with its neighbours, and has to gain a
    little for each step that it lies from the usual one."""
    smoothed = np.convolve(np.pad(errors, 1, "edge"), [0.25, 0.5, 0.25], "valid")
    margin = 0.1 * np.sqrt(errors[usual] + 1)
    return int(np.argmin(smoothed + margin * np.abs(np.arange(len(errors)) - usual)))


def watching_lm(lm: NgramModel) -> NgramModel:
    """The LM, or if its graph would be slow to build after each phase, its likeliest unigrams."""
    if sum(map(len, lm.orders)) <= MOST_WATCHED_NGRAMS:
        return lm
    likeliest = np.argsort(-lm.orders[0].log_probs, kind="stable")[:WATCHED_WORDS]
    kept = {lm.vocabulary[word] for word in likeliest}
    return NgramModel(lm.vocabulary, lm.orders[:1]).restricted(kept.__contains__)
