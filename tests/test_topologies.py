"""Graphs of the CTC and skipping topologies, against every labelling of the frames."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

import reference_search as reference
from networks import make
from senone.graph.compilation import decoding_graph
from senone.graph.expansion import TRANSITION_SCALE
from senone.hmm.alignment import PAUSE, Aligner, stretched
from senone.hmm.topology import SKIP_COST, fewest_frames
from senone.hmm.tree import aligned_outputs, monophone_tree, subtree
from senone.interfaces import BLANK, Alignment, Head, Units
from senone.language.kneser_ney import estimate
from test_graphs import PHONES, SENTENCES, VOCABULARY, language_of, random_units, sayings

LM = estimate(SENTENCES, 2)


def ctc_units(rng, in_context):
    tree = subtree(random_units(rng, 3).tree, [1]) if in_context else monophone_tree(len(PHONES), 1)
    tree = replace(tree, roots=np.hstack([tree.roots, np.full_like(tree.roots, ~BLANK)]))
    return Units(PHONES, tree, np.full(len(PHONES) + len(tree.nodes), 0.5, "f4"), 33.0, "ctc")


def make_units(rng, name):
    if name == "skipping":
        return replace(random_units(rng, 3), topology="skipping")
    return ctc_units(rng, name == "ctc in context")


def ways_to_last(frames, slots):
    for cuts in itertools.combinations_with_replacement(range(frames + 1), slots - 1):
        yield np.diff([0, *cuts, frames])


def path_cost(units, scores, alignment):
    """Infinite if the topology does not allow these durations."""
    visited, durations = aligned_outputs([alignment], units.tree)
    used, by_phone = visited[durations > 0], alignment.durations
    if units.topology == "ctc":
        trailing = by_phone[alignment.phones & 2 != 0, 1].any()
        cost = (
            math.inf if trailing or not by_phone[:, 0].all() or (used[1:] == used[:-1]).any() else 0
        )
    else:
        loops = units.loops[used]
        moves = (durations[durations > 0] - 1) * np.log(loops) + np.log(1 - loops)
        cost = SKIP_COST * (durations == 0).sum() - TRANSITION_SCALE * moves.sum()
        cost += 0 if by_phone.sum(axis=1).all() else math.inf
    return cost - scores[range(len(scores)), np.repeat(visited, durations)].sum()


def brute_force(units, scores, sentence_cost):
    best = math.inf, None
    for saying in filter(None, sayings(len(scores))):
        base = sentence_cost([word for word, *_ in saying if word]) + sum(c for *_, c in saying)
        phones = np.array([phone for _, placed, _ in saying for phone in placed], np.int32)
        splits = ways_to_last(len(scores) - len(phones), len(phones)) if base < math.inf else ()
        for lengths in splits:
            each = (ways_to_last(length + 1, units.states) for length in lengths)
            for durations in itertools.product(*each):
                alignment = Alignment(phones, np.array(durations))
                if (cost := base + path_cost(units, scores, alignment)) < best[0]:
                    best = cost, alignment
    return best


class Given(Head):
    lm_weight = 2.0  # Alignment halves it.

    def __init__(self, units):
        self.units = units

    def score(self, features, adaptation=None, outputs=None):
        yield features[:, outputs]


@pytest.mark.parametrize(("name", "frames"), [("ctc", 4), ("ctc in context", 4), ("skipping", 3)])
def test_decoding_finds_the_best_of_all_paths(name, frames):
    rng = np.random.default_rng(frames)
    units = make_units(rng, name)
    graph = decoding_graph(language_of(LM), units).graph
    for _ in range(2):
        scores = rng.normal(scale=5, size=(frames, units.outputs))
        expected, _ = brute_force(units, scores, lambda said: -LM.log_prob(said))
        assert reference.search(graph, scores)[0] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("name", ["ctc", "ctc in context", "skipping"])
@pytest.mark.parametrize("sentence", [["a", "a"], ["cab"], ["ab", "a"]])
def test_alignment_finds_the_best_durations(name, sentence):
    rng = np.random.default_rng(len(name))
    units = make_units(rng, name)
    scores = rng.normal(scale=3, size=(4, units.outputs)).astype("f4")
    aligner = Aligner(Given(units), make("decoder", "viterbi", beam=1000), VOCABULARY)
    found = aligner.align(scores, VOCABULARY.encode(sentence), None)
    _, expected = brute_force(units, scores, lambda said: 0 if said == sentence else math.inf)
    assert found.phones.tolist() == expected.phones.tolist()
    assert found.durations.tolist() == expected.durations.tolist()


def test_ctc_needs_a_blank_between_like_phones_even_across_words():
    units, words = ctc_units(None, False), VOCABULARY.encode(["a", "a"])
    aligner = Aligner(Given(units), make("decoder", "viterbi"), VOCABULARY)
    assert fewest_frames(VOCABULARY.shortest_phones(words), units) == 3
    assert aligner.align(np.zeros((2, 6), "f4"), words, None) is None
    assert aligner.align(np.zeros((3, 6), "f4"), words, None).phones[1] == PAUSE


def test_an_alignment_keeps_its_times_at_another_rate():
    alignment = Alignment(np.array([PAUSE, 15]), np.array([[9, 3, 6], [1, 5, 6]]))
    assert stretched(alignment, 10, 3).durations.tolist() == [[3, 1, 2], [0, 2, 2]]
    assert stretched(alignment, 10, 2).durations.tolist() == [[3, 3], [2, 2]]
