import itertools
import math
from collections import defaultdict

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

import reference_search as reference
from senone.graph.drafting import arc_sources
from senone.graph.grammar import ngram_graph
from senone.interfaces import (
    BACK_OFF,
    EPSILON,
    FIRST_WORD,
    WORD_ARC,
    SearchOptions,
    SearchSettings,
    WordLattice,
)
from senone.language.kneser_ney import estimate
from senone.lattice import lists, paths
from senone.lattice.determinization import determinize
from senone.lattice.rescoring import Rescoring
from senone.lattice.risk import judged_words
from senone.lattice.words import word_lattice
from senone_viterbi import decoder


def search(graph, scores, lattice_beam, lm=None, **weights):
    settings = SearchSettings(**{"lm_weight": 1.0} | weights, lattice_beam=lattice_beam)
    found = decoder.ViterbiDecoder(SearchOptions(beam=1e4)).start(graph, settings, lm)
    found.feed(scores)
    return found


def random_case(seed, frames=5):
    rng = np.random.default_rng(seed)
    for _ in itertools.count():
        graph = reference.random_graph(rng, states=6)
        if (
            3
            < sum(1 for _ in itertools.islice(reference.all_paths(graph, frames), 20_000))
            < 20_000
        ):
            return graph, rng.normal(size=(frames, 4)).astype(np.float32)


def least_costs(pairs):
    least = defaultdict(lambda: math.inf)
    for key, cost in pairs:
        least[key] = min(least[key], cost)
    return dict(least)


def enumerated(graph, scores, by_inputs=False):
    return least_costs(
        ((inputs, labels) if by_inputs else labels, cost - scores[range(len(scores)), inputs].sum())
        for cost, inputs, labels in reference.all_paths(graph, len(scores))
    )


def label_paths(lattice):
    return [
        (labels, lattice.offset + cost) for cost, _, labels in reference.all_paths(lattice.graph, 0)
    ]


def assert_covers(found, expected, beam):
    """Everything within the beam at its own cost, and nothing at less than its cost."""
    best = min(expected.values())
    for key, cost in expected.items():
        if cost < best + beam - 0.05:
            assert found[key] == pytest.approx(cost, abs=0.05)
    assert all(cost > expected[key] - 0.05 for key, cost in found.items())


@pytest.mark.parametrize("small_buffers", [False, True])
@pytest.mark.parametrize("seed", range(15))
def test_lattice_has_every_path_within_its_beam(seed, small_buffers, monkeypatch):
    for name in ("FIRST_TOKENS", "FIRST_TRACE", "FIRST_LINKS", "ROOMY") * small_buffers:
        monkeypatch.setattr(decoder, name, 2)
    graph, scores = random_case(seed)
    lattice = search(graph, scores, 3.0).lattice()
    found = least_costs(
        ((inputs, labels), lattice.offset + cost)
        for cost, inputs, labels in reference.all_paths(lattice.graph, len(scores))
    )
    assert_covers(found, enumerated(graph, scores, by_inputs=True), 3.0)
    arcs, sources = lattice.graph.arcs, arc_sources(lattice.graph)
    assert (arcs["target"] > sources).all()
    steps = lattice.frames[arcs["target"]] - lattice.frames[sources]
    assert steps.tolist() == (arcs["input"] != EPSILON).tolist()


@pytest.mark.parametrize("seed", range(20))
def test_determinising_leaves_one_best_path_for_each_sequence_of_labels(seed):
    graph, scores = random_case(seed)
    found = label_paths(determinize(search(graph, scores, 4.0).lattice(), 4.0, True))
    assert len(found) == len(dict(found))
    assert_covers(dict(found), enumerated(graph, scores), 4.0)


