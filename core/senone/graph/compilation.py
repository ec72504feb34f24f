"""The two graphs that are searched: the decoding graph, and a transcript's."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from senone.errors import SenoneError
from senone.grammar import Grammar
from senone.interfaces import Graph, Ints, Units
from senone.language.knowledge import Language
from senone.language.vocabulary import Vocabulary

from .expansion import add_loops, expand, spell, word_sequence
from .grammar import ngram_graph, remainder_graph, unigram_costs, unigrams
from .openfst import optimize
from .prefix_tree import prefix_tree
from .spelling import with_spelling

MOST_COMPILED_NGRAMS = 1_000_000
BYTES_PER_NGRAM = 3500
"""About the peak memory of compiling, with phones in context."""
BULKIER = {"skipping": 6000, "segments": 12_000}


@dataclass(frozen=True)
class DecodingGraph:
    graph: Graph
    lm: Graph | None
    """The part of the LM that is applied during the search."""
    words: tuple[str, ...]
    letters: tuple[str, ...] = ()
    """By the number of their phone, for words that are spelled."""
    hotwords: frozenset[tuple[str, ...]] = frozenset()
    found: dict[str, Any] = field(default_factory=dict, init=False, compare=False, repr=False)
    """What has been worked out about it, by name."""


def phone_graph(language: Language) -> Graph:
    """min(det(L∘G)), which serves any model with these phones."""
    phones = spell(ngram_graph(language.lm, language.vocabulary.index), language.vocabulary)
    if language.spells_unknown and language.normalizer.spaces:
        phones = with_spelling(phones, language)
    return optimize(phones, sum_paths=True)


def decoding_graph(
    language: Language,
    units: Units,
    compile_lm: bool | None = None,
    phones: Callable[[Language], Graph] = phone_graph,
) -> DecodingGraph:
    """min(det(H∘C∘L∘G)) with self-loops, or a prefix tree. Unless the LM is compiled, G is its
    unigrams. `phones` may be a cache of `phone_graph`."""
    if language.grammar:
        return _grammar_graph(language.grammar, language, units)
    lm, vocabulary, rest = language.lm, language.vocabulary, None
    count = sum(map(len, lm.orders))
    room = memory_bytes() // BULKIER.get(units.topology, BYTES_PER_NGRAM)
    if compile_lm is None:
        is_hmm = not language.pieces and units.topology not in ("segments", "labels")
        compile_lm = is_hmm and count <= min(MOST_COMPILED_NGRAMS, room)
    is_tree = language.pieces and units.topology == "ctc" and not compile_lm
    if not is_tree:
        _require_room(count if compile_lm else len(lm.vocabulary), len(lm.vocabulary), room)
    if not compile_lm and len(lm.orders) > 1:
        language = replace(language, lm=unigrams(lm))
        rest = remainder_graph(lm, vocabulary.index)
    if is_tree:
        graph = prefix_tree(language, units, *unigram_costs(language.lm, vocabulary.index))
    else:
        graph = _in_states(phones(language), units)
    return DecodingGraph(graph, rest, vocabulary.words, vocabulary.phones)


def _grammar_graph(grammar: Grammar, language: Language, units: Units) -> DecodingGraph:
    vocabulary = language.vocabulary
    grammar.require_words(vocabulary.index, language.remedy)
    words = grammar.graph(vocabulary.index)
    if language.pieces and units.topology == "ctc":
        costs = np.full(len(vocabulary.words), np.inf, np.float32)
        used = np.unique(words.arcs["input"])
        costs[used] = np.log(len(used))
        words.arcs["cost"] -= np.log(len(used))
        graph = prefix_tree(language, units, costs, 0.0)
        return DecodingGraph(graph, words, vocabulary.words, vocabulary.phones)
    phones = optimize(spell(words, vocabulary), sum_paths=True)
    return DecodingGraph(_in_states(phones, units), None, vocabulary.words, vocabulary.phones)


def _in_states(phones: Graph, units: Units) -> Graph:
    return add_loops(optimize(expand(phones, units), sum_paths=False), units)


def transcript_graph(words: Ints, vocabulary: Vocabulary, units: Units) -> Graph:
    """Every way to say the words, with a label on the arc into each HMM state."""
    phones = spell(word_sequence(words), vocabulary)
    return add_loops(expand(phones, units, label_states=True), units)


def memory_bytes() -> int:
    import psutil

    return int(psutil.virtual_memory().available)


def _require_room(count: int, words: int, room: int) -> None:
    if count <= room:
        return
    remedy = f"Keep the {room // 2:,} commonest words, with `senone lm estimate --vocabulary`."
    if words < room:
        remedy = (
            f"Prune the LM with `senone lm prune --size {max(room * 9 // 10, words)}`, or leave"
            " decoder.compile_lm unset, so that it is applied during the search."
        )
    raise SenoneError(
        f"A graph of {count:,} n-grams would take about {count / room * memory_bytes() / 1e9:.1f}"
        f" GB to build, and {memory_bytes() / 1e9:.1f} GB of memory is free. {remedy}"
    )
