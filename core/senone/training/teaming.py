"""Bringing a run's workers together."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from senone.errors import SenoneError
from senone.interfaces import Job, Place, Team
from senone.kernels import sharing_cores
from senone.run import Run
from senone.spec import Spec
from senone.storage import pack_strings, unpack_strings

from .fingerprints import RunKeys


@contextmanager
def teamed(spec: Spec, job: Job) -> Iterator[Team]:
    """One team serves all the stages that ask for processes."""
    chosen = [(stage, stage.components["parallelizer"].create()) for stage in spec.stages]
    asking = [one for _, one in chosen if one.processes]
    for stage, one in chosen:
        if one.processes and one.processes != asking[0].processes:
            message = f"{stage.name}: parallelizer: Give every stage the same number of workers."
            raise SenoneError(message, stage.node.nearest(("parallelizer",)).place)
    if not asking and "TORCHELASTIC_RUN_ID" in os.environ and os.environ.get("WORLD_SIZE") != "1":
        message = "Under torchrun, some stage needs the parallelizer averaging or ddp."
        raise SenoneError(message, spec.place("stages"))
    parallelizer = asking[0] if asking else chosen[0][1]
    with parallelizer.teamed(job) as team, sharing_cores(team.local_size):
        yield team


def require_agreement(team: Team, keys: RunKeys, run: Run) -> None:
    own = {name: pack_strings([key]) for name, key in keys.inputs.items()}
    (leaders,), *others = team.gather([own])
    for rank, (inputs,) in enumerate(others, 1):
        for name, key in leaders.items():
            if name not in inputs or unpack_strings(inputs[name]) != unpack_strings(key):
                raise SenoneError(
                    f"Worker {rank} and the first differ in {name}. Give all the same."
                )
    if not run.lock_path.exists():
        message = f"Worker {team.rank} cannot see this run. Put it where all machines share it."
        raise SenoneError(message, Place(run.folder))
