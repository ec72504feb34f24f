from senone.interfaces import Parallelizer, Tally, Work
from senone.kernels import core_count
from senone.training.adding import add_in_threads

from . import ThreadsOptions


class Threads(Parallelizer[ThreadsOptions]):
    @property
    def workers(self) -> int:
        return self.options.workers or core_count()

    def combine(self, work: Work, batches: range) -> Tally:
        return add_in_threads(work, batches, self.workers)
