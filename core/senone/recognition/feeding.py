"""One utterance's graph search, fed as its scores arrive."""

from dataclasses import replace

import numpy as np

from senone.interfaces import Array, BestPath, Floats, GraphSearch, Lattice, Searched

from .frames import RepeatSkipper


class Feeding(Searched):
    def __init__(
        self, search: GraphSearch, shift: Floats | None, skipper: RepeatSkipper | None, keeps: bool
    ) -> None:
        self.search, self.shift, self.skipper, self.frames = search, shift, skipper, 0
        self.keeps, self.kept = keeps, list[Floats]()
        """Whether to keep the scores that the search has had, and those."""

    def feed(self, scores: Floats) -> None:
        self.frames += len(scores)
        shifted = scores if self.shift is None else scores[:, : len(self.shift)] + self.shift
        self.search.feed(fed := self.skipper.thinned(shifted) if self.skipper else shifted)
        if self.keeps:
            self.kept.append(fed)

    def best(self) -> BestPath:
        return self._in_real_frames(self.search.best())

    def so_far(self) -> BestPath:
        return self._in_real_frames(self.search.so_far())

    def lattice(self) -> Lattice:
        lattice = self.search.lattice()
        if not self.skipper:
            return lattice
        return replace(lattice, frames=self.skipper.frames()[lattice.frames])

    def searched_frames(self) -> Array:
        return self.skipper.frames() if self.skipper else np.arange(self.frames + 1)

    def searched_scores(self) -> Floats:
        return np.concatenate(self.kept)

    def _in_real_frames(self, path: BestPath) -> BestPath:
        if not self.skipper:
            return path
        return BestPath(path.labels, self.skipper.frames()[path.frames], path.cost, path.complete)
