"""Two ways to run the GPU's kernel without one, on tensors in the host's memory."""

import importlib.util
import threading
import time
from functools import cache
from types import ModuleType
from unittest import mock

import numba
import numpy as np

from senone_cuda_viterbi.gpu import Gpu


class StandIn(Gpu):
    def __init__(self, threads=1, blocks=1, free=1 << 32):
        self.name, self.threads, self.blocks, self.free = "cpu", threads, blocks, free

    def free_bytes(self):
        return self.free

    def array(self, tensor, dtype=None):
        return tensor.numpy() if dtype is None else tensor.numpy().view(dtype)


class Simulator(StandIn):
    """Numba's, with a thread of Python for each of the block's. It shows races, but is slow."""

    def array(self, tensor, dtype=None):
        array = super().array(tensor, dtype)
        return array if dtype is None else array.view(np.recarray)

    def run(self, job, blocks):
        kernel, is_alive = simulated_kernel(), threading.Thread.is_alive

        def after_a_nap(thread):
            """The simulator polls its threads, and would keep the GIL from them. It would also miss
            the error of one that has just ended."""
            time.sleep(1e-5)
            return is_alive(thread) or bool(thread.exception)

        with mock.patch("numba.cuda.simulator.kernel.BlockThread.is_alive", after_a_nap):
            kernel[blocks, self.threads](job)


class OneThread(StandIn):
    """Compiled for the CPU, with every index checked. It is quick enough for real speech."""

    def run(self, job, blocks):
        compiled_kernel()(job)


@cache
def simulated_kernel():
    with mock.patch.dict("os.environ", NUMBA_ENABLE_CUDASIM="1"):
        numba.config.reload_config()
        from numba import cuda

        return kernel_on(cuda)


@cache
def compiled_kernel():
    compiled = numba.njit(nogil=True, boundscheck=True, error_model="numpy")

    def atomic(combine):
        combine = compiled(combine)

        def apply(array, index, value):
            old = array[index]
            array[index] = combine(old, value)
            return old

        return compiled(apply)

    def cas(array, index, expected, value):
        old = array[index]
        array[index] = value if old == expected else old
        return old

    atomics = {
        "add": lambda a, b: a + b,
        "min": lambda a, b: min(a, b),
        "max": lambda a, b: max(a, b),
    }
    cuda = module(
        jit=lambda **_: compiled,
        threadIdx=module(x=0),
        blockIdx=module(x=0),
        blockDim=module(x=1),
        syncthreads=compiled(lambda: None),
        syncthreads_or=compiled(lambda own: own),
        shared=module(array=compiled(lambda size, kind: np.empty(size, kind))),
        atomic=module(cas=compiled(cas), **{name: atomic(own) for name, own in atomics.items()}),
    )
    return kernel_on(cuda)


def module(**members):
    vars(made := ModuleType(f"stand_in_{id(members)}")).update(members)
    return made


def kernel_on(cuda):
    spec = importlib.util.find_spec("senone_cuda_viterbi.kernel")
    with mock.patch.object(numba, "cuda", cuda, create=True):
        spec.loader.exec_module(kernel := importlib.util.module_from_spec(spec))
    return kernel.launch
