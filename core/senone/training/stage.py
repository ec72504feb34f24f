"""One stage of a spec: its features, its model, its graph, and its scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from senone.corpus.features import FeatureSet, cached_features, usual_rate
from senone.errors import Problem, SenoneError
from senone.events import SILENT, Listener, Planned, Step
from senone.graph.compilation import decoding_graph, phone_graph
from senone.interfaces import Graph, Phase, Place, Task
from senone.language.ngram import NgramModel
from senone.recognition.passes import Passes
from senone.recognition.stored import cached_graph, graph_path
from senone.run import Run, restore_state, stored_state
from senone.spec import Choice, Stage
from senone.storage import load_arrays, save_arrays

from . import tuning
from .dataset import TrainingSet
from .fingerprints import StageKeys
from .loop import Trainer, epoch_cost
from .overlong import find_overlong, naming
from .preparation import Preparation

FEATURES, GRAPH, TUNING, TEST = "features", "graph", "tuning", "test"


@dataclass
class Workshop:
    """What the stages of a run share."""

    run: Run
    prepared: Preparation
    decoder: Choice
    listener: Listener
    unreadable: dict[Problem, None] = field(default_factory=dict)
    phone_graphs: dict[NgramModel, Graph] = field(default_factory=dict)

    def phone_graph(self, lm: NgramModel) -> Graph:
        if lm not in self.phone_graphs:
            self.phone_graphs[lm] = phone_graph(lm, self.prepared.language.vocabulary)
        return self.phone_graphs[lm]

    def report(self, problems: Sequence[Problem]) -> None:
        for problem in problems:
            self.listener(problem)

    def report_unreadable(self, problems: Sequence[Problem]) -> None:
        self.report([problem for problem in problems if problem not in self.unreadable])
        self.unreadable |= dict.fromkeys(problems)


class StageWork:
    def __init__(self, stage: Stage, keys: StageKeys, shop: Workshop) -> None:
        self.stage, self.keys, self.shop = stage, keys, shop
        self.language, self.splits = shop.prepared.language, shop.prepared.splits
        self.frontend = stage.components["frontend"].create()
        model = stage.components["model"].create()
        self.passes = Passes(model, shop.decoder.create(), self.language.vocabulary)
        self.path = shop.run.model_path(stage.name, keys.model)

    def step(self, name: str) -> Step:
        return Step(self.shop.listener, self.stage.name, name)

    def train(self, earlier: Mapping[str, "StageWork"]) -> None:
        """Or load a model from the same inputs, and say again what it was trained without."""
        parts = {"frontend": self.frontend, "model": self.passes.model}
        if self.path.exists():
            arrays, facts = load_arrays(self.path)
            restore_state(arrays, facts["versions"], self.path, **parts)
            self._announce([], 1)
            self.shop.report_unreadable([_problem(*stored) for stored in facts["unreadable"]])
            self.shop.report([_problem(*stored) for stored in facts["notes"]])
            return
        notes = self._fit(earlier.get(self.stage.align_with or ""))
        arrays, versions = stored_state(**parts)
        lacking = {"unreadable": self.train_features.unreadable, "notes": notes}
        facts = {name: [*map(_stored, problems)] for name, problems in lacking.items()}
        save_arrays(self.path, arrays, facts | {"versions": versions})

    def _fit(self, source: "StageWork | None") -> list[Problem]:
        """Returns notes on the utterances that were left out."""
        frontend, vocabulary = self.frontend, self.language.vocabulary
        frontend.configure(usual_rate([utterance.audio for utterance in self.splits.train]))
        data = self.training_set
        _ = self.dev_features  # So that a fault in dev shows before the training, not after.
        frames, sizes = int(data.lengths.sum()), [int(data.lengths[s].sum()) for s in data.speakers]
        task = Task(
            vocabulary.phones, frontend.size, frontend.frame_rate, frames, sizes, bool(source)
        )
        phases = self.passes.model.plan(task)
        units = self.passes.head.units
        overlong, skipped = find_overlong(
            data.utterances, data.words, data.lengths, vocabulary, units
        )
        data.usable = np.flatnonzero(~overlong)
        self.shop.report(skipped)
        self._announce(phases, frames)
        checkpoint = self.path.with_suffix(".checkpoint")
        if source and not checkpoint.exists():
            data.take_alignments(source.align_training_set())
        workers = (self.stage.components[k].create() for k in ("loss", "optimizer", "parallelizer"))
        trainer = Trainer(self.passes, *workers, data, checkpoint)  # type: ignore[call-arg]
        trainer.run(phases, [self.step(phase.name) for phase in phases], self._watch)
        unaligned = [data.utterances[n] for n in data.usable if data.alignments[n] is None]
        failed = naming("Left out, as alignment failed even with a wide beam", unaligned)
        self.shop.report(failed)
        return skipped + failed

    def tune(self) -> dict[str, Any]:
        """Compile the graph, and pick the decoder's weights on dev."""
        tuning_lm = self.shop.prepared.tuning_lm
        self.step(GRAPH).progress(0)
        path = graph_path(self.shop.run, self.keys.graph)
        graph = cached_graph(path, lambda: self._graph(self.language.lm))
        graph = graph if tuning_lm is self.language.lm else self._graph(tuning_lm)
        self.step(GRAPH).progress(1)
        step = self.step(TUNING)
        best, counts = tuning.tune(self._dev(tuning.TUNING_SECONDS), self.passes, graph, step)
        step.measure(f"dev {self.error_name}", 100 * counts.rate)
        step.progress(1)
        return {
            "weights": {"lm_weight": best.lm_weight, "word_penalty": best.word_penalty},
            "dev": {self.error_name.lower(): round(100 * counts.rate, 2), "words": counts.total},
        }

    def align_training_set(self) -> TrainingSet:
        data, passes = self.training_set, self.passes
        data.adaptations = passes.adapt(data.features, data.speakers, data.words.__getitem__)
        data.realign(range(len(data.words)), passes, None)
        return data

    @property
    def error_name(self) -> str:
        return "WER" if self.language.normalizer.spaces else "CER"

    @cached_property
    def training_set(self) -> TrainingSet:
        return TrainingSet(self.train_features, self.language)

    @cached_property
    def train_features(self) -> FeatureSet:
        return self._features("train", self.keys.train_features, self.step(FEATURES))

    @cached_property
    def dev_features(self) -> FeatureSet:
        return self._features("dev", self.keys.dev_features, SILENT)

    def _features(self, part: str, key: str, step: Step) -> FeatureSet:
        path = self.shop.run.cache_path(f"features-{key}.f32")
        utterances = getattr(self.splits, part)
        features = cached_features(utterances, self.frontend, part == "train", path, step)
        self.shop.report_unreadable(features.unreadable)
        if not features.features.lengths.sum():
            raise SenoneError(f"No recording of the {part} set could be read.", utterances[0].place)
        return features

    def _dev(self, seconds: float) -> tuning.DevSet:
        frames = seconds * self.frontend.frame_rate
        return tuning.DevSet(self.dev_features, self.language.normalizer, frames)

    def _graph(self, lm: NgramModel) -> Graph:
        return decoding_graph(self.shop.phone_graph(lm), self.passes.head.units)

    @cached_property
    def _watching_lm(self) -> NgramModel:
        return tuning.watching_lm(self.shop.prepared.tuning_lm)

    def _watch(self, step: Step) -> None:
        dev, graph = self._dev(tuning.WATCHING_SECONDS), self._graph(self._watching_lm)
        settings = self.passes.settings(tuning.DEFAULT)
        (counts,) = dev.errors(
            self.passes, graph, [settings], dev.adapt(self.passes, graph, settings)
        )
        reduced = "" if self._watching_lm is self.shop.prepared.tuning_lm else " with unigrams"
        step.measure(f"dev {self.error_name}{reduced}", 100 * counts.rate)

    def _announce(self, phases: Sequence[Phase], frames: int) -> None:
        costs = {p.name: sum(epoch_cost(epoch, frames) for epoch in p.epochs) for p in phases}
        training = sum(costs.values()) or 100
        large = self._watching_lm is not self.shop.prepared.tuning_lm
        after = {GRAPH: 0.5 if large else 0.02, TUNING: 0.5 if large else 0.15}
        after |= {TEST: 0.3 if large else 0.08} if self.splits.test else {}
        steps = costs | {name: share * training for name, share in after.items()}
        self.shop.listener(Planned(self.stage.name, steps))


def _stored(problem: Problem) -> tuple[str, str, int | None]:
    place = problem.place or Place("")
    return problem.message, str(place.file), place.line


def _problem(message: str, file: str, line: int | None) -> Problem:
    return Problem(message, Place(Path(file), line))
