"""The one training loop: a loss adds up, a parallelizer combines, an optimizer applies."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from senone.errors import SenoneError
from senone.events import Step
from senone.interfaces import Epoch, Loss, Optimizer, Parallelizer, Phase, Tally
from senone.recognition.passes import Passes
from senone.run import restore_state, stored_state
from senone.storage import load_arrays, nested, part_of, save_arrays

from .dataset import Numbers, TrainingSet

CHECKPOINT_SECONDS = 60


def epoch_cost(epoch: Epoch, frames: int) -> float:
    """A guess at an epoch's time, in plain passes over all the frames."""
    return (1 + 4 * epoch.realign + 3 * epoch.adapt) * min((epoch.max_frames or frames) / frames, 1)


@dataclass
class Trainer:
    passes: Passes
    loss: Loss[Any]
    optimizer: Optimizer[Any]
    parallelizer: Parallelizer[Any]
    data: TrainingSet
    checkpoint: Path

    def run(
        self, phases: Sequence[Phase], steps: Sequence[Step], validate: Callable[[Step], None]
    ) -> None:
        """Train from the checkpoint, if any. `validate` follows each phase but the last."""
        resume, saved = self._resume(), time.monotonic()
        frames = int(self.data.lengths.sum())
        for number, (phase, step) in enumerate(zip(phases, steps, strict=True)):
            costs = [epoch_cost(epoch, frames) for epoch in phase.epochs]
            for index, epoch in enumerate(phase.epochs):
                step.progress(sum(costs[:index]) / sum(costs))
                if (number, index) < resume:
                    continue
                if (objective := self._epoch(epoch)) is not None:
                    step.measure(self.loss.objective, objective, index + 1)
                last = index + 1 == len(phase.epochs)
                if last and phase is not phases[-1]:
                    validate(step)
                if last or time.monotonic() - saved > CHECKPOINT_SECONDS:
                    self._save((number, index + 1))
                    saved = time.monotonic()
            step.progress(1)

    def _epoch(self, epoch: Epoch) -> float | None:
        """Returns the objective per frame, if the loss measured one."""
        data, model, workers = self.data, self.passes.model, self.parallelizer.workers
        chosen = data.sample(epoch.max_frames)
        if epoch.realign:
            data.realign(chosen, self.passes, workers, epoch.keep_pauses)
        elif not any(data.alignments):
            data.start_flat(chosen, self.passes.head.units.states)
        if epoch.adapt:
            data.adapt(self.passes, workers)
        numbers, alignments = data.aligned(chosen)
        if not numbers:
            raise SenoneError("No transcript could be aligned. Do they belong to this audio?")
        model.begin(epoch, alignments)
        batches, total = data.batches(numbers), Tally({})
        size = len(batches) if self.optimizer.cadence == "epoch" else workers
        for start in range(0, len(batches), size):
            group = range(len(batches))[start : start + size]
            tally = self.parallelizer.combine(partial(self._add_up, epoch, batches), group)
            self.optimizer.update(model, epoch, tally)
            total.add(Tally({}, tally.objective, tally.count))
        return total.objective / total.count if total.count else None

    def _add_up(self, epoch: Epoch, batches: list[Numbers], share: range) -> Tally:
        tally = self.loss.start(self.passes.model, epoch)
        for index in share:
            self.loss.add(self.passes.model, epoch, self.data.batch(batches[index]), tally)
            if not math.isfinite(tally.objective):
                utterances = [self.data.utterances[number] for number in batches[index]]
                raise SenoneError(
                    f"The {self.loss.objective} became {tally.objective} in the batch of"
                    f" {', '.join(u.id for u in utterances)}. The last checkpoint is kept.",
                    utterances[0].place,
                )
        return tally

    def _components(self) -> dict[str, Any]:
        return {"model": self.passes.model, "loss": self.loss, "optimizer": self.optimizer}

    def _save(self, position: tuple[int, int]) -> None:
        arrays, versions = stored_state(**self._components())
        facts = {"versions": versions, "position": position}
        save_arrays(self.checkpoint, arrays | nested(data=self.data.state()), facts)

    def _resume(self) -> tuple[int, int]:
        """The phase and epoch to go on from."""
        if not self.checkpoint.exists():
            return 0, 0
        arrays, facts = load_arrays(self.checkpoint)
        restore_state(arrays, facts["versions"], self.checkpoint, **self._components())
        self.data.restore(part_of(arrays, "data"))
        return facts["position"][0], facts["position"][1]
