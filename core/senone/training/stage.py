"""Training one stage of a spec, or taking it from an earlier run."""

import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from senone.confidence.calibration import Calibration
from senone.confidence.policy import Policy
from senone.corpus.audio import usual_rate
from senone.errors import Problem
from senone.events import Planned, Step
from senone.interfaces import WEIGHTS, Phase, Place, SearchSettings
from senone.language.variants import Variants, count_variants
from senone.recognition.pipeline import Pipeline
from senone.run import restore_state, stored_state
from senone.spec import Stage
from senone.storage import load_arrays, pack_strings, save_arrays, unpack_strings

from .assembly import Assembly
from .dataset import TrainingSet
from .decoding import DevDecoding
from .fingerprints import StageKeys
from .loop import Trainer, epoch_cost
from .overlong import find_overlong, is_overlong, naming
from .supply import Supply
from .workshop import Workshop

FEATURES, ALIGNMENT, GRAPH, TUNING, TEST = "features", "alignment", "graph", "tuning", "test"
SAMPLED_UTTERANCES, COSTED_EPOCHS = 200, 100


class StageWork:
    def __init__(
        self, stage: Stage, keys: StageKeys, shop: Workshop, earlier: Mapping[str, "StageWork"]
    ) -> None:
        self.stage, self.keys, self.shop, self.splits = stage, keys, shop, shop.prepared.splits
        assemblies = {name: work.parts for name, work in earlier.items()}
        supplies = {name: work.supply for name, work in earlier.items()}
        self.parts: Assembly = Assembly(stage, shop.spec, shop.prepared, assemblies)
        self.decoding = DevDecoding(self.parts, keys, shop)
        self.supply: Supply = Supply(self.parts, keys, self.decoding, supplies)
        self.feeder = earlier.get(stage.features_from or "")
        self.path = shop.run.model_path(stage.name, keys.model)

    def step(self, name: str) -> Step:
        return Step(self.shop.listener, self.stage.name, name)

    def train(self) -> dict[str, Any]:
        """Or load a model from the same inputs, and say again what it was trained without.

        Returns the `seconds` that training took, and any `accuracy` on dev by its name.
        """
        with nullcontext() if self.parts.parallelizer.processes else self.shop.alone():
            facts = self._fit_or_load()
            _ = self.supply.dev  # Workers must not differ in what they have yet to ask for.
        return facts

    def _fit_or_load(self) -> dict[str, Any]:
        team = self.parts.parallelizer.team = self.shop.team
        if team.agreed(team.leads and self.path.exists())[0]:
            arrays, facts = load_arrays(self.path)
            restore_state(arrays, facts["versions"], self.path, **self.parts.learners)
            self._announce([], 1)
            self.shop.report_unreadable(
                [restore_problem(*problem) for problem in facts["unreadable"]]
            )
            self.shop.report([restore_problem(*problem) for problem in facts["notes"]])
        else:
            facts = self._fit()
            arrays, versions = stored_state(**self.parts.learners)
            if team.leads:
                save_arrays(self.path, arrays, facts | {"versions": versions})
        language = self.parts.passes.language.with_variants(facts["variants"])
        self.parts.passes = replace(self.parts.passes, language=language)
        return dict(facts)

    def tune(self) -> dict[str, Any]:
        """The leader does it, and only its record is whole."""
        dev, decoding = self.supply.dev, self.decoding
        record = {"weights": dict.fromkeys(WEIGHTS, 0.0), "dev": {}}
        with self.shop.alone() as leads:
            if leads:
                record = decoding.tune(dev, self.step(GRAPH), self.step(TUNING))
        decoding.settings = SearchSettings(*self.shop.team.agreed(*record["weights"].values()))
        own = {"json": pack_strings([decoding.calibration.model_dump_json()])}
        (leaders,), *_ = self.shop.team.gather([own])
        decoding.calibration = Calibration.model_validate_json(*unpack_strings(leaders["json"]))
        return record

    def pipeline(self) -> Pipeline:
        return Pipeline(
            self.parts.frontend,
            self.parts.passes,
            self.decoding.settings,
            self.decoding.graph,
            feeder=self.feeder.pipeline() if self.feeder else None,
            policy=Policy(calibration=self.decoding.calibration),
        )

    def _fit(self) -> dict[str, Any]:
        parts, team, started = self.parts, self.shop.team, time.monotonic()
        parts.configure(usual_rate([utterance.audio for utterance in self.splits.train]))
        # Dev too, so that a fault in it shows before the training and not after.
        features, dev_features = self.supply.train(self.step(FEATURES)), self.supply.dev
        rows = features.features
        sample = rows[:: max(len(rows) // SAMPLED_UTTERANCES, 1)]
        phases, notes = parts.plan(features.utterances, rows.lengths, sample)
        distort = parts.distort if parts.augmentations else None
        data = TrainingSet(features, parts.passes, team, distort)
        overlong, skipped = find_overlong(data.utterances, data.words, data.lengths, parts)
        data.usable = np.flatnonzero(~overlong)
        dev = None
        if any(phase.keep_best for phase in phases):
            dev = TrainingSet(dev_features, parts.passes, team)
            dev.usable = np.flatnonzero(~is_overlong(dev.words, dev.lengths, parts.passes))
        self.shop.report(notes + skipped)
        self._announce(phases, int(rows.lengths.sum()))
        checkpoint = self.path.with_suffix(".checkpoint")
        if self.supply.has_alignments:
            self._take_alignments(data, dev, resumed=bool(team.agreed(checkpoint.exists())[0]))
        trainer = Trainer(
            parts.loss, parts.optimizer, parts.parallelizer, data, dev, parts.spec.seed, checkpoint
        )
        steps = [self.step(phase.name) for phase in phases]
        trainer.run(phases, steps, partial(self.decoding.watch, dev_features))
        accuracy = {parts.loss.accuracy: round(100 * trainer.judge()[0], 2)} if dev else {}
        parts.model.finish()
        unaligned = [data.utterances[n] for n in data.usable if data.alignments[n] is None]
        failed = naming("Left out, as alignment failed even with a wide beam", unaligned)
        self.shop.report(failed)
        return {
            "unreadable": [*map(stored_problem, features.unreadable)],
            "notes": [*map(stored_problem, notes + skipped + failed)],
            "accuracy": accuracy,
            "processes": team.size,
            "variants": _heard_variants(data) if self._chooses_variants else {},
            "seconds": trainer.earlier_seconds + time.monotonic() - started,
        }

    @property
    def _chooses_variants(self) -> bool:
        """A network that is given no alignments takes each word's shortest pronunciation."""
        aligned = self.supply.has_alignments or not self.stage.model.is_network
        return aligned and self.parts.model.head.units.topology != "ctc"

    def _take_alignments(self, data: TrainingSet, dev: TrainingSet | None, resumed: bool) -> None:
        self.step(ALIGNMENT).progress(0)
        if not resumed:
            data.take_alignments(self.supply.first_alignments("train"))
            if dev:
                dev.take_alignments(self.supply.first_alignments("dev"))
        self.step(ALIGNMENT).progress(1)

    def _announce(self, phases: Sequence[Phase], frames: int) -> None:
        costs = {
            p.name: sum(epoch_cost(e, frames) for e in p.epochs[:COSTED_EPOCHS]) for p in phases
        }
        training = sum(costs.values()) or 100
        large = self.decoding.has_large_lm
        after = {GRAPH: 0.5 if large else 0.02, TUNING: 0.5 if large else 0.15}
        after |= {TEST: 0.3 if large else 0.08} if self.splits.test else {}
        scale = training * (0.05 if phases and self.stage.model.is_network else 1)
        before = {ALIGNMENT: 0.3 * scale} if phases and self.supply.has_alignments else {}
        steps = before | costs | {name: share * scale for name, share in after.items()}
        self.shop.listener(Planned(self.stage.name, steps))


def _heard_variants(data: TrainingSet) -> Variants:
    language = data.passes.language
    if not language.learns_variants:
        return {}
    numbers, alignments = data.aligned(data.usable.tolist())
    heard = zip((data.words[number] for number in numbers), alignments, strict=True)
    return count_variants(language.vocabulary, heard)


def stored_problem(problem: Problem) -> tuple[str, str, int | None]:
    place = problem.place or Place("")
    return problem.message, str(place.file), place.line


def restore_problem(message: str, file: str, line: int | None) -> Problem:
    return Problem(message, Place(Path(file), line))
