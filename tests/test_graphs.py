import itertools
import math

import kaldifst
import numpy as np
import pytest

import reference_search as reference
from senone.errors import SenoneError
from senone.graph import expansion
from senone.graph.compilation import decoding_graph, transcript_graph
from senone.graph.grammar import ngram_graph
from senone.graph.openfst import _as_acceptor, optimize, write_fst
from senone.hmm.alignment import PAUSE
from senone.hmm.tree import aligned_outputs
from senone.hmm.tying import grow_tree
from senone.interfaces import FILLERS, FIRST_WORD, POSITIONS, Alignment, BestPath, Units
from senone.language.kneser_ney import estimate
from senone.language.knowledge import Language
from senone.language.lexicon import Pronunciation
from senone.language.text import Normalizer
from senone.language.vocabulary import SILENCE_COST, Vocabulary
from senone.recognition.timing import Clock, recognized_words

PHONES = (*FILLERS, "a", "b", "c")
# A homophone, a prefix of another word, and two pronunciations.
SPELLINGS = {"a": ["a"], "eh": ["a"], "ab": ["ab"], "cab": ["cab", "cb"]}
LEXICON = {
    word: [Pronunciation(tuple(way), 1 / rank) for rank, way in enumerate(ways, 1)]
    for word, ways in SPELLINGS.items()
}
VOCABULARY = Vocabulary.build(LEXICON, PHONES, noisy=False)
SENTENCES = [["a", "cab"], ["ab"], ["eh", "ab", "a"], ["cab", "cab", "a"], ["a"]]


def language_of(lm):
    return Language(Normalizer(), VOCABULARY, lm, spelled=False)


def random_units(rng, states):
    placed = range(len(PHONES) * POSITIONS)
    contexts = np.array([*itertools.product(placed, *[range(len(PHONES))] * 2)], np.int32)
    means = rng.normal(size=(len(contexts), states, 1))
    stats = 50 * np.concatenate([means, means**2 + 0.1, np.ones_like(means)], axis=2)
    tree = grow_tree(contexts, stats, len(PHONES), 25 * states, 1)
    return Units(PHONES, tree, rng.uniform(0.2, 0.8, 25 * states).astype(np.float32), 100.0)


def sayings(phones_left):
    """Every sequence of words and pauses, as (word or None, placed phones, cost) items."""
    yield []
    choices = [(None, [PAUSE], SILENCE_COST)]
    for word, ways in LEXICON.items():
        for way in ways:
            placed = [PHONES.index(phone) * POSITIONS for phone in way.phones]
            placed[0] += 1
            placed[-1] += 2
            choices.append((word, placed, -math.log(way.probability)))
    for choice in choices:
        if len(choice[1]) <= phones_left:
            yield from ([choice, *rest] for rest in sayings(phones_left - len(choice[1])))


