from collections.abc import Callable

from senone.interfaces import Parallelizer, Tally
from senone.kernels import core_count, in_threads

from . import ThreadsOptions


class Threads(Parallelizer[ThreadsOptions]):
    @property
    def workers(self) -> int:
        return self.options.workers or core_count()

    def combine(self, work: Callable[[range], Tally], batches: range) -> Tally:
        if len(batches) == 1:  # A network shares one batch among the threads by itself.
            return work(batches)
        # Fixed shares, added in order, so that a run repeats exactly.
        count = max(min(self.workers, len(batches)), 1)
        total, *others = in_threads(work, [batches[first::count] for first in range(count)], count)
        for other in others:
            total.add(other)
        return total
