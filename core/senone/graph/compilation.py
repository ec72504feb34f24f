"""The two graphs that are searched: the decoding graph, and a transcript's."""

from pathlib import Path

import numpy as np

from senone.interfaces import ARC, Graph, Ints, Units
from senone.language.ngram import NgramModel
from senone.language.vocabulary import Vocabulary
from senone.storage import load_arrays, save_arrays

from .expansion import add_loops, expand, spell, word_sequence
from .grammar import ngram_graph
from .openfst import optimize


def phone_graph(lm: NgramModel, vocabulary: Vocabulary) -> Graph:
    """min(det(L∘G)), which serves any model with these phones."""
    return optimize(spell(ngram_graph(lm, vocabulary), vocabulary), sum_paths=True)


def decoding_graph(phones: Graph, units: Units) -> Graph:
    """min(det(H∘C∘L∘G)), with self-loops."""
    return add_loops(optimize(expand(phones, units), sum_paths=False), units)


def transcript_graph(words: Ints, vocabulary: Vocabulary, units: Units) -> Graph:
    """Every way to say the words, with a label on the arc into each HMM state."""
    phones = spell(word_sequence(words), vocabulary)
    return add_loops(expand(phones, units, label_states=True), units)


def save_graph(path: Path, graph: Graph) -> None:
    arcs = graph.arcs.view(np.int32)
    save_arrays(path, {"bounds": graph.bounds, "arcs": arcs, "final": graph.final})


def load_graph(path: Path) -> Graph:
    arrays, _ = load_arrays(path)
    return Graph(arrays["bounds"], arrays["arcs"].view(ARC), arrays["final"])
