"""Words that the LM lacks: a loop of letters or pieces, weighted by how the known words go."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from senone.interfaces import (
    BEGINS_WORD,
    ENDS_WORD,
    EPSILON,
    FILLERS,
    POSITIONS,
    UNKNOWN_LABEL,
    WORD_MARK,
    Array,
    Graph,
)
from senone.language.kneser_ney import estimate
from senone.language.knowledge import Language
from senone.language.ngram import END, START
from senone.language.text import is_unspaced

from .drafting import Draft
from .grammar import UNKNOWN_COST

MOST_ORDER = 3
MOST_COMPILED_ARCS, MOST_TRIPHONES = 50_000, 100_000


@dataclass(frozen=True)
class Speller:
    """An n-gram model of letters with every history listed. History 0 opens a word."""

    phones: Array
    costs: Array
    """(histories, letters)."""
    onward: Array
    """(histories, letters): the next history."""
    endings: Array

    @classmethod
    def of(cls, language: Language, most_arcs: int) -> "Speller":
        vocabulary = language.vocabulary
        phones = np.array([n for n, name in enumerate(vocabulary.phones) if name][len(FILLERS) :])
        names, base = [vocabulary.phones[phone] for phone in phones], len(phones) + 1
        order = min(max(int(math.log(most_arcs, base)), 1), MOST_ORDER)
        # A history is a number in that base, whose digit 0 stands before the word.
        histories = np.arange(max(base ** (order - 1), 2))[:, None]
        onward = (histories * base + np.arange(1, base)) % len(histories)
        words = filter(language.lm.indices.__contains__, vocabulary.words)
        lm = estimate(map(vocabulary.spelling, words), order, names)
        before = np.array([lm.indices[name] for name in (START, *names)], np.int32)
        after = np.append(before[1:], lm.indices[END])
        digits = np.indices((base,) * order).reshape(order, -1).T
        rows = np.column_stack([before[digits[:, :-1]], after[digits[:, -1]]])
        costs = np.empty((len(histories), base), np.float32)
        costs[:] = -lm.conditional(rows[:, -len(lm.orders) :]).reshape(-1, base)
        if language.pieces:
            opens = np.logical_or(*roles(names, language))
            costs[1:, :-1][:, opens] = np.inf
            costs[0, :-1][~opens & language.normalizer.spaces] = np.inf
        return cls(
            phones, costs[:, :-1], onward if order > 1 else np.ones_like(onward), costs[:, -1]
        )


def roles(pieces: Sequence[str], language: Language) -> tuple[Array, Array]:
    """Which are marked as opening a word, and which are a word by themselves."""
    alone = [not language.normalizer.spaces and is_unspaced(piece) for piece in pieces]
    return np.array([piece.startswith(WORD_MARK) for piece in pieces], bool), np.array(alone, bool)


def with_spelling(phones: Graph, language: Language) -> Graph:
    """Add the loop to a graph of placed phones, in the state that its LM backs off to at last."""
    speller, draft, home = Speller.of(language, MOST_COMPILED_ARCS), Draft(phones), 0
    while phones.bounds[2 * home + 1] < phones.bounds[2 * home + 2]:
        home = int(phones.arcs["target"][phones.bounds[2 * home + 1]])
    costs, letters = speller.costs.copy(), len(speller.phones)
    # With phones in context the graph would grow as the cube of a large alphabet.
    if not language.pieces and (kept := math.isqrt(MOST_TRIPHONES // letters)) < letters:
        costs[1:][costs[1:] > np.sort(costs[1:])[:, kept, None]] = np.inf
    histories, placed = draft.states(len(costs))[:, None], speller.phones * POSITIONS
    inner, last = draft.states(costs.size).reshape(costs.shape), draft.states(letters)
    endings = speller.endings[speller.onward]
    draft.add(histories[1:], inner[1:], placed, costs=costs[1:])
    draft.add(histories[1:], last, placed + ENDS_WORD, costs=(costs + endings)[1:])
    # The word's label follows its first letter, or it would come before the last word's end.
    for position, targets, more in ((0, inner[0], 0), (ENDS_WORD, last, endings[0])):
        opened, cost = draft.states(letters), UNKNOWN_COST + costs[0] + more
        draft.add(home, opened, placed + BEGINS_WORD + position, costs=cost)
        draft.add(opened, targets, EPSILON, UNKNOWN_LABEL)
    draft.add(inner, histories[speller.onward, 0], labels=~speller.phones)
    draft.add(last, home, labels=~speller.phones)
    return draft.graph()
