"""Training on all the cores of one machine."""

from pydantic import Field

from senone.interfaces import Options, Registration
from senone.plugins import hookimpl


class ThreadsOptions(Options):
    workers: int | None = Field(None, ge=1, le=1024)
    """How many threads. By default, one for each core."""


@hookimpl
def senone_components() -> list[Registration]:
    summary = "Shares the work among threads of one process"
    factory = "senone_threads.parallelizer:Threads"
    return [Registration("parallelizer", "threads", summary, factory, ThreadsOptions)]
