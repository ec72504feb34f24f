"""One stage of a spec: its features, its model, its graph, and its scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from senone.corpus.features import FeatureSet, cached_features, usual_rate
from senone.errors import Problem, SenoneError, counted
from senone.events import Listener, Planned, Step
from senone.graph.compilation import decoding_graph, phone_graph
from senone.interfaces import Graph, Phase, Task, Utterance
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
from .preparation import Preparation

FEATURES, GRAPH, TUNING, TEST = "features", "graph", "tuning", "test"
MOST_SKIPPED = 0.25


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

    def report_unreadable(self, problems: Sequence[Problem]) -> None:
        for problem in problems:
            if problem not in self.unreadable:
                self.unreadable[problem] = None
                self.listener(problem)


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
        """Or load the model, if the run has one from the same inputs."""
        parts = {"frontend": self.frontend, "model": self.passes.model}
        if self.path.exists():
            restore_state(*load_arrays(self.path), self.path, **parts)
            self._announce([], 1)
            return
        self.frontend.configure(usual_rate([utterance.audio for utterance in self.splits.train]))
        data, source = self.training_set, earlier.get(self.stage.align_with or "")
        frames, phones = int(data.lengths.sum()), self.language.vocabulary.phones
        sizes = [int(data.lengths[speaker].sum()) for speaker in data.speakers]
        task = Task(
            phones, self.frontend.size, self.frontend.frame_rate, frames, sizes, bool(source)
        )
        phases = self.passes.model.plan(task)
        self._skip_overlong(data)
        self._announce(phases, frames)
        checkpoint = self.path.with_suffix(".checkpoint")
        if source and not checkpoint.exists():
            data.take_alignments(source.align_training_set())
        workers = (self.stage.components[k].create() for k in ("loss", "optimizer", "parallelizer"))
        trainer = Trainer(self.passes, *workers, data, checkpoint)  # type: ignore[call-arg]
        trainer.run(phases, [self.step(phase.name) for phase in phases], self._watch)
        failed = [int(number) for number in data.usable if data.alignments[number] is None]
        self._note("Left out, as alignment failed even with a wide beam", failed)
        save_arrays(self.path, *stored_state(**parts))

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
        features = self._features(self.splits.train, self.keys.train_features, self.step(FEATURES))
        if not features.features.lengths.sum():
            empty = Problem("There is no speech to train on: no recording could be read.")
            raise SenoneError([empty])
        return TrainingSet(features, self.language)

    @cached_property
    def dev_features(self) -> FeatureSet:
        return self._features(self.splits.dev, self.keys.dev_features, Step())

    def _features(self, utterances: list[Utterance], key: str, step: Step) -> FeatureSet:
        path, fit = self.shop.run.cache_path(f"features-{key}.f32"), utterances is self.splits.train
        features = cached_features(utterances, self.frontend, fit, path, step)
        self.shop.report_unreadable(features.unreadable)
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
        settings = tuning.starting_settings(self.passes)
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

    def _skip_overlong(self, data: TrainingSet) -> None:
        units = self.passes.head.units
        skipped = data.drop_overlong(units.states)
        if len(skipped) > MOST_SKIPPED * len(data.utterances):
            raise SenoneError(
                f"{len(skipped):,} of {len(data.utterances):,} transcripts are too long for their"
                f" audio, as is this one: a phone takes {units.states} frames, at"
                f" {units.frame_rate:g} a second. Check that they match, and that times are in"
                " seconds.",
                data.utterances[skipped[0]].place,
            )
        self._note("Skipped, as the audio is too short for the transcript", skipped)

    def _note(self, what: str, numbers: list[int]) -> None:
        if utterances := [self.training_set.utterances[number] for number in numbers]:
            names = ", ".join(utterance.id for utterance in utterances[:10])
            more = ", ..." if len(utterances) > 10 else ""
            message = f"{what}: {counted(len(utterances), 'utterance')} ({names}{more})."
            self.shop.listener(Problem(message, utterances[0].place))
