"""Adding batches up on the threads of one process."""

from senone.interfaces import Tally, Work
from senone.kernels import in_threads


def add_in_threads(work: Work, batches: range, threads: int) -> Tally:
    """In fixed shares, added in order, so that a run repeats exactly."""
    count = min(threads, len(batches))
    if count <= 1:  # A network shares one batch among the threads by itself.
        return work(batches)
    total, *others = in_threads(work, [batches[first::count] for first in range(count)], count)
    for other in others:
        total.add(other)
    return total