def brute_force(units, scores, sentence_cost):
    """The cheapest saying and durations: its cost, and each word with its first and last frame."""
    best = (math.inf, [])
    for saying in filter(None, sayings(len(scores) // units.states)):
        base = sentence_cost([word for word, _, _ in saying if word])
        phones = np.array([phone for _, placed, _ in saying for phone in placed], np.int32)
        count = len(phones) * units.states
        if base == math.inf:
            continue
        visited, _ = aligned_outputs(
            [Alignment(phones, np.ones((len(phones), units.states)))], units.tree
        )
        for cuts in itertools.combinations(range(1, len(scores)), count - 1):
            edges, loops = [0, *cuts, len(scores)], units.loops[visited]
            durations = np.diff(edges)
            transitions = -((durations - 1) * np.log(loops) + np.log(1 - loops)).sum()
            cost = (
                base + sum(cost for *_, cost in saying) + expansion.TRANSITION_SCALE * transitions
            )
            cost -= scores[range(len(scores)), np.repeat(visited, durations)].sum()
            if cost < best[0]:
                ends = [
                    edges[n * units.states] for n in np.cumsum([len(item[1]) for item in saying])
                ]
                spans = zip(saying, [0, *ends], ends, strict=False)
                best = cost, [(item[0], start, end) for item, start, end in spans if item[0]]
    return best


@pytest.mark.parametrize(
    ("seed", "states", "frames", "order"), [(0, 1, 5, 2), (1, 1, 5, 4), (2, 2, 8, 3), (3, 3, 10, 2)]
)
def test_decoding_graph_gives_the_best_words_and_times_of_all(seed, states, frames, order):
    """A bigram is compiled in. Longer ones are applied in the search, which backs off exactly."""
    rng = np.random.default_rng(seed)
    units, lm = random_units(rng, states), estimate(SENTENCES, order)
    graph = decoding_graph(language_of(lm), units, compile_lm=order == 2)
    for _ in range(3):
        scores = rng.normal(scale=4, size=(frames, units.outputs))
        cost, marks = reference.search(graph.graph, scores, lm=graph.lm)
        path = BestPath(*np.array(marks).T, cost, True)
        words = recognized_words(path, frames, graph, Clock(0.0, 1.0))
        expected_cost, expected_words = brute_force(units, scores, lambda s: -lm.log_prob(s))
        assert cost == pytest.approx(expected_cost, abs=0.02)  # OpenFst quantises the weights.
        assert [(word.word, word.start, word.end) for word in words] == expected_words


@pytest.mark.parametrize("sentence", [[], ["a"], ["cab", "eh"], ["ab", "ab"]])
def test_transcript_graph_holds_every_way_to_say_the_words(sentence):
    rng = np.random.default_rng(len(sentence))
    units = random_units(rng, 1)
    graph = transcript_graph(VOCABULARY.encode(sentence), VOCABULARY, units)
    scores = rng.normal(scale=3, size=(6, units.outputs))
    expected, _ = brute_force(units, scores, lambda said: 0 if said == sentence else math.inf)
    assert reference.search(graph, scores)[0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_word_graph_scores_sentences_as_the_lm_does(order):
    lm = estimate(SENTENCES, order)
    graph = ngram_graph(lm, VOCABULARY.index)
    for sentence in itertools.product(SPELLINGS, repeat=3):
        total, state = 0.0, 0
        for word in [*VOCABULARY.encode(sentence).tolist(), None]:
            cost, state = reference.lm_step(graph, state, word)
            total += cost
        assert total == pytest.approx(-lm.log_prob(sentence), abs=1e-4)


def test_optimising_shares_prefixes_and_keeps_every_path():
    spelled = expansion.spell(ngram_graph(estimate(SENTENCES, 2), VOCABULARY.index), VOCABULARY)
    optimized = optimize(spelled, sum_paths=True)

    def best_costs(graph):
        paths = sorted(reference.all_paths(graph, 3), reverse=True)
        return {(inputs, labels): cost for cost, inputs, labels in paths}

    assert len(optimized.arcs) < len(spelled.arcs)
    assert best_costs(optimized) == pytest.approx(best_costs(spelled), abs=0.01)
    assert any(FIRST_WORD + VOCABULARY.index["eh"] in labels for _, labels in best_costs(optimized))


@pytest.mark.parametrize("seed", range(10))
def test_minimising_gives_as_few_states_as_openfst_and_the_same_paths(seed, tmp_path):
    rng, count = np.random.default_rng(seed), 12
    arcs = [
        (state + copy, symbol, 0, float(symbol), target + count * int(rng.integers(2)))
        for state in range(count)
        for symbol, target in enumerate(rng.integers(0, count, rng.integers(state == 0, 3)))
        for copy in (0, count)
    ]
    graph = reference.make_graph(arcs, [0.5, *rng.choice([np.inf, 0.0], count - 1)] * 2)
    write_fst(graph, _as_acceptor(graph.arcs), tmp_path / "graph.fst")
    theirs = kaldifst.StdVectorFst(kaldifst.StdConstFst.read(str(tmp_path / "graph.fst")))
    kaldifst.minimize_encoded(theirs)
    ours = optimize(graph, sum_paths=False)
    assert len(ours.final) == theirs.num_states
    for frames in range(5):
        assert sorted(reference.all_paths(ours, frames)) == sorted(
            reference.all_paths(graph, frames)
        )


def test_a_graph_without_an_end_is_an_error_not_a_crash():
    with pytest.raises(SenoneError, match="allows no sentence"):
        optimize(reference.make_graph([(0, 0, 0, 1.0, 0)], [np.inf]), sum_paths=False)


def test_a_graph_that_cannot_be_determinised_is_an_error_not_a_hang(monkeypatch):
    monkeypatch.setattr("senone.graph.openfst.SPARE_STATES", 100)
    arcs = [(0, 0, 0, 0.0, 1), (0, 0, 0, 0.0, 2), (1, 1, 0, 1.0, 1), (2, 1, 0, 2.0, 2)]
    arcs += [(1, 2, 0, 0.0, 3), (2, 3, 0, 0.0, 3)]
    with pytest.raises(SenoneError, match="OpenFst could not"):
        optimize(reference.make_graph(arcs, [np.inf] * 3 + [0.0]), sum_paths=False)


def test_a_graph_that_would_not_fit_is_refused_with_the_pruning_that_would(monkeypatch):
    lm, units = estimate(SENTENCES, 3), random_units(np.random.default_rng(0), 1)
    monkeypatch.setattr("senone.graph.compilation.memory_bytes", lambda: 20 * 3500)
    with pytest.raises(SenoneError, match="senone lm prune --size 18"):
        decoding_graph(language_of(lm), units, compile_lm=True)
    assert decoding_graph(language_of(lm), units).lm is not None
