"""What a head's outputs stand for, and how they line up with speech."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .arrays import Array, Floats, Ints

SILENCE, NOISE, UNKNOWN = range(3)
FILLERS = ("<sil>", "<noise>", "<unk>")
"""The first phones of every inventory. They have no context."""

BEGINS_WORD, ENDS_WORD = 1, 2
POSITIONS = 4
"""A placed phone is `phone * POSITIONS + position`, the position being a sum of those flags."""

Topology = Literal["strict", "skipping", "ctc", "chain", "segments", "labels"]
"""How a path crosses a phone's states, from left to right.

strict: through each one. skipping: through at least one, which suits a low frame rate. ctc: the
second state is the blank, which may be left out unless two like outputs would then meet. chain: the
first state takes one frame, and the second any number, or none. segments: a phone is scored whole.
labels: a phone has no frames of its own.
"""
BLANK = 0
"""The output of the blank in a CTC head that Senone trains. A pause is blanks."""
WORD_MARK = "▁"
"""Where units spell words, it stands before each."""


@dataclass(frozen=True)
class ContextTree:
    """Decision trees that tie the HMM states of phones in context to outputs."""

    roots: Ints
    """(phones, states): a node, or `~output` for a leaf."""
    nodes: Ints
    """(nodes, 4): what is asked about (0 left class, 1 right class, 2 position), the question,
    and the node or leaf for no and for yes."""
    questions: Array
    """(questions, values) of bool."""
    classes: Ints
    """The class of each phone as a neighbour. Monophones have a single class."""


@dataclass(frozen=True)
class Units:
    """Phones, or pieces of words, as left-to-right HMMs."""

    phones: tuple[str, ...]
    tree: ContextTree
    loops: Floats
    """For each leaf of the tree, the probability of staying another frame."""
    frame_rate: float
    topology: Topology = "strict"
    piece_scores: Floats | None = None
    """If given, the phones are characters or pieces of words, and no lexicon is used: a word is
    spelled by the pieces whose scores have the highest sum."""
    longest: int = 1
    """The most frames in a segment."""

    @property
    def states(self) -> int:
        return int(self.tree.roots.shape[1])

    @property
    def outputs(self) -> int:
        """A segment of leaf `y` and `d` frames is output `(d - 1) * leaves + y` of its first frame.
        Its other frames are the last output, which scores 0."""
        leaves = len(self.loops)
        return leaves * self.longest + 1 if self.topology == "segments" else leaves

    @property
    def labels(self) -> "Units":
        """The same phones, each as its first state alone, for a search label by label."""
        tree = replace(self.tree, roots=np.ascontiguousarray(self.tree.roots[:, :1]))
        return replace(self, tree=tree, topology="labels")

    @property
    def blank(self) -> int | None:
        """The output that is CTC's blank, in that topology."""
        return ~int(self.tree.roots[SILENCE, 1]) if self.topology == "ctc" else None


@dataclass(frozen=True)
class Alignment:
    """Where each phone of an utterance lies. It holds under any tree over those phones."""

    phones: Ints
    """Placed phones, pauses included."""
    durations: Ints
    """(phones, states), in the head's frames."""
