"""The one training loop: a loss adds up, a parallelizer combines, an optimizer applies."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from senone.errors import SenoneError
from senone.events import Step
from senone.interfaces import (
    AnyComponent,
    Epoch,
    Loss,
    Optimizer,
    Parallelizer,
    Phase,
    Progress,
    State,
    Tally,
)
from senone.run import restore_state, stored_state
from senone.storage import load_arrays, nested, part_of, save_arrays

from .batching import BATCH_FRAMES, Numbers, Portion, chunked, in_order, shuffled
from .dataset import TrainingSet
from .selection import Merit, Selection

CHECKPOINT_SECONDS = 30
DEV_FRAMES = 60_000
LOWER_RATE = "Starting again with a lower optimizer.lr may help."
AVERAGING_SLACK = 0.01
"""The mean of the best models is kept unless its accuracy is this far below the best one's."""


def epoch_cost(epoch: Epoch, frames: int) -> float:
    """A guess at an epoch's time, in plain passes over all the frames."""
    return (1 + 4 * epoch.realign + 3 * epoch.adapt) * min((epoch.max_frames or frames) / frames, 1)


@dataclass
class Position:
    """Where training stands. All chance follows from this and the seed."""

    phase: int = 0
    epoch: int = 0
    batch: int = 0
    steps: int = 0
    """In this phase."""
    seconds: float = 0.0
    """In this phase."""
    objective: float = 0.0
    """In this epoch so far, over `count` frames."""
    count: float = 0.0


