"""Noticing that a worker has gone, whatever this one is busy with."""

import ctypes
import threading
from contextlib import suppress
from datetime import timedelta

import torch
import torch.distributed as dist

from .team import TorchTeam, WorkerLost

BEAT_SECONDS, GRACE_SECONDS = 1, 2


class Pulse:
    """A thread in each worker tells the others each second whether it is done, or has failed."""

    def __init__(self, team: TorchTeam, longest_silence: timedelta) -> None:
        self.team, self.worker = team, threading.get_ident()
        self.group = dist.new_group(timeout=longest_silence, backend="gloo")
        self.ending, self.has_failed, self.is_warned = threading.Event(), False, False
        self.thread = threading.Thread(target=self._beat, daemon=True)
        self.thread.start()

    def expect_end(self) -> None:
        """The worker knows of the trouble, and needs no interrupting."""
        self.is_warned = True

    def end(self, has_failed: bool) -> None:
        self.has_failed = has_failed
        self.ending.set()
        self.thread.join(GRACE_SECONDS if has_failed else None)

    def _beat(self) -> None:
        with suppress(RuntimeError):
            while True:
                news = torch.tensor([self.ending.is_set(), self.has_failed], dtype=torch.int32)
                dist.all_reduce(news, group=self.group)
                if news[1]:
                    break
                if news[0] == self.team.size:
                    return
                self.ending.wait(BEAT_SECONDS)
        self.team.broken.set()
        if not (self.ending.wait(GRACE_SECONDS) or self.is_warned):  # It is busy computing.
            if "nccl" in dist.get_backend_config():  # Or waiting on its GPU, out of Python's reach.
                with suppress(RuntimeError):
                    dist.distributed_c10d._abort_process_group()
            worker, error = ctypes.c_ulong(self.worker), ctypes.py_object(WorkerLost)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(worker, error)
