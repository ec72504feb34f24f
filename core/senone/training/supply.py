"""Features and alignments: a stage's own, and those that it makes for later stages."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

from senone.corpus.features import FeatureSet, cached_features, derived_features
from senone.corpus.perturbation import UNPERTURBED, Perturbation
from senone.errors import SenoneError
from senone.events import SILENT, Step
from senone.interfaces import Floats, State

from .assembly import Assembly
from .dataset import TrainingSet
from .decoding import DevDecoding
from .fingerprints import StageKeys

Part = Literal["train", "dev"]


class Supply:
    def __init__(
        self,
        parts: Assembly,
        keys: StageKeys,
        decoding: DevDecoding,
        earlier: Mapping[str, "Supply"],
    ) -> None:
        self.parts, self.keys, self.decoding, self.shop = parts, keys, decoding, decoding.shop
        self.feeder = earlier.get(parts.stage.features_from or "")
        self.aligner = earlier.get(parts.stage.align_with or "")
        self.perturbation = Perturbation(parts.augmentations, parts.spec.seed, keys.perturbation)
        self.transcribed_sets: dict[tuple[Part, str, int], TrainingSet] = {}

    @property
    def has_alignments(self) -> bool:
        return bool(self.aligner) or self.parts.origin_aligns

    def train(self, step: Step) -> FeatureSet:
        """The stage's own copies of the audio, from which its frontend learns."""
        return self._features("train", self.perturbation, step, self.parts.fits_frontend)

    @cached_property
    def dev(self) -> FeatureSet:
        with self.shop.alone():
            return self._features("dev", UNPERTURBED)

    def first_alignments(self, part: Part) -> TrainingSet:
        """By `align_with`, or else by the hybrid that the stage starts from."""
        perturbation = self.perturbation if part == "train" else UNPERTURBED
        if self.aligner:
            data = self.aligner._transcribed(part, perturbation)
        else:
            assert self.parts.origin is not None
            passes = replace(self.parts.passes, model=self.parts.origin)
            data = TrainingSet(self._features(part, perturbation), passes, self.shop.team)
        if not any(data.alignments):
            data.realign(range(len(data.words)), None)
        return data

    def _features(
        self, part: Part, perturbation: Perturbation, step: Step = SILENT, fit: bool = False
    ) -> FeatureSet:
        """What the model takes, for its own copies of the audio or for a later stage's."""
        key = self.keys.features(perturbation.key) if part == "train" else self.keys.dev_features
        path, team = self.shop.run.cache / f"features-{key}.f32", self.shop.team
        if feeder := self.feeder:
            source = feeder._features(part, perturbation, step.part(0, 0.5))
            size = self.parts.input_format[0]
            found = derived_features(source, feeder._feed(part, perturbation), size, path, team)
            step.progress(1)
            return found
        utterances = getattr(self.shop.prepared.splits, part)
        found = cached_features(
            utterances, perturbation, self.parts.frontend, fit, path, step, team
        )
        self.shop.report_unreadable(found.unreadable)
        if not found.features.lengths.sum():
            raise SenoneError(f"No recording of the {part} set could be read.", utterances[0].place)
        return found

    def _feed(self, part: Part, perturbation: Perturbation) -> Iterator[Floats]:
        """A later stage's features. Dev is adapted to without its transcripts, as new speech is."""
        if part == "dev":
            features, adaptations = self.dev.features, self.decoding.adapt(self.dev)
        else:
            data = self._transcribed(part, perturbation)
            features, adaptations = data.features, data.adaptations

        def make(numbers: Sequence[int]) -> Iterator[State]:
            made = self.parts.passes.features(
                features.take(numbers), [adaptations[n] for n in numbers]
            )
            return ({"frames": frames} for frames in made)

        yield from (one["frames"] for one in self.shop.team.shared(make, range(len(features))))

    def _transcribed(self, part: Part, perturbation: Perturbation) -> TrainingSet:
        """Adapted to by its transcripts. One that the leader made alone, the others lack."""
        team = self.shop.team
        if (key := (part, perturbation.key, team.size)) not in self.transcribed_sets:
            data = TrainingSet(self._features(part, perturbation), self.parts.passes, team)
            data.adapt_afresh()
            self.transcribed_sets[key] = data
        return self.transcribed_sets[key]
