"""The GPU and its memory, which is all PyTorch's, so that a network and a search can share it."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor

from senone.errors import SenoneError
from senone.interfaces import Array

from .records import Job

BLOCKS_PER_PROCESSOR = 2
"""So many fit, at about 90 registers for a thread."""
ON_THE_CPU = "To use the CPU, give --device cpu, or choose the decoder viterbi."


class Gpu:
    """PyTorch's current one. The kernel joins its current stream, so their work is in order."""

    threads = 256
    """In a block. So many fit, however many registers each takes."""

    def __init__(self) -> None:
        self.name = f"cuda:{torch.cuda.current_device()}"
        processors = torch.cuda.get_device_properties(self.name).multi_processor_count
        self.blocks = BLOCKS_PER_PROCESSOR * processors

    def free_bytes(self) -> int:
        spare = torch.cuda.memory_reserved(self.name) - torch.cuda.memory_allocated(self.name)
        return int(torch.cuda.mem_get_info(self.name)[0] + spare)

    def array(self, tensor: Tensor, dtype: np.dtype[Any] | None = None) -> Any:
        """As the kernel takes it. With `dtype`, the tensor has the bytes of such records."""
        from numba import cuda

        with cuda.gpus[tensor.device.index]:
            array = cuda.as_cuda_array(tensor, sync=False)
            return array if dtype is None else array.view(dtype)

    def run(self, job: Job, blocks: int) -> None:
        import warnings

        from numba import cuda

        from .kernel import launch

        with cuda.gpus[torch.device(self.name).index], warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Grid size")  # A few utterances cannot fill it.
            handle = torch.cuda.current_stream(self.name).cuda_stream
            launch[blocks, self.threads, cuda.external_stream(handle) if handle else 0](job)

    def full(self, shape: Sequence[int], value: float, dtype: torch.dtype) -> Tensor:
        return torch.full(shape, value, dtype=dtype, device=self.name)

    def records(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Tensor:
        """Their bytes, which are not set."""
        size = *shape[:-1], shape[-1] * dtype.itemsize
        return torch.empty(size, dtype=torch.uint8, device=self.name)

    def upload(self, array: Array) -> Any:
        """Records go as their bytes. A graph may be mapped from a file, and so not be writable."""
        dtype = array.dtype if array.dtype.names else None
        tensor = torch.tensor(array if dtype is None else array.view(np.uint8), device=self.name)
        return self.array(tensor, dtype)


@cache
def open_gpu() -> Gpu:
    if not torch.cuda.is_available():
        raise SenoneError(f"cuda-viterbi needs an NVIDIA GPU, and PyTorch finds none. {ON_THE_CPU}")
    if not find_spec("numba_cuda"):
        remedy = 'Install it with: pip install "numba-cuda[cu13]" "numpy<2.5".'
        raise SenoneError(f"cuda-viterbi needs numba-cuda. {remedy} {ON_THE_CPU}")
    return Gpu()
