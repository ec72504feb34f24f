"""Pronunciations for words that a lexicon lacks, from a model of the ones that it has.

It is a joint-sequence model (Bisani and Ney, 2008). EM gives each letter of each word a few of its
phones, or none; an n-gram model of those pairs is estimated; and the decoder finds a new word's
likeliest pairs.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from senone.errors import SenoneError
from senone.graph.caching import graph_state, restore_graph
from senone.graph.drafting import Draft
from senone.graph.grammar import ngram_graph
from senone.interfaces import FIRST_WORD, Array, Graph, Ints, SearchOptions, SearchSettings
from senone.kernels import kernel, step, wide
from senone.plugins import installed
from senone.storage import load_arrays, save_arrays

from .kneser_ney import estimate
from .lexicon import Lexicon, Pronunciation
from .text import with_jamo

ORDER, ROUNDS, BEAM = 7, 6, 14.0
MOST_ENTRIES, LONGEST_WORD, MOST_PHONES = 150_000, 50, 5
COVERED = 0.98
"""A letter may have as many phones as it takes for this share of the entries."""
UNEVEN = 0.1
"""What a pair's probability is multiplied by for each phone past the first."""
Pairs = list[tuple[str, tuple[str, ...]]]


class Pronouncer:
    def __init__(self, pairs: Pairs, lm: Graph) -> None:
        self.pairs, self.lm = pairs, lm
        self.letters = {letter: n for n, letter in enumerate(dict(pairs))}
        draft = Draft()
        (state,) = draft.states(1)
        draft.final[state] = 0
        inputs = [self.letters[letter] for letter, _ in pairs]
        draft.add(state, state, inputs, FIRST_WORD + 1 + np.arange(len(pairs)))
        self.graph = draft.graph()
        self.decoder = (
            installed().find("decoder", "viterbi").create(SearchOptions.model_construct(beam=BEAM))
        )

    @classmethod
    def cached(cls, lexicon: Callable[[], Lexicon], path: Path) -> Self:
        with suppress(SenoneError):
            arrays, pairs = load_arrays(path, mapped=True)
            return cls([(letter, (*phones,)) for letter, phones in pairs], restore_graph(arrays))
        made = cls.fit(lexicon())
        with suppress(OSError):
            save_arrays(path, graph_state(made.lm), made.pairs)
        return made

    @classmethod
    def fit(cls, lexicon: Lexicon) -> Self:
        entries = [
            (_letters(word), way.phones)
            for word, ways in lexicon.items()
            for way in ways
            if len(word) <= LONGEST_WORD
        ]
        sentences = _paired(entries[:: len(entries) // MOST_ENTRIES + 1])
        if not sentences:
            raise SenoneError(
                "No pronunciation can be learnt: the lexicon's words are not spelled by sound."
            )
        pairs = sorted({pair for sentence in sentences for pair in sentence})
        numbers = {pair: str(number) for number, pair in enumerate(pairs)}
        lm = estimate(([numbers[pair] for pair in own] for own in sentences), ORDER)
        # Word 0 of any graph is the unknown one.
        return cls(pairs, ngram_graph(lm, {name: 1 + int(name) for name in numbers.values()}))

    def lexicon(self, words: Iterable[str]) -> Lexicon:
        """Of those whose letters it has all seen."""
        ways = {word: self.pronounce(word) for word in words}
        return {word: [Pronunciation(phones)] for word, phones in ways.items() if phones}

    def pronounce(self, word: str) -> tuple[str, ...]:
        letters = _letters(word)
        if len(word) > LONGEST_WORD or not self.letters.keys() >= set(letters):
            return ()
        scores = np.full((len(letters), len(self.letters)), -np.inf, np.float32)
        scores[range(len(letters)), [self.letters[letter] for letter in letters]] = 0
        search = self.decoder.start(self.graph, SearchSettings(1.0), self.lm)
        search.feed(scores)
        pairs = search.best().labels - FIRST_WORD - 1
        return tuple(phone for pair in pairs.tolist() for phone in self.pairs[pair][1])


def _letters(word: str) -> str:
    return with_jamo(word.lower())


def _paired(entries: list[tuple[str, tuple[str, ...]]]) -> list[Pairs]:
    """Each entry as (letter, phones) pairs, unless it has too many phones for its letters."""
    ratios = [len(phones) / len(letters) for letters, phones in entries]
    if min(ratios, default=np.inf) > MOST_PHONES:
        return []
    most = int(np.clip(np.ceil(np.quantile(ratios, COVERED)), 2, MOST_PHONES))
    entries = [entry for entry, ratio in zip(entries, ratios, strict=True) if ratio <= most]
    numbers: dict[str, int] = {}
    flat: list[Ints] = []
    for side in zip(*entries, strict=True):
        symbols = [numbers.setdefault(symbol, len(numbers)) for own in side for symbol in own]
        flat += [np.array(symbols, np.int32), np.cumsum([0, *map(len, side)], dtype=np.int32)]
    _, starts, _, phone_starts = flat
    cells, sizes = _number_pairs(flat[0], starts, flat[2], phone_starts, most)
    weights = UNEVEN ** np.maximum(sizes - 1, 0)
    probabilities, ends = weights / len(sizes) ** 0.5, np.zeros(starts[-1], np.int32)
    for _ in range(ROUNDS):
        counts = _expect(cells, starts, phone_starts, probabilities, ends)
        probabilities = weights * (counts + 1e-6) / counts.sum()
    cuts = ends.tolist()
    return [
        [*zip(letters, (phones[a:b] for a, b in pairwise([0, *cuts[first:last]])), strict=True)]
        for (letters, phones), (first, last) in zip(entries, pairwise(starts.tolist()), strict=True)
    ]


@kernel
def _number_pairs(
    letters: Ints, starts: Ints, phones: Ints, phone_starts: Ints, most: int
) -> tuple[Ints, Ints]:
    """For each letter of each entry and each count of its phones, a row with the pair that ends
    there after 0, 1, ... phones. Also each pair's number of phones."""
    rows = 0
    for entry in range(len(starts) - 1):
        rows += (starts[entry + 1] - starts[entry]) * (
            phone_starts[entry + 1] - phone_starts[entry] + 1
        )
    cells, row = np.zeros((rows, most + 1), np.int32), 0
    numbers, sizes = {(0, 0): 0}, [0]
    for entry in range(len(starts) - 1):
        for letter in letters[starts[entry] : starts[entry + 1]]:
            for end in range(phone_starts[entry], phone_starts[entry + 1] + 1):
                pair = 0  # A pair is known by a shorter one and one more symbol.
                for size in range(min(most, end - phone_starts[entry]) + 1):
                    key = (pair, wide(phones[end - size] if size else letter + 1))
                    if key not in numbers:
                        numbers[key] = len(sizes)
                        sizes.append(size)
                    pair = cells[row, size] = numbers[key]
                row += 1
    return cells, np.array(sizes, np.int32)


@kernel
def _expect(
    cells: Ints, starts: Ints, phone_starts: Ints, probabilities: Array, ends: Ints
) -> Array:
    """How often each pair is expected. `ends` gets each letter's last phone on the best path."""
    counts, row = np.zeros(len(probabilities)), 0
    for entry in range(len(starts) - 1):
        length = starts[entry + 1] - starts[entry]
        width = phone_starts[entry + 1] - phone_starts[entry] + 1
        pairs = cells[row : row + length * width].reshape(length, width, -1)
        row += length * width
        sums, choices = _forward(pairs, probabilities)
        later, end = np.zeros((length + 1, width)), width - 1
        later[length, end] = 1 / max(sums[length, end], 1e-300)
        for letter in range(length - 1, -1, -1):
            ends[starts[entry] + letter] = end
            end -= choices[letter, end]
            for count in range(width):
                for size in range(min(pairs.shape[2], count + 1)):
                    pair = pairs[letter, count, size]
                    flow = probabilities[pair] * later[letter + 1, count]
                    later[letter, count - size] += flow
                    counts[pair] += sums[letter, count - size] * flow
    return counts


@step
def _forward(pairs: Ints, probabilities: Array) -> tuple[Array, Ints]:
    """The probability of each count of letters with each of phones, and the best last step."""
    length, width, sizes = pairs.shape
    sums, peaks = np.zeros((length + 1, width)), np.zeros((length + 1, width))
    choices = np.zeros((length, width), np.int32)
    sums[0, 0] = peaks[0, 0] = 1
    for letter in range(length):
        for count in range(width):
            for size in range(min(sizes, count + 1)):
                probability = probabilities[pairs[letter, count, size]]
                sums[letter + 1, count] += sums[letter, count - size] * probability
                peak = peaks[letter, count - size] * probability
                if peak > peaks[letter + 1, count]:
                    peaks[letter + 1, count], choices[letter, count] = peak, size
    return sums, choices
