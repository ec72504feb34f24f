"""The training utterances, with the alignments and adaptations that training keeps up to date."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from senone.corpus.features import FeatureSet
from senone.corpus.speakers import by_speaker
from senone.hmm.alignment import even_alignment
from senone.interfaces import Alignment, Array, Batch, Ints, State
from senone.kernels import in_threads
from senone.language.knowledge import Language
from senone.recognition.passes import Passes

BATCH_FRAMES = 8000
Numbers = Sequence[int]


class TrainingSet:
    """Utterances are known by their numbers in the feature set."""

    def __init__(self, features: FeatureSet, language: Language) -> None:
        self.utterances, self.features = features.utterances, features.features
        self.lengths, self.vocabulary = features.features.lengths, language.vocabulary
        self.speakers = by_speaker(self.utterances)
        tokens = (language.normalizer.tokens(u.text or "") for u in self.utterances)
        self.words: list[Ints] = [self.vocabulary.encode(sentence) for sentence in tokens]
        self.usable = np.arange(len(self.utterances))
        self.alignments: list[Alignment | None] = [None] * len(self.utterances)
        self.adaptations: list[Array | None] = [None] * len(self.utterances)

    def sample(self, frames: int | None) -> list[int]:
        """About so many frames, spread over the shorter utterances, which align most easily."""
        lengths = self.lengths[self.usable]
        if frames is None or lengths.sum() <= frames:
            return [*map(int, self.usable)]
        by_length = self.usable[np.argsort(lengths, kind="stable")]
        totals = np.cumsum(self.lengths[by_length])
        pool = max(int(np.searchsorted(totals, frames)) + 1, 3 * len(by_length) // 4)
        count = max(round(pool * frames / totals[pool - 1]), 1)
        return sorted({*map(int, by_length[np.linspace(0, pool - 1, count).astype(int)])})

    def batches(self, numbers: Numbers) -> list[Numbers]:
        groups = np.cumsum(self.lengths[numbers]) // BATCH_FRAMES
        edges = [0, *(np.flatnonzero(np.diff(groups)) + 1), len(numbers)]
        return [numbers[start:end] for start, end in pairwise(edges)]

    def aligned(self, numbers: Numbers) -> tuple[list[int], list[Alignment]]:
        found = {n: alignment for n in numbers if (alignment := self.alignments[n])}
        return [*found], [*found.values()]

    def batch(self, numbers: Numbers) -> Batch:
        adaptations = [self.adaptations[number] for number in numbers]
        features = self.features.joined(numbers)
        return Batch(features, self.lengths[numbers], self.aligned(numbers)[1], adaptations)

    def start_flat(self, numbers: Numbers, states: int) -> None:
        for number in numbers:
            phones = self.vocabulary.shortest_phones(self.words[number])
            self.alignments[number] = even_alignment(phones, self.lengths[number], states)

    def realign(
        self, numbers: Numbers, passes: Passes, threads: int | None, keep_pauses: bool = False
    ) -> None:
        def align(batch: Numbers) -> None:
            for n in batch:
                previous = self.alignments[n] if keep_pauses else None
                self.alignments[n] = passes.aligner.refine(
                    self.features[n], self.words[n], self.adaptations[n], previous
                )

        for _ in in_threads(align, self.batches(numbers), threads):
            pass

    def adapt(self, passes: Passes, threads: int | None) -> None:
        def adapt(speaker: Numbers) -> None:
            sample = passes.sample(self.aligned(speaker)[0], self.lengths.__getitem__)
            if sample:
                features, previous = self.features.take(sample), self.adaptations[sample[0]]
                found = passes.model.adapt([*features], self.aligned(sample)[1], previous)
                for number in speaker:
                    self.adaptations[number] = found

        for _ in in_threads(adapt, self.speakers, threads):
            pass

    def take_alignments(self, other: "TrainingSet") -> None:
        """From the same utterances under another frontend, stretched to these frames."""
        for number, alignment in zip(*other.aligned(self.usable.tolist()), strict=True):
            ends = alignment.durations.cumsum() * (self.lengths[number] / other.lengths[number])
            durations = np.diff(ends.round(), prepend=0).astype(np.int32)
            stretched = durations.reshape(alignment.durations.shape)
            self.alignments[number] = replace(alignment, durations=stretched)

    def state(self) -> State:
        numbers, alignments = self.aligned(range(len(self.alignments)))
        adapted = {n: self.adaptations[own[0]] for n, own in enumerate(self.speakers)}
        return {
            "aligned": np.array(numbers),
            "ends": np.cumsum([len(alignment.phones) for alignment in alignments]),
            "phones": np.concatenate([alignment.phones for alignment in alignments]),
            "durations": np.concatenate([alignment.durations for alignment in alignments]),
            **{f"speaker{n}": found for n, found in adapted.items() if found is not None},
        }

    def restore(self, state: State) -> None:
        parts = (np.split(state[name], state["ends"][:-1]) for name in ("phones", "durations"))
        for number, phones, durations in zip(state["aligned"], *parts, strict=True):
            self.alignments[number] = Alignment(phones, durations)
        for speaker, numbers in enumerate(self.speakers):
            for number in numbers:
                self.adaptations[number] = state.get(f"speaker{speaker}")
