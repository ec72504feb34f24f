"""A team on torch.distributed. Only arrays travel, and never a pickle."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import safetensors.numpy
import torch
import torch.distributed as dist
from torch import Tensor

from senone.interfaces import State, Team

POLL_SECONDS = 0.5


class WorkerLost(BaseException):
    """It is no `Exception`, so that nothing on its way mistakes it for a fault in the data."""


class TorchTeam(Team):
    def __init__(self, local_rank: int, local_size: int) -> None:
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self.local_rank, self.local_size = local_rank, local_size
        self.broken = threading.Event()

    def sum(self, values: Tensor) -> Tensor:
        """In place."""
        self._wait(dist.all_reduce, values)
        return values

    def gather(self, states: Sequence[State]) -> list[Sequence[State]]:
        arrays = {"count": np.array(len(states))} | {
            f"{number}/{name}": np.require(array, requirements="C")
            for number, state in enumerate(states)
            for name, array in state.items()
        }
        own = torch.frombuffer(bytearray(safetensors.numpy.save(arrays)), dtype=torch.uint8)
        sizes = self.sum(len(own) * (torch.arange(self.size) == self.rank)).tolist()
        parts = [own.new_empty(max(sizes)) for _ in sizes]
        self._wait(dist.all_gather, parts, torch.nn.functional.pad(own, (0, max(sizes) - len(own))))
        return [_unpacked(part[:n].numpy().tobytes()) for part, n in zip(parts, sizes, strict=True)]

    def _wait(self, collective: Callable[..., Any], *tensors: Any) -> None:
        """In Python, where Ctrl-C and the news of a lost worker can reach it."""
        done = threading.Event()
        try:
            future = collective(*tensors, async_op=True).get_future()
            future.add_done_callback(lambda _: done.set())
            while not done.wait(POLL_SECONDS):
                if self.broken.is_set():
                    raise WorkerLost
            future.wait()
        except RuntimeError as error:
            raise WorkerLost from error


def _unpacked(content: bytes) -> list[State]:
    arrays = safetensors.numpy.load(content)
    states: list[State] = [{} for _ in range(arrays.pop("count"))]
    for path, array in arrays.items():
        number, _, name = path.partition("/")
        states[int(number)][name] = array
    return states
