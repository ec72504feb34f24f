"""Compiled inner loops, and the threads that run them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")

wide: Any = np.int64
"""For a kernel whose containers need one type of integer: there `int` leaves an int32 as it is."""

# Everything that lets a loop vectorise, while infinities and NaN keep their meaning.
VECTOR_MATH = {"reassoc", "contract", "nsz", "arcp"}


def _compile(function: F, **options: Any) -> F:
    import numba

    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True} | options
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # There is no writable folder for the cache.
        return cast(F, numba.njit(**options)(function))


def kernel(function: F) -> F:
    """Compile serial code that releases the GIL.

    Call only kernels of the same file from it, or of `graph.backoff`:
    Numba's cache misses edits in others.
    """
    return _compile(function)


def vector_kernel(function: F) -> F:
    """A kernel whose floating-point sums may be reordered."""
    return _compile(function, fastmath=VECTOR_MATH)


def brief_kernel(function: F) -> F:
    """A kernel that keeps the GIL, because winning it back would take longer than its work."""
    return _compile(function, nogil=False)


def bare_kernel(function: F) -> F:
    """A kernel that allocates nothing, and so is spared Numba's counting of references, which
    otherwise costs an atomic operation for each array passed to a step. It is inlined too."""
    return _compile(function, _nrt=False, forceinline=True)


def step(function: F) -> F:
    """A part of a kernel, inlined where it is called."""
    return _compile(function, inline="always")


_sharers = [1]


def core_count() -> int:
    """Those that this process is to keep busy."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max((cores or 1) // _sharers[-1], 1)


@contextmanager
def sharing_cores(processes: int) -> Iterator[None]:
    _sharers.append(processes)
    try:
        yield
    finally:
        _sharers.pop()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def single_threaded_blas() -> Any:
    """A context in which matrix products stay on the calling thread, and so round alike."""
    return _blas().limit(limits=1)


def handful(lengths: Sequence[int], frames: int) -> int:
    """How many utterances to hand out `together`: about so many frames, but in many shares."""
    return max(min(frames * len(lengths) // (sum(lengths) + 1), len(lengths) // 16), 1)


def in_threads(
    function: Callable[[T], R],
    items: Iterable[T],
    threads: int | None = None,
    together: int = 1,
    ahead: int = 8,
) -> Iterator[R]:
    """`map` on all cores, in order, each running only so many items `ahead` of the reader.

    Items that each take very little time are best handed out several `together`.
    """
    threads, remaining = threads or core_count(), iter(items)
    pending: deque[Future[list[R]]] = deque()
    with single_threaded_blas(), ThreadPoolExecutor(threads) as pool:
        try:
            while group := [*islice(remaining, together)]:
                pending.append(pool.submit(list, map(function, group)))
                if len(pending) > ahead * threads:
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
