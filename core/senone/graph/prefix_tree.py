"""The graph of a CTC model that spells: a tree of the words' prefixes, with unigram look-ahead.

A node is a prefix, and a piece leads from one to a longer one, so a word may be split into pieces
in any way. The rest of the LM is applied during the search.
"""

from collections import defaultdict
from itertools import compress
from typing import Any

import numpy as np

from senone.interfaces import (
    EPSILON,
    FILLERS,
    FIRST_WORD,
    NO_LABEL,
    UNKNOWN_LABEL,
    WORD_END,
    WORD_MARK,
    Array,
    Graph,
    Units,
)
from senone.language.knowledge import Language

from .drafting import Draft
from .expansion import add_loops
from .grammar import UNKNOWN_COST
from .spelling import Speller, roles

MOST_SPELLING_ARCS = 1_000_000
ROOT, MARKED = 0, 1
"""The nodes of no text and of a `WORD_MARK` alone. Both lie between words."""


def prefix_tree(language: Language, units: Units, word_costs: Array, ending: float) -> Graph:
    """`word_costs` are infinite for the words of the vocabulary that are to be left out."""
    tree = _Tree(language, units, word_costs, ending)
    return add_loops(tree.draft.graph(), units, across_epsilons=False)


class _Tree:
    """A node has a state for just after a piece, one for after blanks, and one for after a piece
    that is all of its prefix."""

    def __init__(self, language: Language, units: Units, word_costs: Array, ending: float) -> None:
        self.blank, self.outputs = units.blank or 0, ~units.tree.roots[:, 0]
        self.pieces = defaultdict[str, list[int]](list)
        for phone in range(len(FILLERS), len(units.phones)):
            self.pieces[units.phones[phone]].append(int(self.outputs[phone]))
        self.words = np.flatnonzero(word_costs < np.inf)
        self.draft, self.ending = Draft(), ending
        vocabulary = language.vocabulary
        self.texts = ["".join(vocabulary.spelling(vocabulary.words[word])) for word in self.words]
        self.nodes, self.look_ahead = _prefixes(self.texts, word_costs[self.words])
        (start,) = self.draft.states(1)
        self.openings = self.draft.states(2)
        self.states = self._pausing(len(self.nodes), 3)
        # Not every model marks the first word.
        self.draft.add(start, self.states[[ROOT, MARKED], 0])
        self.draft.final[self.states[[ROOT, MARKED]]] = ending
        self._add_gaps(language.normalizer.spaces)
        first_arcs = self._add_pieces()
        lone_ends = self._add_word_ends(word_costs[self.words], first_arcs)
        if not language.normalizer.spaces:
            self._add_phrases(language, word_costs, lone_ends)
        if not len(self.words):
            self._add_free_spelling(language, units)
        elif language.spells_unknown:
            self._add_speller(language, units, lone_ends)

    def _add_all_but(self, sources: Array, barred: Array, ranks: Array, *arcs: Any) -> None:
        """From each source, the arcs whose rank is not its barred one, with no arc for each pair:
        those are a block of each size, the barred one's neighbour, their neighbours, and so on."""
        top = max(ranks.max(initial=0), barred.max(initial=0), 1)
        for level in range(int(top).bit_length() if len(sources) else 0):
            blocks = self.draft.states((top >> level) + 2)
            is_used = np.isin(barred >> level ^ 1, ranks >> level)
            self.draft.add(sources[is_used], blocks[barred >> level ^ 1][is_used])
            self.draft.add(blocks[ranks >> level], *arcs)

    def _pausing(self, count: int, kinds: int) -> Array:
        states = self.draft.states(kinds * count).reshape(count, kinds)
        self.draft.add(states[:, ::2], states[:, 1:2], self.blank)
        return states

    def _add_gaps(self, spaces: bool) -> None:
        """Between words come marks, and pieces that are only punctuation."""
        for node in (ROOT, MARKED):
            sources = self.states[node, :, None]
            self.draft.add(sources, self.states[MARKED, 0], self.pieces.get(WORD_MARK, []))
            self.draft.add(sources, self.states[node, 0], self.pieces.get("", []))
        self.draft.add(self.states[MARKED], self.openings[MARKED], labels=WORD_END)
        if not spaces or any(piece[1:] and piece[0] == WORD_MARK for piece in self.pieces):
            self.draft.add(self.states[[ROOT, MARKED]], self.openings[ROOT], labels=WORD_END)

    def _add_pieces(self) -> Array:
        """Returns the (node, output) of each arc that leaves the root for a word."""
        nodes, pieces, longest = self.nodes, self.pieces, max(map(len, self.pieces))
        found = [
            (nodes[prefix[:cut]], node, output)
            for prefix, node in nodes.items()
            if node > MARKED
            for cut in range(max(len(prefix) - longest, 0), len(prefix))
            for output in pieces.get(prefix[cut:], ())
        ]
        sources, targets, outputs = np.array(found, np.int64).reshape(-1, 3).T
        costs, opens = self.look_ahead[targets] - self.look_ahead[sources], sources <= MARKED
        ends = self.states[targets, 2 * (sources == ROOT)]
        self.draft.add(
            self.openings[sources[opens]], ends[opens], outputs[opens], costs=costs[opens]
        )
        inner = self.states[sources[~opens]].T
        self.draft.add(inner, ends[~opens], outputs[~opens], costs=costs[~opens])
        return np.column_stack([targets, outputs]).compress(sources == ROOT, axis=0)

    def _add_word_ends(self, costs: Array, first_arcs: Array) -> Array:
        """After a word of one piece, that piece needs a blank before it can open another. Returns
        the states that follow such words."""
        draft, ends = self.draft, np.array([self.nodes[text] for text in self.texts], np.int64)
        firsts, ranks = np.unique(first_arcs[:, 0], return_inverse=True)
        lone = np.isin(ends, firsts)
        closing, after = draft.states(1 + lone.sum()), draft.states(lone.sum())
        draft.add(closing, [self.states[ROOT, 0], *after], labels=WORD_END)
        labels, owed = FIRST_WORD + self.words, costs - self.look_ahead[ends]
        draft.add(self.states[ends, 0], closing[0], EPSILON, labels, owed)
        draft.add(self.states[ends[lone], 2], closing[1:], EPSILON, labels[lone], owed[lone])
        self._add_word_gap(after, ROOT)
        barred = np.searchsorted(firsts, ends[lone])
        nodes, outputs = first_arcs.T
        arcs = self.states[nodes, 2], outputs, NO_LABEL, self.look_ahead[nodes]
        self._add_all_but(after, barred, ranks, *arcs)
        return after

    def _add_phrases(self, language: Language, costs: Array, lone_ends: Array) -> None:
        """Where each character is a word, a piece may hold several words."""
        numbers = {language.vocabulary.words[word]: word for word in self.words.tolist()}
        _, alone = roles([*self.pieces], language)
        (opening,) = self.draft.states(1)
        self.draft.add(np.append(lone_ends, self.openings[ROOT]), opening)
        for piece, outputs in compress(self.pieces.items(), alone):
            words = language.normalizer.words(piece.lstrip(WORD_MARK))
            if piece not in self.nodes and words and numbers.keys() >= set(words):
                own, chain = [numbers[word] for word in words], self.draft.states(2 * len(words))
                labels = [label for word in own for label in (FIRST_WORD + word, WORD_END)]
                self.draft.add(opening, chain[0], outputs, costs=costs[own].sum())
                self.draft.add(chain, [*chain[1:], self.states[ROOT, 0]], labels=labels)

    def _add_speller(self, language: Language, units: Units, lone_ends: Array) -> None:
        """Here a piece that lasts two frames can be read twice, but then costs twice."""
        speller, draft = Speller.of(language, MOST_SPELLING_ARCS), self.draft
        histories, letters = speller.costs.shape
        names = [units.phones[phone] for phone in speller.phones]
        outputs, labels, costs = self.outputs[speller.phones], ~speller.phones, speller.costs.copy()
        states = self._pausing(histories, 2)
        (closing,) = draft.states(1)
        entries = states[:, 0]
        if histories <= letters:  # A state is copied for each way in, so it should have few arcs.
            entries = draft.states(histories)
            draft.add(entries, states[:, 0])
        targets = np.where(roles(names, language)[1], closing, entries[speller.onward])
        openings = [(np.append(lone_ends, self.openings[ROOT]), 0, 0.0)]
        if marks := [number for number, name in enumerate(names) if name == WORD_MARK]:
            history, cost = speller.onward[0, marks[0]], costs[0, marks[0]]
            openings.append((self.openings[[MARKED]], history, cost))
            costs[:, marks] = np.inf
        for sources, history, cost in openings:
            (opened,) = draft.states(1)
            draft.add(sources, opened, EPSILON, UNKNOWN_LABEL, cost)
            draft.add(opened, targets[history], outputs, labels, costs[history])
        draft.add(states.T[..., None], targets, outputs, labels, costs)
        draft.add(entries, closing, costs=speller.endings)
        # Paid last, so that the spelling stays within the beam of a known word that starts alike.
        draft.add(closing, self.states[ROOT, 0], labels=WORD_END, costs=UNKNOWN_COST)

    def _add_free_spelling(self, language: Language, units: Units) -> None:
        """With no words known, each labelling of the frames has one path, which costs nothing."""
        draft, numbers = self.draft, range(len(FILLERS), len(units.phones))
        phones = np.array([n for n in numbers if units.phones[n] not in ("", WORD_MARK)], np.int64)
        marked, alone = roles([units.phones[phone] for phone in phones], language)
        opens, ranks = marked | alone, np.arange(len(phones))
        said, ended, reopened = draft.states(3 * len(phones)).reshape(3, -1)
        waiting, *opened = draft.states(3)
        arcs = np.array([said, self.outputs[phones], ~phones])
        draft.add(self.openings, opened, labels=UNKNOWN_LABEL)
        draft.add(np.where(opens, opened[ROOT], opened[MARKED]), *arcs)
        draft.add(said[~alone], waiting, self.blank)
        draft.add(waiting, *arcs[:, ~opens])
        self._add_all_but(said[~alone], ranks[~alone], ranks[~opens], *arcs[:, ~opens])
        draft.add(said, ended, labels=WORD_END)
        self._add_word_gap(ended, np.where(alone, MARKED, ROOT))
        draft.add(ended, reopened, labels=UNKNOWN_LABEL)
        self._add_all_but(reopened, ranks, ranks[opens], *arcs[:, opens])
        self._add_all_but(reopened[alone], ranks[alone], ranks[~opens], *arcs[:, ~opens])

    def _add_word_gap(self, ends: Array, nodes: Array | int) -> None:
        """What may follow the ends of words besides a word. Blanks lead to these nodes."""
        self.draft.final[ends] = self.ending
        self.draft.add(ends, self.states[nodes, 1], self.blank)
        for text, node in ((WORD_MARK, MARKED), ("", ROOT)):
            self.draft.add(ends[:, None], self.states[node, 0], self.pieces.get(text, []))


def _prefixes(texts: list[str], costs: Array) -> tuple[dict[str, int], Array]:
    """The node of each, and the cost of all the words below it together."""
    nodes = {"": ROOT, WORD_MARK: MARKED}
    passed = [
        nodes.setdefault(text[:end], len(nodes))
        for text in texts
        for end in range(1, len(text) + 1)
    ]
    shares = np.repeat(np.exp(-costs.astype(np.float64)), [*map(len, texts)] or 0)
    totals = np.bincount(np.array(passed, np.int64), shares, len(nodes)).astype(np.float64)
    totals[[ROOT, MARKED]] = 1
    return nodes, -np.log(totals)
