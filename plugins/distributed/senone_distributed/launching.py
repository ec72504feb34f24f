"""Starting workers on this machine, or joining those of torchrun; and ending them."""

import atexit
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import FileStore, PrefixStore, rendezvous  # type: ignore[attr-defined]

from senone.errors import SenoneError
from senone.interfaces import Job, Team

from .pulse import Pulse
from .team import TorchTeam, WorkerLost

MEETING = "SENONE_MEETING"
"""For a worker that we start: a folder of the leader's, with the store in it."""
LONGEST_WAIT = timedelta(days=30)
"""For a leader that trains a stage alone. A worker that has gone is found by `Pulse`."""
LONGEST_MEETING, LONGEST_SILENCE = timedelta(minutes=20), timedelta(seconds=40)
FAULT = "fault"
RESUME = "The last checkpoint is kept: run the command again, with any number of workers."
_meetings = count()


def launched_size() -> int | None:
    """Of the team that this process was started into, if any."""
    size = int(os.environ.get("WORLD_SIZE", 1))
    is_launched = {MEETING, "TORCHELASTIC_RUN_ID"} & os.environ.keys()
    return size if is_launched or (size > 1 and "MASTER_ADDR" in os.environ) else None


@contextmanager
def team_of(size: int, job: Job) -> Iterator[Team]:
    if size == 1:
        yield Team()
    elif not launched_size():
        with (
            _local_workers(size, job) as (folder, workers),
            _joined_locally(folder, 0, size, workers) as team,
        ):
            yield team
    elif folder_name := os.environ.get(MEETING):
        with _joined_locally(Path(folder_name), int(os.environ["RANK"]), size, []) as team:
            yield team
    else:
        whole, rank, _ = next(rendezvous("env://"))
        attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", 0)
        store = PrefixStore(f"senone/{attempt}/{next(_meetings)}", whole)
        local_rank = int(os.environ.get("LOCAL_RANK", 0))
        local_size = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        with _joined(store, rank, size, local_rank, local_size, []) as team:
            yield team


@contextmanager
def _local_workers(size: int, job: Job) -> Iterator[tuple[Path, list["subprocess.Popen[bytes]"]]]:
    """They have a session of their own, so that Ctrl-C reaches the leader alone."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="senone-")))
        workers: list[subprocess.Popen[bytes]] = []
        command = sys.executable, "-P", "-m", "senone_distributed.worker", json.dumps(asdict(job))
        for rank in range(1, size):
            given = os.environ | {MEETING: str(folder), "RANK": str(rank), "WORLD_SIZE": str(size)}
            log = stack.enter_context((folder / f"{rank}.log").open("wb"))
            streams: Any = {"stdin": subprocess.PIPE, "stdout": log, "stderr": log}
            worker = subprocess.Popen(command, env=given, start_new_session=True, **streams)
            workers.append(stack.enter_context(worker))
            stack.callback(worker.kill)
        while len([*folder.glob("*.ready")]) < len(workers):
            for rank, worker in enumerate(workers, 1):
                if worker.poll() is not None:
                    said = (folder / f"{rank}.log").read_text(errors="replace").strip()[-1000:]
                    raise SenoneError(f"Worker {rank} could not start. {said}")
            time.sleep(0.05)
        yield folder, workers


@contextmanager
def _joined_locally(folder: Path, rank: int, size: int, workers: list[Any]) -> Iterator[Team]:
    """Through a file, and on loopback: torch's usual store listens on every interface."""
    if rank:
        (folder / f"{rank}.ready").touch()
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    before = {name: os.environ.get(name) for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")}
    os.environ.update(dict.fromkeys(before, loopback))
    try:
        store = FileStore(str(folder / "store"), -1)
        with _joined(store, rank, size, rank, size, workers) as team:
            yield team
    finally:
        for name, value in before.items():
            os.environ.pop(name) if value is None else os.environ.update({name: value})


@contextmanager
def _joined(
    store: Any, rank: int, size: int, local_rank: int, local_size: int, workers: list[Any]
) -> Iterator[Team]:
    backend = _meet(store, rank, size, local_size)
    if torch.cuda.is_available():  # Before a decoder takes the current one.
        torch.cuda.set_device(local_rank % torch.cuda.device_count())
    excepthook = sys.excepthook
    dist.init_process_group(backend, store=store, rank=rank, world_size=size, timeout=LONGEST_WAIT)
    sys.excepthook = excepthook  # torch wraps it anew each time.
    # On one machine a worker that dies closes its sockets, so silence is only a pause.
    silence = LONGEST_WAIT if local_size == size else LONGEST_SILENCE
    pulse = Pulse(team := TorchTeam(local_rank, local_size), silence)
    try:
        yield team
    except BaseException as error:
        pulse.expect_end()
        fault = _fault(error, store, rank, workers)
        pulse.end(has_failed=True)
        _abandon(workers)
        if isinstance(error, WorkerLost):
            raise SenoneError(f"{fault} {RESUME}") from None
        raise
    pulse.end(has_failed=False)
    dist.destroy_process_group()


def _meet(store: Any, rank: int, size: int, local_size: int) -> str:
    """Returns the backend. NCCL needs a GPU for each worker, and gloo takes tensors of any kind."""
    has_gpus = dist.is_nccl_available() and torch.cuda.device_count() >= local_size
    store.set(f"gpus/{rank}", "yes" if has_gpus else "no")
    try:
        store.wait(keys := [f"gpus/{other}" for other in range(size)], LONGEST_MEETING)
    except RuntimeError:
        raise SenoneError("Some workers never came. See what their machines printed.") from None
    return "cpu:gloo,cuda:nccl" if all(store.get(key) == b"yes" for key in keys) else "gloo"


def _fault(error: BaseException, store: Any, rank: int, workers: list[Any]) -> str:
    """Tell the others of this worker's own fault, or learn of theirs."""
    with suppress(RuntimeError):  # The store may have gone with its machine.
        store.set_timeout(timedelta(seconds=5))
        if not isinstance(error, WorkerLost):
            cause = str(error) if isinstance(error, SenoneError) else f"{error!r}."
            store.compare_set(FAULT, "", f"Worker {rank} stopped: {cause}")
        if store.check([FAULT]):
            return str(store.get(FAULT).decode())
    for number, worker in enumerate(workers, 1):
        with suppress(subprocess.TimeoutExpired):
            if (code := worker.wait(0.1)) < 0:
                return f"Worker {number} was killed by signal {-code}, perhaps for want of memory."
    cause = f" ({str(error.__cause__).splitlines()[0]})" if error.__cause__ else ""
    return f"Another worker has stopped, or cannot be reached{cause}."


def _abandon(workers: list[Any]) -> None:
    """Closing a group waits for its exchanges. With a machine that is silent, they never end."""
    for worker in workers:
        worker.kill()
    if workers and dist.is_initialized():
        dist.destroy_process_group()
    elif not workers:
        atexit.register(os._exit, 1)
        atexit.register(sys.stdout.flush)
