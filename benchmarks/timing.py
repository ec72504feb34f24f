"""Timing a command, or a call."""

import gc
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SENONE = Path(sys.executable).with_name("senone")


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    output: str
    cpu_seconds: float


def least_seconds(
    work: Callable[[], object], clock: Callable[[], float] = time.perf_counter
) -> float:
    """Of three calls."""
    return min(timeit.repeat(work, "gc.enable()", clock, repeat=3, number=1, globals={"gc": gc}))


def timed(*command: object, stdin: Path = Path(os.devnull), **environment: str) -> Timing:
    """The peak memory is that of the largest process, as `time -v` reports it."""
    with (
        stdin.open("rb") as given,
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as log,
    ):
        started = time.perf_counter()
        child = subprocess.Popen(
            [*map(str, command)],
            stdin=given,
            stdout=output,
            stderr=log,
            env=os.environ | environment,
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        log.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{output.read()}{log.read()}")
        return Timing(
            seconds, usage.ru_maxrss / 1024, output.read(), usage.ru_utime + usage.ru_stime
        )
