"""One stage of a spec: its features, its model, its graph, and its scores."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from senone.corpus.features import FeatureSet, cached_features, derived_features, usual_rate
from senone.corpus.perturbation import UNPERTURBED, Perturbation
from senone.corpus.speakers import by_speaker
from senone.errors import Problem, SenoneError
from senone.events import SILENT, Listener, Planned, Step
from senone.graph.compilation import decoding_graph, phone_graph
from senone.interfaces import Floats, Graph, Phase, Place, SearchSettings
from senone.language.ngram import NgramModel
from senone.language.vocabulary import Vocabulary
from senone.recognition.passes import Passes
from senone.recognition.recognizer import Recognizer
from senone.recognition.stored import cached_graph, graph_path
from senone.run import Run, restore_state, stored_state
from senone.spec import Spec, Stage
from senone.storage import digest, load_arrays, save_arrays

from . import tuning
from .assembly import Assembly
from .dataset import TrainingSet
from .fingerprints import StageKeys
from .loop import Trainer, epoch_cost
from .overlong import find_overlong, is_overlong, naming
from .preparation import Preparation

FEATURES, ALIGNMENT, GRAPH, TUNING, TEST = "features", "alignment", "graph", "tuning", "test"
SAMPLED_UTTERANCES, COSTED_EPOCHS = 200, 100
Part = Literal["train", "dev"]


@dataclass
class Workshop:
    """What the stages of a run share."""

    run: Run
    spec: Spec
    prepared: Preparation
    listener: Listener
    unreadable: dict[Problem, None] = field(default_factory=dict)
    phone_graphs: dict[tuple[NgramModel, str], Graph] = field(default_factory=dict)

    def phone_graph(self, lm: NgramModel, vocabulary: Vocabulary) -> Graph:
        key = lm, digest(vocabulary.state())
        if key not in self.phone_graphs:
            self.phone_graphs[key] = phone_graph(lm, vocabulary)
        return self.phone_graphs[key]

    def report(self, problems: Sequence[Problem]) -> None:
        for problem in problems:
            self.listener(problem)

    def report_unreadable(self, problems: Sequence[Problem]) -> None:
        self.report([problem for problem in problems if problem not in self.unreadable])
        self.unreadable |= dict.fromkeys(problems)


class StageWork:
    settings: SearchSettings
    """Once it is tuned."""

    def __init__(
        self, stage: Stage, keys: StageKeys, shop: Workshop, earlier: Mapping[str, "StageWork"]
    ) -> None:
        self.stage, self.keys, self.shop, self.splits = stage, keys, shop, shop.prepared.splits
        assemblies = {name: work.parts for name, work in earlier.items()}
        self.parts: Assembly = Assembly(stage, shop.spec, shop.prepared, assemblies)
        self.feeder = earlier.get(stage.features_from or "")
        self.aligner = earlier.get(stage.align_with or "")
        self.perturbation = Perturbation(
            self.parts.augmentations, shop.spec.seed, keys.perturbation
        )
        self.path = shop.run.model_path(stage.name, keys.model)
        self.transcribed_sets: dict[tuple[Part, str], TrainingSet] = {}

    @property
    def passes(self) -> Passes:
        return self.parts.passes

    @property
    def error_name(self) -> str:
        return "WER" if self.shop.prepared.language.normalizer.spaces else "CER"

    def step(self, name: str) -> Step:
        return Step(self.shop.listener, self.stage.name, name)

    def train(self) -> dict[str, Any]:
        """Or load a model from the same inputs, and say again what it was trained without.

        Returns the `seconds` that training took, and any `accuracy` on dev by its name.
        """
        stored = {} if self.feeder else {"frontend": self.parts.frontend}
        if self.path.exists():
            arrays, facts = load_arrays(self.path)
            restore_state(arrays, facts["versions"], self.path, model=self.parts.model, **stored)
            self._announce([], 1)
            self.shop.report_unreadable([_problem(*problem) for problem in facts["unreadable"]])
            self.shop.report([_problem(*problem) for problem in facts["notes"]])
            return dict(facts)
        facts = self._fit()
        stored = {} if self.feeder else {"frontend": self.parts.frontend}
        arrays, versions = stored_state(model=self.parts.model, **stored)
        save_arrays(self.path, arrays, facts | {"versions": versions})
        return facts

    def _fit(self) -> dict[str, Any]:
        parts, started = self.parts, time.monotonic()
        parts.configure(usual_rate([utterance.audio for utterance in self.splits.train]))
        features = self.features("train", self.perturbation, self.step(FEATURES))
        _ = self.dev_features  # So that a fault in dev shows before the training, not after.
        rows = features.features
        sample = rows[:: max(len(rows) // SAMPLED_UTTERANCES, 1)]
        phases, notes = parts.plan(features.utterances, rows.lengths, sample)
        data = TrainingSet(features, self.passes, self._distort if parts.augmentations else None)
        vocabulary, units = self.passes.vocabulary, self.passes.head.units
        overlong, skipped = find_overlong(
            data.utterances, data.words, data.head_frames, vocabulary, units
        )
        data.usable, dev = np.flatnonzero(~overlong), None
        if any(phase.keep_best for phase in phases):
            dev = TrainingSet(self.dev_features, self.passes)
            dev.usable = np.flatnonzero(~is_overlong(dev.words, dev.head_frames, vocabulary, units))
        self.shop.report(notes + skipped)
        self._announce(phases, int(rows.lengths.sum()))
        checkpoint = self.path.with_suffix(".checkpoint")
        self._take_alignments(data, dev, checkpoint.exists())
        workers = parts.loss, parts.optimizer, parts.parallelizer
        trainer = Trainer(*workers, data, dev, self.shop.spec.seed, checkpoint)
        trainer.run(phases, [self.step(phase.name) for phase in phases], self._watch)
        accuracy = {parts.loss.accuracy: round(100 * trainer.judge()[0], 2)} if dev else {}
        parts.model.finish()
        unaligned = [data.utterances[n] for n in data.usable if data.alignments[n] is None]
        failed = naming("Left out, as alignment failed even with a wide beam", unaligned)
        self.shop.report(failed)
        return {
            "unreadable": [*map(_stored, features.unreadable)],
            "notes": [*map(_stored, notes + skipped + failed)],
            "accuracy": accuracy,
            "seconds": trainer.earlier_seconds + time.monotonic() - started,
        }

    def _take_alignments(self, data: TrainingSet, dev: TrainingSet | None, resumed: bool) -> None:
        if not (self.aligner or self.parts.origin_aligns):
            return
        self.step(ALIGNMENT).progress(0)
        if not resumed:
            data.take_alignments(self._first_alignments("train", self.perturbation))
            if dev:
                dev.take_alignments(self._first_alignments("dev", UNPERTURBED))
        self.step(ALIGNMENT).progress(1)

    def _first_alignments(self, part: Part, perturbation: Perturbation) -> TrainingSet:
        if self.aligner:
            data = self.aligner._transcribed(part, perturbation)
        else:
            assert self.parts.origin is not None
            data = TrainingSet(
                self.features(part, perturbation), replace(self.passes, model=self.parts.origin)
            )
        if not any(data.alignments):
            data.realign(range(len(data.words)), None)
        return data

    def _distort(self, features: Floats, chance: np.random.Generator) -> None:
        for augmentation in self.parts.augmentations:
            augmentation.distort(features, self.parts.input_format[1], chance)

    def tune(self) -> dict[str, Any]:
        """Compile the graph, and pick the decoder's weights on dev."""
        self.step(GRAPH).progress(0)
        _, graph = self._stored_graph, self._tuning_graph
        self.step(GRAPH).progress(1)
        step = self.step(TUNING)
        best, counts = tuning.tune(self._dev(tuning.TUNING_SECONDS), self.passes, graph, step)
        self.settings = best
        step.measure(f"dev {self.error_name}", 100 * counts.rate)
        step.progress(1)
        return {
            "weights": {"lm_weight": best.lm_weight, "word_penalty": best.word_penalty},
            "dev": {self.error_name.lower(): round(100 * counts.rate, 2), "words": counts.total},
        }

    def recognizer(self) -> Recognizer:
        feeder, graph = (
            self.feeder.recognizer() if self.feeder else None,
            graph_path(self.shop.run, self.keys.graph),
        )
        return Recognizer(self.parts.frontend, self.passes, self.settings, graph, feeder)

    def features(self, part: Part, perturbation: Perturbation, step: Step = SILENT) -> FeatureSet:
        """What the model takes, for its own copies of the audio or for a later stage's."""
        key = self.keys.features(perturbation.key) if part == "train" else self.keys.dev_features
        path, utterances = (
            self.shop.run.cache_path(f"features-{key}.f32"),
            getattr(self.splits, part),
        )
        if feeder := self.feeder:
            source = feeder.features(part, perturbation, step.part(0, 0.5))
            size = self.parts.input_format[0]
            found = derived_features(source, lambda: feeder.feed(part, perturbation), size, path)
            step.progress(1)
            return found
        fit = self.parts.fits_frontend and part == "train" and not self.path.exists()
        found = cached_features(utterances, perturbation, self.parts.frontend, fit, path, step)
        self.shop.report_unreadable(found.unreadable)
        if not found.features.lengths.sum():
            raise SenoneError(f"No recording of the {part} set could be read.", utterances[0].place)
        return found

    def feed(self, part: Part, perturbation: Perturbation) -> Iterator[Floats]:
        """A later stage's features. Dev is adapted to without its transcripts, as new speech is."""
        if part == "train":
            data = self._transcribed(part, perturbation)
            return self.passes.features(data.features, data.adaptations)
        rows, speakers = self.dev_features.features, by_speaker(self.dev_features.utterances)
        adapted = self.passes.adapt_unsupervised(
            rows, speakers, lambda: self._tuning_graph, self.settings
        )
        return self.passes.features(rows, adapted)

    def _transcribed(self, part: Part, perturbation: Perturbation) -> TrainingSet:
        """Adapted to by its transcripts."""
        if (key := (part, perturbation.key)) not in self.transcribed_sets:
            self.transcribed_sets[key] = data = TrainingSet(
                self.features(part, perturbation), self.passes
            )
            data.adaptations = self.passes.adapt(
                data.features, data.speakers, data.words.__getitem__
            )
        return self.transcribed_sets[key]

    @cached_property
    def dev_features(self) -> FeatureSet:
        return self.features("dev", UNPERTURBED)

    def _dev(self, seconds: float) -> tuning.DevSet:
        frames = seconds * self.parts.input_format[1]
        return tuning.DevSet(self.dev_features, self.passes.language.normalizer, frames)

    def _graph(self, lm: NgramModel) -> Graph:
        vocabulary = self.passes.vocabulary
        lm = lm.restricted(vocabulary.is_word) if self.passes.language.pieces else lm
        return decoding_graph(self.shop.phone_graph(lm, vocabulary), self.passes.head.units)

    @cached_property
    def _stored_graph(self) -> Graph | None:
        if not self.passes.uses_graph:
            return None
        path = graph_path(self.shop.run, self.keys.graph)
        return cached_graph(path, lambda: self._graph(self.shop.prepared.language.lm))

    @cached_property
    def _tuning_graph(self) -> Graph | None:
        lm = self.shop.prepared.tuning_lm
        own = self.passes.uses_graph and lm is not self.shop.prepared.language.lm
        return self._graph(lm) if own else self._stored_graph

    @cached_property
    def _watching_lm(self) -> NgramModel:
        return tuning.watching_lm(self.shop.prepared.tuning_lm)

    def _watch(self, step: Step) -> None:
        dev, graph = self._dev(tuning.WATCHING_SECONDS), self._graph(self._watching_lm)
        settings = self.passes.settings()
        (counts,) = dev.errors(
            self.passes, graph, [settings], dev.adapt(self.passes, graph, settings)
        )
        reduced = "" if self._watching_lm is self.shop.prepared.tuning_lm else " with unigrams"
        step.measure(f"dev {self.error_name}{reduced}", 100 * counts.rate)

    def _announce(self, phases: Sequence[Phase], frames: int) -> None:
        costs = {
            p.name: sum(epoch_cost(e, frames) for e in p.epochs[:COSTED_EPOCHS]) for p in phases
        }
        training = sum(costs.values()) or 100
        large = self._watching_lm is not self.shop.prepared.tuning_lm
        after = {GRAPH: 0.5 if large else 0.02, TUNING: 0.5 if large else 0.15}
        after |= {TEST: 0.3 if large else 0.08} if self.splits.test else {}
        scale = training * (0.05 if phases and self.stage.model.is_network else 1)
        before = (
            {ALIGNMENT: 0.3 * scale}
            if phases and (self.aligner or self.parts.origin_aligns)
            else {}
        )
        steps = before | costs | {name: share * scale for name, share in after.items()}
        self.shop.listener(Planned(self.stage.name, steps))


def _stored(problem: Problem) -> tuple[str, str, int | None]:
    place = problem.place or Place("")
    return problem.message, str(place.file), place.line


def _problem(message: str, file: str, line: int | None) -> Problem:
    return Problem(message, Place(Path(file), line))
