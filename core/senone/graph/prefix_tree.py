"""The graph of a CTC model that spells: a tree of the words' prefixes, with unigram look-ahead.

A node is a prefix, and a piece leads from one to a longer one, so a word may be split into pieces
in any way. The rest of the LM is applied during the search.
"""

from collections import defaultdict

import numpy as np

from senone.interfaces import (
    EPSILON,
    FILLERS,
    FIRST_WORD,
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
from .spelling import Speller

MOST_SPELLING_ARCS = 1_000_000
ROOT, MARKED = 0, 1
"""The nodes of no text and of a `WORD_MARK` alone. Both lie between words."""


def prefix_tree(language: Language, units: Units, word_costs: Array, ending: float) -> Graph:
    """`word_costs` are infinite for the words of the vocabulary that are to be left out."""
    return add_loops(_Tree(language, units, word_costs, ending).draft.graph(), units, False)


class _Tree:
    """A node has a state for just after a piece, one for after blanks, and one for after a piece
    that is all of its prefix."""

    def __init__(self, language: Language, units: Units, word_costs: Array, ending: float) -> None:
        self.blank, self.outputs = units.blank or 0, ~units.tree.roots[:, 0]
        self.pieces = defaultdict[str, list[int]](list)
        for phone in range(len(FILLERS), len(units.phones)):
            self.pieces[units.phones[phone]].append(int(self.outputs[phone]))
        self.words = np.flatnonzero(word_costs < np.inf)
        vocabulary, self.draft, self.ending = language.vocabulary, Draft(), ending
        self.texts = ["".join(vocabulary.spelling(vocabulary.words[word])) for word in self.words]
        self.nodes, self.look_ahead = _prefixes(self.texts, word_costs[self.words])
        (start,), self.openings = self.draft.states(1), self.draft.states(2)
        self.states = self._pausing(len(self.nodes), 3)
        # Not every model marks the first word.
        self.draft.add(start, self.states[[ROOT, MARKED], 0])
        self.draft.final[self.states[[ROOT, MARKED]]] = ending
        self._add_gaps(language.normalizer.spaces)
        first_arcs = self._add_pieces()
        lone_ends = self._add_word_ends(word_costs[self.words], first_arcs)
        if language.spells_unknown:
            self._add_speller(Speller.of(language, MOST_SPELLING_ARCS), units, lone_ends)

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
        return np.column_stack([targets, outputs])[sources == ROOT]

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
        draft.final[after] = self.ending
        draft.add(after, self.states[ROOT, 1], self.blank)
        for text, node in ((WORD_MARK, MARKED), ("", ROOT)):
            draft.add(after[:, None], self.states[node, 0], self.pieces.get(text, []))
        # All first pieces but one are a block of each size: its neighbour, their neighbours, ...
        own, (nodes, outputs) = np.searchsorted(firsts, ends[lone]), first_arcs.T
        for level in range(len(firsts).bit_length() if lone.any() else 0):
            blocks = draft.states((len(firsts) >> level) + 2)
            draft.add(after, blocks[own >> level ^ 1])
            entries, costs = self.states[nodes, 2], self.look_ahead[nodes]
            draft.add(blocks[ranks >> level], entries, outputs, costs=costs)
        return after

    def _add_speller(self, speller: Speller, units: Units, lone_ends: Array) -> None:
        draft, (histories, letters) = self.draft, speller.costs.shape
        outputs, labels, costs = self.outputs[speller.phones], ~speller.phones, speller.costs.copy()
        states = self._pausing(histories, 2)
        entries = states[:, 0]
        if histories <= letters:  # A state is copied for each way in, so it should have few arcs.
            entries = draft.states(histories)
            draft.add(entries, states[:, 0])
        targets, (closing,) = entries[speller.onward], draft.states(1)
        openings = [(np.append(lone_ends, self.openings[ROOT]), 0, UNKNOWN_COST)]
        if marks := [
            n for n, phone in enumerate(speller.phones) if units.phones[phone] == WORD_MARK
        ]:
            history, cost = speller.onward[0, marks[0]], UNKNOWN_COST + costs[0, marks[0]]
            openings.append((self.openings[[MARKED]], history, cost))
            costs[:, marks] = np.inf
        for sources, history, cost in openings:
            (opened,) = draft.states(1)
            draft.add(sources, opened, EPSILON, UNKNOWN_LABEL, cost)
            draft.add(opened, targets[history], outputs, labels, costs[history])
        draft.add(states.T[..., None], targets, outputs, labels, costs)
        draft.add(entries, closing, costs=speller.endings)
        draft.add(closing, self.states[ROOT, 0], labels=WORD_END)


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
