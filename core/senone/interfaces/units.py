"""What a head's outputs stand for, and how they line up with speech."""

from dataclasses import dataclass

from .arrays import Array, Floats, Ints

SILENCE, NOISE, UNKNOWN = range(3)
FILLERS = ("<sil>", "<noise>", "<unk>")
"""The first phones of every inventory. They have no context."""

BEGINS_WORD, ENDS_WORD = 1, 2
POSITIONS = 4
"""A placed phone is `phone * POSITIONS + position`, the position being a sum of those flags."""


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
    """Phones as left-to-right HMMs whose states each last a frame or more."""

    phones: tuple[str, ...]
    tree: ContextTree
    loops: Floats
    """For each output, the probability of staying another frame."""
    frame_rate: float

    @property
    def states(self) -> int:
        return int(self.tree.roots.shape[1])

    @property
    def outputs(self) -> int:
        return len(self.loops)


@dataclass(frozen=True)
class Alignment:
    """Where each phone of an utterance lies. It holds under any tree over those phones."""

    phones: Ints
    """Placed phones, pauses included."""
    durations: Ints
    """(phones, states), in frames."""
