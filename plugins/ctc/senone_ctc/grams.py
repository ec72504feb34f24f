"""Gram-CTC (Liu et al., 2017): the model chooses how to cut a text into labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from torch import Tensor

from senone.graph.drafting import Draft
from senone.graph.expansion import add_loops
from senone.hmm.tree import aligned_labels
from senone.interfaces import (
    BLANK,
    FILLERS,
    Alignment,
    AnyModel,
    Batch,
    Epoch,
    Graph,
    Task,
    Units,
)
from senone.neural.head import FrameHead
from senone.neural.labels import label_accuracy, spelling_units, with_blanks
from senone.neural.layers import Padding
from senone.neural.loss import HeadLoss
from senone.neural.path_sums import log_sums

from . import GramOptions
from .head import best_labels
from .units import LM_WEIGHT

LEAST_COUNT = 10


class GramCtc(HeadLoss[GramOptions]):
    head_name, accuracy, takes_chunks = "grams", "character accuracy", False

    def design(self, task: Task, frame_rate: float) -> tuple[Units, float]:
        grams = choose_grams(task.spellings, self.options.grams, self.options.longest)
        return with_blanks(spelling_units(dict.fromkeys(grams, -1.0), frame_rate)), LM_WEIGHT

    def begin(self, model: AnyModel, epoch: Epoch, alignments: Sequence[Alignment]) -> None:
        """Which grams the model will favour is not known, so they share one prior."""
        head = self.head(model)
        labels = sum(map(len, aligned_labels(alignments, head.units.tree)))
        frames = np.full(head.units.outputs, labels / head.units.outputs)
        frames[BLANK] = sum(alignment.durations.sum() for alignment in alignments) - labels
        head.count_priors(frames, self.options.prior_scale)

    def log_probability(
        self, head: FrameHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> Tensor:
        graphs = [cuts_graph(text, head.units) for text in _texts(batch, head.units)]
        return log_sums(graphs, head.log_softmax(encoded), padding.lengths).sum()

    def count_correct(
        self, head: FrameHead, encoded: Tensor, padding: Padding, batch: Batch
    ) -> tuple[int, int]:
        texts = _spellings(head.units.phones)[0]
        heard = ("".join(texts[n] for n in own) for own in best_labels(head, encoded, padding))
        return label_accuracy(heard, _texts(batch, head.units))


def choose_grams(spellings: Mapping[str, int], most: int, longest: int) -> list[str]:
    """Each character, and the runs within words that would save the most labels."""
    counts = Counter[str]()
    for word, count in spellings.items():
        for size in range(2, longest + 1):
            for start in range(len(word) - size + 1):
                counts[word[start : start + size]] += count
    common = [gram for gram in sorted(counts) if counts[gram] >= LEAST_COUNT]
    common.sort(key=lambda gram: -counts[gram] * (len(gram) - 1))
    return [*sorted({*"".join(spellings)}), *common[:most]]


def cuts_graph(text: str, units: Units) -> Graph:
    """Two states for each place in the text: after a gram, and after blanks."""
    _, labels, longest = _spellings(units.phones)
    found = [
        (start, end, label)
        for start in range(len(text))
        for end in range(start + 1, min(start + longest, len(text)) + 1)
        if (label := labels.get(text[start:end]))
    ]
    starts, ends, inputs = np.array(found, np.int64).reshape(-1, 3).T
    draft = Draft()
    states = draft.states(2 * len(text) + 2).reshape(-1, 2)
    draft.add(states[:, 0], states[:, 1], BLANK)
    draft.add(states[starts].T, states[ends, 0], inputs)
    draft.final[states[-1]] = 0
    return add_loops(draft.graph(), units)


def _texts(batch: Batch, units: Units) -> list[str]:
    texts, labels = _spellings(units.phones)[0], aligned_labels(batch.alignments, units.tree)
    return ["".join(texts[label] for label in own.tolist()) for own in labels]


@lru_cache(1)
def _spellings(phones: tuple[str, ...]) -> tuple[list[str], dict[str, int], int]:
    """The text of each label, the reverse, and the longest. Fillers get control characters, which
    no word has."""
    texts = [*map(chr, range(len(FILLERS))), *phones[len(FILLERS) :]]
    return texts, {text: label for label, text in enumerate(texts)}, max(map(len, texts))
