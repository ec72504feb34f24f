"""Word posteriors, and the words with the fewest expected errors.

After Xu, Povey, Mangu and Zhu (2011). The edit distance to a guess is averaged over the lattice,
which also shares each path's words among the guess's slots: one for each word, and an empty one on
either side of it. Putting each slot's likeliest word in it cannot raise the average.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from senone.interfaces import Array, Ints, Word, WordLattice
from senone.kernels import kernel, step

from .lists import best_path

MOST_ROUNDS = 10
TIE_BREAK = 1e-5
"""A word that could take an empty slot at no more cost has to, or the slot would never learn."""
PAIRED, INSERTED, DELETED = range(3)


def judged_words(lattice: WordLattice, minimize_risk: bool) -> list[Word]:
    """Those of the best path, or else of the least risk, with their posteriors as confidences."""
    shares, arcs = _shares(lattice.arcs, len(lattice.times)), best_path(lattice)
    for turn in range(MOST_ROUNDS):
        arcs = arcs[arcs["word"] != 0]
        slots = np.zeros(2 * len(arcs) + 1, np.int32)
        slots[1::2] = arcs["word"]
        posteriors, examples = _fill(lattice.arcs, shares, slots, len(lattice.words))
        likeliest = posteriors.argmax(axis=1)
        if not minimize_risk or turn == MOST_ROUNDS - 1 or (likeliest == slots).all():
            break
        filled = np.flatnonzero(likeliest)
        arcs = lattice.arcs[examples[filled, likeliest[filled]]]
    confidences = posteriors[np.arange(len(slots)), slots][1::2].clip(max=1).round(4)
    edges = lattice.times[np.column_stack([arcs["source"], arcs["target"]]).ravel()]
    # Words from different paths may overlap, and then meet halfway.
    edges = (np.maximum.accumulate(edges) + np.minimum.accumulate(edges[::-1])[::-1]) / 2
    found = arcs["word"].tolist(), edges.round(3).reshape(-1, 2).tolist(), confidences.tolist()
    return [
        Word(lattice.words[word], start, end, confidence)
        for word, (start, end), confidence in zip(*found, strict=True)
    ]


def with_posteriors(parts: Sequence[WordLattice], words: Sequence[Word]) -> list[list[Word]]:
    """The words of a path, for each part of its lattice."""
    middles = [(word.start + word.end) / 2 for word in words]
    edges = [0, *np.searchsorted(middles, [part.times[0] for part in parts[1:]]), len(words)]
    found = []
    for part, (first, last) in zip(parts, pairwise(edges), strict=True):
        chances = slot_posteriors(part, own := words[first:last], 1)[0, 1::2].clip(max=1).round(4)
        rated = zip(own, chances.tolist(), strict=True)
        found.append([Word(word.word, word.start, word.end, chance) for word, chance in rated])
    return found


def slot_posteriors(lattice: WordLattice, words: Sequence[Word], scale: float) -> Array:
    """(2, 2 * words + 1): how likely each word, and each gap around one, is to be right, with the
    costs multiplied by `scale`; and the entropy of its slot."""
    arcs, numbers = lattice.arcs.copy(), {word: n for n, word in enumerate(lattice.words)}
    arcs["cost"] *= scale
    slots = np.zeros(2 * len(words) + 1, np.int32)
    slots[1::2] = [numbers.get(word.word, len(numbers)) for word in words]
    posteriors, _ = _fill(arcs, _shares(arcs, len(lattice.times)), slots, len(numbers) + 1)
    entropies = -(posteriors * np.log(posteriors + 1e-30)).sum(axis=1)
    return np.array([posteriors[np.arange(len(slots)), slots], entropies])


@kernel
def _shares(arcs: Array, states: int) -> Array:
    """Each arc's part of the probability of reaching its target."""
    reached, shares = np.full(states, -np.inf), np.empty(len(arcs))
    reached[0] = 0
    for arc in arcs:
        reached[arc.target] = np.logaddexp(reached[arc.target], reached[arc.source] - arc.cost)
    for index, arc in enumerate(arcs):
        shares[index] = np.exp(reached[arc.source] - arc.cost - reached[arc.target])
    return shares


@kernel
def _fill(arcs: Array, shares: Array, slots: Ints, words: int) -> tuple[Array, Ints]:
    """(slots, words): the posteriors, and the arc that adds most to each."""
    states, width = arcs[-1].target + 1, len(slots) + 1
    edits, flow = np.zeros((states, width)), np.zeros((states, width))
    row, moves = np.empty(width), np.empty(width, np.int8)
    for slot in range(1, width):
        edits[0, slot] = edits[0, slot - 1] + (slots[slot - 1] != 0)
    for index, arc in enumerate(arcs):
        _extend(edits[arc.source], arc.word, slots, row, moves)
        for slot in range(width):
            edits[arc.target, slot] += shares[index] * row[slot]

    posteriors, most = np.zeros((len(slots), words)), np.zeros((len(slots), words))
    examples = np.zeros((len(slots), words), np.int32)
    flow[-1, -1] = 1
    for index in range(len(arcs) - 1, -1, -1):
        arc, carried = arcs[index], 0.0
        _extend(edits[arc.source], arc.word, slots, row, moves)
        for slot in range(width - 1, -1, -1):
            mass, carried = carried + shares[index] * flow[arc.target, slot], 0.0
            if moves[slot] == INSERTED:
                flow[arc.source, slot] += mass
            elif moves[slot] == DELETED:
                posteriors[slot - 1, 0] += mass
                carried = mass
            else:
                flow[arc.source, slot - 1] += mass
                posteriors[slot - 1, arc.word] += mass
                if mass > most[slot - 1, arc.word]:
                    most[slot - 1, arc.word], examples[slot - 1, arc.word] = mass, index
    carried = 0.0
    for slot in range(width - 1, 0, -1):
        carried += flow[0, slot]
        posteriors[slot - 1, 0] += carried
    return posteriors, examples


@step
def _extend(before: Array, word: int, slots: Ints, row: Array, moves: Array) -> None:
    """One more row of the table of edit distances, and the move that gives each entry."""
    insertion = (1 + TIE_BREAK) * (word != 0)
    row[0], moves[0] = before[0] + insertion, INSERTED
    for slot in range(1, len(row)):
        least, move = before[slot - 1] + (word != slots[slot - 1]), PAIRED
        if before[slot] + insertion < least:
            least, move = before[slot] + insertion, INSERTED
        deleted = row[slot - 1] + (slots[slot - 1] != 0)
        if deleted < least:
            least, move = deleted, DELETED
        row[slot], moves[slot] = least, move
