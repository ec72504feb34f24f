"""The contracts of parallelizers, and of models that are trained without gradients."""

from dataclasses import replace
from typing import Any

import numpy as np

from senone.interfaces import AnyModel, Kind, Parallelizer, Progress, Registration, Tally
from senone.plugins import installed
from senone.recognition.foreign import Scores

from . import samples
from .samples import Make, reloaded, require, require_same

PARTS: tuple[Kind, ...] = ("model", "loss", "optimizer")


def check_parallelizer(make: Make, registration: Registration) -> None:
    """Within one process."""

    def work(share: range) -> Tally:
        return Tally(
            {"seen": np.bincount(share, minlength=7).astype(float)}, sum(share), len(share)
        )

    parallelizer: Parallelizer[Any] = make()
    parallelizer.begin(Scores(samples.SOURCE))
    require(parallelizer.workers >= 1, "It has no workers.")
    for batches in (range(7), range(2, 3), range(3, 6)):
        found, whole = parallelizer.combine(work, batches), work(batches)
        require_same(found.sums["seen"], whole.sums["seen"], "Each batch is to be added once.")
        require_same(found.figures, whole.figures, "The objective and the count are to be summed.")


def check_learner(make: Make, registration: Registration) -> None:
    """A model, loss or optimizer, with the others of the installed model that it suits."""
    makers: dict[Kind, Make] = {
        kind: installed().find(kind, name).create for kind, name in _team(registration).items()
    }
    makers[registration.kind] = make
    model, loss, optimizer = (makers[kind]() for kind in PARTS)
    epoch = model.plan(task := replace(samples.task(), source=None))[0].epochs[0]
    loss.prepare(model, task)
    optimizer.begin(model)
    batch, objectives = samples.batch(model.head), []
    for _ in range(2):
        model.begin(epoch, batch.alignments)
        loss.begin(model, epoch, batch.alignments)
        loss.add(model, epoch, batch, tally := loss.start(model, epoch))
        objectives.append(tally.objective / tally.count)
        optimizer.update(model, epoch, tally, Progress(0))
    require(objectives[0] < objectives[1] < np.inf, "An update did not raise the objective.")
    model.finish()
    require_same(scores(model), scores(reloaded(model, makers["model"]())), "Loading changed it.")


def scores(model: AnyModel) -> Any:
    head, frames = model.head, samples.features()[0]
    found = np.concatenate([*head.score(frames)])
    shape = head.frames(len(frames)), head.units.outputs
    require(found.shape == shape, f"Its scores are {found.shape}, and should be {shape}.")
    return found


def _team(registration: Registration) -> dict[Kind, str]:
    catalogue = installed()
    for name in [registration.name] if registration.kind == "model" else catalogue.names("model"):
        team: dict[Kind, str] = {
            **catalogue.find("model", name).registration.defaults,
            "model": name,
        }
        if team.keys() >= set(PARTS):
            parts = (catalogue.find(kind, team[kind]).registration for kind in PARTS)
            if registration.needs <= frozenset().union(*(part.provides for part in parts)):
                return {kind: team[kind] for kind in PARTS}
    raise AssertionError("No installed model has a default loss and optimizer that suit it.")