@dataclass
class Trainer:
    loss: Loss[Any]
    optimizer: Optimizer[Any]
    parallelizer: Parallelizer[Any]
    data: TrainingSet
    dev: TrainingSet | None
    """For phases with `keep_best`."""
    seed: int
    checkpoint: Path
    at: Position = field(default_factory=Position)
    selection: Selection = field(default_factory=Selection)
    earlier_seconds: float = 0.0
    """Spent in the loop by commands that were interrupted."""

    def __post_init__(self) -> None:
        self.model, self.team = self.data.passes.model, self.parallelizer.team
        self.started = self.saved = self.ticked = time.monotonic()

    def run(
        self, phases: Sequence[Phase], steps: Sequence[Step], watch: Callable[[Step], None]
    ) -> None:
        """Train from the checkpoint, if any. `watch` follows each phase but the last."""
        self._resume()
        for number, (phase, step) in enumerate(zip(phases, steps, strict=True)):
            if number == self.at.phase:
                self._phase(phase, step)
                if phase.recognizes and phase is not phases[-1] and self.team.leads:
                    watch(step)
                self.at, self.selection = Position(number + 1), Selection()
                self._begin()
                self._save()
            step.progress(1)

    def judge(self) -> Merit:
        """The model as it stands, on dev."""
        assert self.dev is not None
        numbers, _ = self.dev.aligned(self.dev.sample(DEV_FRAMES))
        if not numbers:
            raise SenoneError("No transcript of dev could be aligned. Do they belong to its audio?")
        total, dev = Tally({}), self.dev

        def judge(portions: Sequence[Portion]) -> Iterator[State]:
            tallies = (self.loss.judge(self.model, dev.batch(portion)) for portion in portions)
            return ({"figures": np.array(one.figures)} for one in tallies)

        batches = shuffled(numbers, dev.lengths, DEV_FRAMES // 15, np.random.default_rng(0))
        for state in self.team.shared(judge, batches):
            total.add(Tally({}, *state["figures"].tolist()))
        if not math.isfinite(total.objective):
            raise SenoneError(
                f"The {self.loss.objective} of dev became {total.objective}. {LOWER_RATE}"
            )
        return total.correct / max(total.judged, 1), total.objective / total.count

    def _phase(self, phase: Phase, step: Step) -> None:
        at, frames, self.ticked = self.at, int(self.data.lengths.sum()), time.monotonic()
        costs = np.cumsum([0, *(epoch_cost(epoch, frames) for epoch in phase.epochs)])
        while at.batch or not self._is_over(phase):
            part = (costs[at.epoch : at.epoch + 2] / costs[-1]).tolist()
            self._epoch(phase, step, part)
            self.parallelizer.settle()
            if at.count:
                step.measure(
                    phase.objective or self.loss.objective, at.objective / at.count, at.epoch + 1
                )
            if phase.keep_best:
                merit = self.judge()
                self.selection.offer(merit, self.model.state(), phase.keep_best)
                step.measure(f"dev {self.loss.objective}", merit[1], at.epoch + 1)
                step.measure(f"dev {self.loss.accuracy}", 100 * merit[0], at.epoch + 1)
            at.epoch, at.batch, at.objective, at.count = at.epoch + 1, 0, 0.0, 0.0
            self._save_if_due()
        if self.selection.kept:
            self._conclude(phase)
            self._keep_the_best()

    def _is_over(self, phase: Phase) -> bool:
        impatient = self.selection.stale >= (phase.patience or math.inf)
        return self.at.epoch == len(phase.epochs) or self._spent(phase) >= 1 or impatient

    def _spent(self, phase: Phase, steps: int = 0, seconds: float = 0.0) -> float:
        """The larger share of the phase's steps and of its time, after so many more."""
        steps, seconds = self.at.steps + steps, self.at.seconds + seconds
        return max(steps / (phase.steps or math.inf), seconds / (phase.seconds or math.inf))

    def _conclude(self, phase: Phase) -> None:
        epoch = replace(phase.epochs[-1], realign=False, adapt=False)
        batches = self._batches(epoch)
        work = partial(self._add_up, epoch, batches, 1.0)
        if self.parallelizer.conclude(work, range(len(batches))):
            self.selection.offer(self.judge(), self.model.state(), phase.keep_best)

    def _keep_the_best(self) -> None:
        """Models from far apart in training may average badly."""
        mean, best = self.selection.candidates()
        self._become(mean)
        if self.judge()[0] < self.selection.kept[0][0][0] - AVERAGING_SLACK:
            self._become(best)

    def _epoch(self, phase: Phase, step: Step, part: list[float]) -> None:
        """`part` is where it starts and ends, as shares of the phase's epochs."""
        at, epoch = self.at, phase.epochs[self.at.epoch]
        step.progress(max(part[0], self._spent(phase)))
        batches = self._batches(epoch)
        replicas, updates = len(batches), 1
        if self.optimizer.cadence == "batch":
            replicas = self.parallelizer.replicas
            updates = self.parallelizer.updates(epoch.batch_frames or BATCH_FRAMES)

        def fraction(batch: int) -> float:
            """Workers that train apart may each go by their own clock."""
            steps = (batch - at.batch) // replicas
            spent = self._spent(phase, steps, time.monotonic() - self.ticked if steps else 0)
            return max(part[0] + (part[1] - part[0]) * batch / len(batches), spent)

        def update(tally: Tally, own: range) -> None:
            self._update(epoch, tally, fraction(own.start), batches[own.start : own.stop])

        while at.batch < len(batches):
            count = min(updates, phase.steps - at.steps) if phase.steps else updates
            group, done = range(len(batches))[at.batch :][: count * replicas], fraction(at.batch)
            work = partial(self._add_up, epoch, batches, done)
            tally = self.parallelizer.advance(work, update, group)
            at.objective, at.count = at.objective + tally.objective, at.count + tally.count
            at.batch, at.steps = group.stop, at.steps + math.ceil(len(group) / replicas)
            spent, self.ticked = (now := time.monotonic()) - self.ticked, now
            at.seconds += self.team.agreed(spent)[0] if phase.seconds else spent
            if at.batch == len(batches) or self._spent(phase) >= 1:
                return
            step.progress(done)
            self._save_if_due()

    def _update(self, epoch: Epoch, tally: Tally, done: float, batches: list[Portion]) -> None:
        progress = Progress(done, self.selection.setbacks, self.parallelizer.dilution)
        try:
            self.optimizer.update(self.model, epoch, tally, progress)
        except FloatingPointError as error:
            raise self._diverged(str(error), [n for one in batches for n in one.numbers]) from None

    def _batches(self, epoch: Epoch) -> list[Portion]:
        data, at = self.data, self.at
        chosen = data.sample(epoch.max_frames)
        if not at.batch:  # Else the checkpoint holds what this did.
            self._prepare(epoch, chosen)
        numbers, alignments = data.aligned(chosen)
        if not numbers:
            raise SenoneError("No transcript could be aligned. Do they belong to this audio?")
        self.model.begin(epoch, alignments)
        self.loss.begin(self.model, epoch, alignments)
        if epoch.batch_frames is None:
            return in_order(numbers, data.lengths)
        chance = np.random.default_rng([self.seed, at.phase, at.epoch])
        if size := epoch.chunk_frames:
            return chunked(numbers, data.lengths, epoch.batch_frames, size, self.model.head, chance)
        return shuffled(numbers, data.lengths, epoch.batch_frames, chance)

    def _prepare(self, epoch: Epoch, chosen: Numbers) -> None:
        workers = self.parallelizer.workers
        parts = [
            (self.data, chosen),
            *([(self.dev, self.dev.sample(DEV_FRAMES))] if self.dev else []),
        ]
        for data, numbers in parts:
            if epoch.realign:
                data.realign(numbers, workers, epoch.keep_pauses)
            elif not any(data.alignments):
                data.start_flat(numbers)
        if epoch.realign and self.selection.kept:
            self._judge_again()
        if epoch.adapt:
            self.data.adapt(workers)

    def _judge_again(self) -> None:
        """Accuracies are comparable only under the same alignments."""
        current, kept = self.model.state(), self.selection.kept
        for rank, (_, state) in enumerate(kept):
            self._become(state)
            kept[rank] = self.judge(), state
        kept.sort(key=lambda pair: pair[0], reverse=True)
        self._become(current)

    def _become(self, state: State) -> None:
        self.model.restore(state, self.model.state_version)

    def _add_up(self, epoch: Epoch, batches: list[Portion], done: float, share: range) -> Tally:
        tally = self.loss.start(self.model, epoch)
        for index in share:
            seed = np.random.SeedSequence([self.seed, self.at.phase, self.at.epoch, index, 1])
            batch = self.data.batch(batches[index], int(seed.generate_state(1)[0]))
            self.loss.add(self.model, epoch, replace(batch, progress=done), tally)
            if not math.isfinite(tally.objective):
                raise self._diverged(
                    f"The {self.loss.objective} became {tally.objective}", batches[index].numbers
                )
        return tally

    def _diverged(self, what: str, numbers: Numbers) -> SenoneError:
        utterances = [self.data.utterances[number] for number in numbers]
        sentences = [f"{what} in the batch of {', '.join(u.id for u in utterances)}."]
        sentences += ["The last checkpoint is kept."] * self.checkpoint.exists()
        sentences += [LOWER_RATE] * (self.optimizer.cadence == "batch")
        return SenoneError(" ".join(sentences), utterances[0].place)

    def _save_if_due(self) -> None:
        if time.monotonic() - self.saved > CHECKPOINT_SECONDS:
            self._save()

    def _save(self) -> None:
        if not self.team.leads:
            return
        arrays, versions = stored_state(model=self.model, loss=self.loss, **self._steppers)
        dev = self.dev.state() if self.dev else {}
        arrays |= nested(data=self.data.state(), dev=dev, selection=self.selection.state())
        seconds = self.earlier_seconds + time.monotonic() - self.started
        facts = {"versions": versions, "position": asdict(self.at), "seconds": seconds}
        save_arrays(self.checkpoint, arrays, facts)
        self.saved = time.monotonic()

    @property
    def _steppers(self) -> dict[str, AnyComponent]:
        return {"optimizer": self.optimizer, "parallelizer": self.parallelizer}

    def _begin(self) -> None:
        self.optimizer.begin(self.model)
        self.parallelizer.begin(self.model)

    def _resume(self) -> None:
        if not self.team.agreed(self.checkpoint.exists())[0]:
            self._begin()
            return
        arrays, facts = load_arrays(self.checkpoint)
        restore_state(arrays, facts["versions"], self.checkpoint, model=self.model, loss=self.loss)
        self._begin()
        restore_state(arrays, facts["versions"], self.checkpoint, **self._steppers)
        self.data.restore(part_of(arrays, "data"))
        if self.dev:
            self.dev.restore(part_of(arrays, "dev"))
        self.at, self.earlier_seconds = Position(**facts["position"]), facts["seconds"]
        self.selection = Selection.from_state(part_of(arrays, "selection"))