@pytest.mark.parametrize("seed", range(10))
def test_thinning_keeps_the_best_path(seed):
    graph, scores = random_case(seed)
    found = search(graph, scores, 50.0)
    best, whole = found.best(), found.lattice()
    lattice = paths.thinned(whole, len(whole.graph.arcs) // 2)
    assert lattice.offset + paths.costs_to_end(lattice.graph)[0] == pytest.approx(
        best.cost, abs=1e-3
    )


@pytest.mark.parametrize("seed", range(15))
def test_replaying_a_lattice_under_other_weights_equals_searching_with_them(seed):
    graph, scores = random_case(seed)
    lattice = search(graph, scores, 1e3).lattice()
    own, shift = lattice.graph, np.array([0.5, -1, 0, 2], np.float32)
    frames = lattice.frames[arc_sources(own)].clip(max=len(scores) - 1)
    consumed = np.where(own.arcs["input"] == EPSILON, 0, scores[frames, own.arcs["input"]])
    shifts = np.append(np.float32(0), shift / 4)
    labels = paths.best_labels(
        own.bounds, own.arcs, own.final, consumed, 1 / 4 - 1, shifts, 1.5, -2.0
    )
    again = search(graph, scores + shift, 0, lm_weight=4, word_penalty=1.5, unknown_penalty=-2)
    assert labels.tolist() == again.best().labels.tolist()


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_rescoring_gives_each_sentence_the_new_lms_exact_cost(seed, compiled):
    rng, numbers = np.random.default_rng(seed), {"a": 1, "b": 2, "c": 3}
    texts = [["".join(rng.choice([*"abc"], 4)) for _ in range(6)] + ["abc"] for _ in range(2)]
    old, new = estimate(texts[0], 3), estimate(texts[1], 4)
    old_graph, graph = ngram_graph(old, numbers), ngram_graph(old, numbers)
    if compiled:  # Each word takes a frame. Its epsilon arcs let a path back off early.
        words = graph.arcs["input"] != EPSILON
        graph.arcs["label"][words] = FIRST_WORD + graph.arcs["input"][words]
        assert (graph.arcs["label"][~words] == BACK_OFF).all()
    else:
        graph = reference.make_graph([(0, w, FIRST_WORD + w, 0.0, 0) for w in (1, 2, 3)], [0])
    scores = rng.normal(size=(4, 4)).astype(np.float32)
    lattice = search(graph, scores, 1e3, None if compiled else old_graph).lattice()
    rescored = determinize(Rescoring(old_graph, ngram_graph(new, numbers)).apply(lattice, 1e3), 1e3)
    expected = {
        tuple(FIRST_WORD + numbers[w] for w in said): -new.log_prob(said)
        - sum(scores[frame, numbers[w]] for frame, w in enumerate(said))
        for said in itertools.product("abc", repeat=4)
    }
    assert dict(label_paths(rescored)) == pytest.approx(expected, abs=0.03)


def random_words(seed, states=7):
    rng = np.random.default_rng(seed)
    arcs = [
        (source, target, rng.integers(4), rng.uniform(0, 3))
        for source in range(states - 1)
        for target in (source + 1, *rng.integers(source + 1, states, 2))
    ]
    return WordLattice(("", "a", "b", "c"), np.arange(states) / 10, np.array(arcs, WORD_ARC))


def sentences(lattice, state=0):
    if state == len(lattice.times) - 1:
        yield (), 0.0
    for _, target, word, own in lattice.arcs[lattice.arcs["source"] == state].tolist():
        for rest, cost in sentences(lattice, target):
            yield (lattice.words[word],) * (word != 0) + rest, own + cost


@pytest.mark.parametrize("seed", range(15))
def test_word_lattice_keeps_the_sentences_and_their_costs(seed):
    graph, scores = random_case(seed)
    lattice = determinize(search(graph, scores, 4.0).lattice(), 4.0)
    words = word_lattice(
        lattice, 4.0, lambda own: "".join(map(str, own)), np.append(lattice.frames, 5)
    )
    expected = least_costs(
        ("".join(str(label) for label in labels if label >= FIRST_WORD), cost)
        for labels, cost in enumerated(graph, scores).items()
    )
    assert_covers(
        least_costs(("".join(said), cost) for said, cost in sentences(words)), expected, 4.0
    )


@pytest.mark.parametrize("seed", range(15))
def test_nbest_lists_the_cheapest_distinct_sentences(seed):
    lattice = random_words(seed)
    expected = sorted((cost, said) for said, cost in least_costs(sentences(lattice)).items())[:12]
    found = lists.nbest(lattice, 12)
    assert [said for _, said in found] == [said for _, said in expected]
    assert [cost for cost, _ in found] == pytest.approx([cost for cost, _ in expected])


def test_lists_of_pieces_join_into_the_best_of_all_their_combinations():
    ranked = [lists.nbest(random_words(seed), 6) for seed in range(3)]
    costs = sorted(sum(cost for cost, _ in way) for way in itertools.product(*ranked))
    assert [cost for cost, _ in lists.joined(ranked, 6)] == pytest.approx(costs[:6])


@pytest.mark.parametrize("seed", range(15))
def test_oracle_is_the_fewest_edits_of_any_path(seed):
    first, second = random_words(seed, 5), random_words(seed + 100, 4)
    said = [*np.random.default_rng(seed).choice([*"abcd"], seed % 9)]
    ways = itertools.product(dict(sentences(first)), dict(sentences(second)))
    assert lists.oracle_errors([first, second], said) == min(
        Levenshtein.distance(a + b, said) for a, b in ways
    )


def test_least_risk_can_be_a_sentence_that_no_path_has():
    # Stolcke et al.'s case: no sentence has a majority, but each word's place has one.
    rivals = [((1, 2, 3), 0.4), ((1, 4, 5), 0.3), ((6, 4, 3), 0.3)]
    arcs = [
        ((0, 1 + n, 4 + n)[at], (1 + n, 4 + n, 7)[at], words[at], -math.log(share) / 3)
        for at in range(3)
        for n, (words, share) in enumerate(rivals)
    ]
    times = np.array([0, 1, 1, 1, 2, 2, 2, 3.0])
    lattice = WordLattice(("", *"abcdef"), times, np.array(arcs, WORD_ARC))
    likeliest, safest = judged_words(lattice, False), judged_words(lattice, True)
    assert [(w.word, w.confidence) for w in likeliest] == [("a", 0.7), ("b", 0.4), ("c", 0.7)]
    assert [(w.word, w.start, w.confidence) for w in safest] == [
        ("a", 0, 0.7),
        ("d", 1, 0.6),
        ("c", 2, 0.7),
    ]


def test_least_risk_lowers_the_expected_edits_over_random_lattices():
    gains = []
    for lattice in map(random_words, range(40)):
        ways = [*sentences(lattice)]
        shares = np.exp([-cost for _, cost in ways])
        guesses = ([word.word for word in judged_words(lattice, flag)] for flag in (False, True))
        before, after = (
            np.average([Levenshtein.distance(guess, [*said]) for said, _ in ways], weights=shares)
            for guess in guesses
        )
        gains.append(before - after)
    assert np.mean(gains) > 0.03 and min(gains) > -0.1


def test_a_search_whose_paths_have_all_died_gives_an_empty_lattice():
    graph, _ = random_case(0)
    assert not len(search(graph, np.full((5000, 4), -np.inf, np.float32), 3.0).lattice().graph.arcs)
