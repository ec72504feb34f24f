"""A decoder's contract: it finds what is plainly said, whatever the chunks."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from senone.graph.drafting import Draft
from senone.hmm.tree import monophone_tree
from senone.interfaces import (
    BLANK,
    END_LABEL,
    EPSILON,
    FIRST_WORD,
    Array,
    Floats,
    Graph,
    Head,
    Ints,
    LabelDecoder,
    LabelScorer,
    Registration,
    Search,
    SearchSettings,
    UnitDecoder,
    Units,
)

from .samples import PHONES, Make, require, require_same

SAID, FRAMES = [3, 5, 4], [0, 3, 3, 0, 5, 4, 4, 0]
LABELS = Units(
    PHONES, monophone_tree(len(PHONES), 1), np.full(len(PHONES), 0.5, "f4"), 30.0, "labels"
)


def check_decoder(make: Make, registration: Registration) -> None:
    decoder, settings = make(), SearchSettings(1.0)
    if isinstance(decoder, LabelDecoder):
        given = [_plainly(SAID), _plainly(SAID[:1])]
        found = decoder.search({"head": _Reader()}, given, settings)
        best = [own[0].labels.tolist() for own in found]
        require(best == [SAID, SAID[:1]], f"It heard {best}, and not {[SAID, SAID[:1]]}.")
    elif isinstance(decoder, UnitDecoder):
        roots = np.hstack([LABELS.tree.roots, np.full_like(LABELS.tree.roots, ~BLANK)])
        units = replace(LABELS, tree=replace(LABELS.tree, roots=roots), topology="ctc")
        _check_search(lambda: decoder.start(units), 0)
    else:
        _check_search(lambda: decoder.start(_word_loop(), settings), FIRST_WORD)
        search = decoder.start(_word_loop(), replace(settings, lattice_beam=5))
        search.feed(_plainly(FRAMES))
        require(
            search.lattice().frames.max() == len(FRAMES), "Its lattice does not span the frames."
        )


def _check_search(start: Callable[[], Search], first_label: int) -> None:
    whole, parted, scores = start(), start(), _plainly(FRAMES)
    whole.feed(scores)
    for chunk in np.split(scores, [0, 1, 5]):
        parted.feed(chunk)
    path, other = whole.best(), parted.best()
    heard = [label - first_label for label in path.labels.tolist() if label > first_label]
    require(heard == SAID and path.complete, f"It heard {heard}, and not {SAID}.")
    require_same(
        [*path.labels, *path.frames, path.cost],
        [*other.labels, *other.frames, other.cost],
        "Chunks changed its path.",
    )
    require(np.array_equal(scores, _plainly(FRAMES)), "It changed the scores in place.")
    require(not len(start().best().labels), "It heard something in no frames.")


def _plainly(outputs: Sequence[int]) -> Floats:
    return np.asarray(10 * np.eye(len(PHONES), dtype=np.float32)[[*outputs]] - 10)


def _word_loop() -> Graph:
    """Each output but the first is a word, which may last."""
    draft, outputs = Draft(), np.arange(1, len(PHONES))
    draft.states(len(PHONES))
    draft.final[0] = 0
    draft.add(0, 0, 0)
    draft.add([0 * outputs, outputs], outputs, outputs)
    draft.add(outputs, 0, EPSILON, FIRST_WORD + outputs, 1.0)
    return draft.graph()


class _Reader(Head):
    """Each frame scores one label."""

    units, scores_labels = LABELS, True

    def scorer(self, encoded: Sequence[Floats]) -> LabelScorer:
        return _Reading(encoded)


class _Reading(LabelScorer):
    def __init__(self, encoded: Sequence[Floats]) -> None:
        self.encoded, self.owners, self.at = encoded, np.arange(len(encoded)), 0

    def scores(self) -> Array:
        rows = (
            [*self.encoded[owner][self.at :], *_plainly([END_LABEL])]
            for owner in self.owners.tolist()
        )
        return np.array([own[0] for own in rows], np.float64)

    def advance(self, parents: Ints, labels: Ints) -> Ints:
        self.owners, self.at = self.owners[parents], self.at + 1
        return np.tile(np.array([self.at - 1, self.at], np.int32), (len(parents), 1))
