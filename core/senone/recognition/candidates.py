"""The words of what a `LabelDecoder` finds."""

import math
from dataclasses import replace

import numpy as np

from senone.graph.compilation import DecodingGraph
from senone.interfaces import WORD_MARK, BestPath, Candidate, Units, Word
from senone.language.text import Normalizer

from .timing import Clock, recognized_words, spelled_words

BY_LABEL = Clock(0, 1)
SHORTEST_WORD = 0.005


def candidate_words(
    found: Candidate, graph: DecodingGraph | None, units: Units, normalizer: Normalizer
) -> list[Word]:
    """Their times count labels."""
    count = len(found.labels)
    if graph and found.path:
        words = recognized_words(found.path, count, graph, BY_LABEL)
        return [word for word in words if word.start < count]  # An unfinished path may run ahead.
    path = BestPath(found.labels, np.arange(count, dtype=np.int32), found.cost, True)
    return spelled_words(path, count, units, normalizer, BY_LABEL)


def timed_words(words: list[Word], found: Candidate, units: Units, clock: Clock) -> list[Word]:
    """A word's confidence is that of its labels, and of the next one, which ends it."""
    edges, timed = np.maximum.accumulate(found.spans.ravel()).reshape(-1, 2).tolist(), []
    for word in words:
        first, end = int(word.start), max(int(word.end), int(word.start) + 1)
        if units.piece_scores is not None and units.phones[found.labels[first]] == WORD_MARK:
            first = min(first + 1, end - 1)
        confidence = round(float(np.exp(found.sureness[first : end + 1].sum())), 4)
        start, finish = clock.time(edges[first][0]), clock.time(edges[end - 1][1])
        timed.append(replace(word, start=start, end=finish, confidence=confidence))
    return _lasting(timed, clock.start)


def _lasting(words: list[Word], earliest: float) -> list[Word]:
    """A frame may give many labels. A word that is left no time takes some from before it."""
    lasting, limit = [], math.inf
    for word in reversed(words):
        end = min(word.end, limit)
        limit = round(max(min(word.start, end - SHORTEST_WORD), earliest), 3)
        lasting.append(replace(word, start=limit, end=end))
    return lasting[::-1]
