"""The training utterances, with the alignments and adaptations that training keeps up to date."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from senone.corpus.features import FeatureSet
from senone.corpus.speakers import by_speaker
from senone.hmm.alignment import Transcribed, even_alignment, excerpt, stretched
from senone.hmm.topology import fewest_frames
from senone.interfaces import (
    POSITIONS,
    Alignment,
    Array,
    Batch,
    Floats,
    Ints,
    State,
    Team,
    Utterance,
)
from senone.kernels import in_threads
from senone.language.knowledge import Language
from senone.recognition.passes import Passes

from .batching import Numbers, Portion

MANY = 16_384
"""Alignments and adaptations are small, so workers exchange so many at once."""


def encoded(utterances: Iterable[Utterance], language: Language) -> list[Ints]:
    tokens = (language.normalizer.tokens(utterance.text or "") for utterance in utterances)
    return [language.vocabulary.encode(sentence) for sentence in tokens]


class TrainingSet:
    """Utterances are known by their numbers in the feature set."""

    def __init__(
        self,
        features: FeatureSet,
        passes: Passes,
        team: Team,
        distort: Callable[[Floats, np.random.Generator], None] | None = None,
    ) -> None:
        self.utterances, self.features = features.utterances, features.features
        self.passes, self.team, self.distort = passes, team, distort
        self.lengths = features.features.lengths
        self.head_frames: Array = passes.head.frames(self.lengths)
        self.speakers = by_speaker(self.utterances)
        self.words = encoded(self.utterances, passes.language)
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

    def aligned(self, numbers: Numbers) -> tuple[list[int], list[Alignment]]:
        found = {n: alignment for n in numbers if (alignment := self.alignments[n])}
        return [*found], [*found.values()]

    def batch(self, portion: Portion, seed: int = 0) -> Batch:
        numbers, spans = portion.numbers, portion.spans
        adaptations = [self.adaptations[number] for number in numbers]
        features, lengths = self.features.joined(numbers), self.lengths[numbers]
        alignments = [alignment for n in numbers if (alignment := self.alignments[n])]
        if spans:
            whole = zip(np.split(features, np.cumsum(lengths[:-1])), spans, strict=True)
            features = np.concatenate([own[span.start : span.stop] for own, span in whole])
            lengths, frames = np.array([*map(len, spans)], np.int32), self.passes.head.frames
            timed = zip(alignments, spans, strict=True)
            alignments = [
                excerpt(one, frames(span.start), frames(span.stop)) for one, span in timed
            ]
        if self.distort:
            chance = np.random.default_rng(seed)
            for utterance in np.split(features, np.cumsum(lengths[:-1])):
                self.distort(utterance, chance)
        return Batch(features, lengths, alignments, adaptations, seed)

    def start_flat(self, numbers: Numbers) -> None:
        states = self.passes.head.units.states
        for number in numbers:
            phones = self.passes.vocabulary.shortest_phones(self.words[number])
            self.alignments[number] = even_alignment(phones, self.head_frames[number], states)

    def realign(self, numbers: Numbers, threads: int | None, keep_pauses: bool = False) -> None:
        def speech(n: int) -> Transcribed:
            previous = self.alignments[n] if keep_pauses else None
            return Transcribed(self.features[n], self.words[n], self.adaptations[n], previous)

        def align_all(own: Numbers) -> Iterator[State]:
            lengths = self.lengths[own].tolist()
            found = self.passes.aligner.align_each(lambda rank: speech(own[rank]), lengths, threads)
            return (vars(alignment) if alignment else {} for alignment in found)

        for number, state in zip(numbers, self.team.shared(align_all, numbers, MANY), strict=True):
            self.alignments[number] = Alignment(**state) if state else None

    def adapt(self, threads: int | None) -> None:
        """To the alignments, starting from the last adaptations."""

        def adapt(speaker: Numbers) -> Array | None:
            previous = self.adaptations[speaker[0]]
            sample = self.passes.sample(self.aligned(speaker)[0], self.lengths.__getitem__)
            if not sample:
                return previous
            return self.passes.model.adapt(
                [*self.features.take(sample)], self.aligned(sample)[1], previous
            )

        self._adapt_each(lambda speakers: in_threads(adapt, speakers, threads))

    def adapt_afresh(self) -> None:
        """To the transcripts."""

        def adapt(speakers: Sequence[Numbers]) -> list[Array | None]:
            found = self.passes.adapt(self.features, speakers, self.words)
            return [found[speaker[0]] for speaker in speakers]

        self._adapt_each(adapt)

    def _adapt_each(self, adapt: Callable[[Sequence[Numbers]], Iterable[Array | None]]) -> None:
        def packed(speakers: Sequence[Numbers]) -> Iterator[State]:
            return ({} if found is None else {"found": found} for found in adapt(speakers))

        for speaker, state in zip(
            self.speakers, self.team.shared(packed, self.speakers, MANY), strict=True
        ):
            for number in speaker:
                self.adaptations[number] = state.get("found")

    def take_alignments(self, other: "TrainingSet") -> None:
        """From the same utterances under another model, mapped to this one's frames and units."""
        units = self.passes.head.units
        numbers = {phone: number for number, phone in enumerate(units.phones)}
        own = np.array([numbers[phone] for phone in other.passes.head.units.phones], np.int32)
        for number, alignment in zip(*other.aligned(self.usable.tolist()), strict=True):
            frames = self.head_frames[number]
            phones = own[alignment.phones // POSITIONS] * POSITIONS + alignment.phones % POSITIONS
            if fewest_frames(phones, units) <= frames:
                self.alignments[number] = stretched(
                    replace(alignment, phones=phones), frames, units.states
                )

    def state(self) -> State:
        numbers, alignments = self.aligned(range(len(self.alignments)))
        if not numbers:
            return {}
        adapted = {n: self.adaptations[own[0]] for n, own in enumerate(self.speakers)}
        return {
            "aligned": np.array(numbers),
            "ends": np.cumsum([len(alignment.phones) for alignment in alignments]),
            "phones": np.concatenate([alignment.phones for alignment in alignments]),
            "durations": np.concatenate([alignment.durations for alignment in alignments]),
            **{f"speaker{n}": found for n, found in adapted.items() if found is not None},
        }

    def restore(self, state: State) -> None:
        if not state:
            return
        parts = (np.split(state[name], state["ends"][:-1]) for name in ("phones", "durations"))
        for number, phones, durations in zip(state["aligned"], *parts, strict=True):
            self.alignments[number] = Alignment(phones, durations)
        for speaker, numbers in enumerate(self.speakers):
            for number in numbers:
                self.adaptations[number] = state.get(f"speaker{speaker}")
