"""How often each way to say a word was heard in training, and the probabilities that follow."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from senone.interfaces import ENDS_WORD, Alignment, Ints

from .text import NOISE_TAG
from .vocabulary import Vocabulary

Variants = Mapping[str, Mapping[str, int]]
"""For each word that has several pronunciations, the count of each, as phones between spaces."""
PRIOR_COUNT = 1.0
"""Of a word's likeliest pronunciation by the lexicon."""


def count_variants(vocabulary: Vocabulary, heard: Iterable[tuple[Ints, Alignment]]) -> Variants:
    """From the words of each utterance, and their alignment."""
    counts = defaultdict[str, Counter[str]](Counter)
    several = np.diff(vocabulary.first_pronunciation) > 1
    noise = vocabulary.index[NOISE_TAG]
    for words, alignment in heard if several.any() else ():
        placed = [phone for phone in alignment.phones.tolist() if not vocabulary.is_pause(phone)]
        ends = [at for at, phone in enumerate(placed, 1) if phone & ENDS_WORD]
        for word, start, end in zip(words[words != noise], [0, *ends], ends, strict=False):
            if several[word]:
                said = vocabulary.named(np.array(placed[start:end]))
                counts[vocabulary.words[word]][" ".join(said)] += 1
    return counts


def with_variants(vocabulary: Vocabulary, variants: Variants) -> Vocabulary:
    """Each word's likeliest costs nothing, so that having several is no handicap (Chen et al.,
    2015)."""
    costs = vocabulary.costs.copy()
    for word in variants.keys() & vocabulary.index.keys():
        ways = vocabulary.ways_of(vocabulary.index[word])
        names = (" ".join(way.phones) for way in vocabulary.ways(word))
        counts = PRIOR_COUNT * np.exp(-costs[ways]) + [variants[word].get(n, 0) for n in names]
        costs[ways] = np.log(counts.max() / counts)
    return replace(vocabulary, costs=costs)
