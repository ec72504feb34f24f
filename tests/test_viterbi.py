import math

import numpy as np
import pytest

import reference_search as reference
from senone.graph.grammar import ngram_graph
from senone.interfaces import EPSILON, FILLERS, FIRST_WORD, SearchOptions, SearchSettings
from senone.language.kneser_ney import estimate
from senone.language.lexicon import Pronunciation
from senone.language.vocabulary import Vocabulary
from senone_viterbi import decoder

PLAIN = SearchSettings(lm_weight=1.0)


def run(graph, chunks, settings=PLAIN, lm=None, **options):
    search = decoder.ViterbiDecoder(SearchOptions(**{"beam": 1e4} | options)).start(
        graph, settings, lm
    )
    for chunk in chunks:
        search.feed(chunk)
    return search


def assert_same(path, expected):
    cost, marks = expected
    assert path.complete == (cost < math.inf)
    if path.complete:
        assert path.cost == pytest.approx(cost, abs=1e-3)
        assert list(zip(path.labels, path.frames, strict=True)) == marks


def random_case(seed, frames=12, **shape):
    rng = np.random.default_rng(seed)
    return reference.random_graph(rng, **shape), rng.normal(size=(frames, 4)).astype(np.float32)


@pytest.mark.parametrize("seed", range(20))
def test_reference_agrees_with_enumerating_every_path(seed):
    graph, scores = random_case(seed, frames=4, states=5)
    costs = [
        cost - sum(scores[frame, symbol] for frame, symbol in enumerate(inputs))
        for cost, inputs, _ in reference.all_paths(graph, 4)
    ]
    assert reference.search(graph, scores)[0] == pytest.approx(
        min(costs, default=math.inf), abs=1e-4
    )


@pytest.mark.parametrize("seed", range(60))
def test_search_finds_the_reference_path(seed):
    graph, scores = random_case(seed, frames=seed % 15)
    path = run(graph, [scores], SearchSettings(2.0, word_penalty=0.7, look_ahead=seed % 3)).best()
    assert_same(path, reference.search(graph, scores, 2.0, 0.7))


@pytest.mark.parametrize("seed", range(10))
def test_result_does_not_depend_on_the_chunks(seed):
    graph, scores = random_case(seed, frames=40, states=30)
    whole = run(graph, [scores], beam=4).best()
    pieces = run(graph, np.split(scores, [0, 1, 2, 17, 17, 39]), beam=4).best()
    assert (pieces.cost, pieces.labels.tolist()) == (whole.cost, whole.labels.tolist())


@pytest.mark.parametrize("seed", range(10))
def test_full_buffers_grow_without_changing_the_result(seed, monkeypatch):
    monkeypatch.setattr(decoder, "FIRST_TOKENS", 2)
    monkeypatch.setattr(decoder, "FIRST_TRACE", 1)
    monkeypatch.setattr(decoder, "FIRST_LINKS", 1)
    monkeypatch.setattr(decoder, "ROOMY", 8)
    graph, scores = random_case(seed, frames=30, states=40)
    assert_same(run(graph, [scores]).best(), reference.search(graph, scores))


@pytest.mark.parametrize("seed", range(30))
def test_tokens_in_one_state_are_kept_apart_by_their_lm_state(seed):
    lexicon = {word: [Pronunciation(("x",))] for word in "abc"}
    vocabulary = Vocabulary.build(lexicon, (*FILLERS, "x"), noisy=False)
    lm = ngram_graph(estimate(["ab", "abc", "cab", "bb"], 3), vocabulary.index)
    graph, scores = random_case(seed, words=len(vocabulary.words))
    assert_same(run(graph, [scores], lm=lm).best(), reference.search(graph, scores, lm=lm))


def two_words():
    """Words 0 and 1 each read their own output, and meet in state 3."""
    arcs = [(0, 0, 0, 0.0, 1), (1, 0, 0, 0.0, 1), (1, EPSILON, FIRST_WORD, 0.0, 3)]
    arcs += [(0, 1, 0, 0.0, 2), (2, 1, 0, 0.0, 2), (2, EPSILON, FIRST_WORD + 1, 0.0, 3)]
    return reference.make_graph(arcs, [np.inf, np.inf, np.inf, 0.0])


@pytest.mark.parametrize(
    ("options", "word"), [({}, 1), ({"beam": 3}, 0), ({"max_active": 1, "beam": 20}, 0)]
)
def test_pruning_drops_a_path_that_falls_behind(options, word):
    scores = np.array([[0, -5], [0, 0], [-9, 0]], np.float32)
    assert run(two_words(), [scores], **options).best().labels.tolist() == [FIRST_WORD + word]


def test_costs_stay_exact_and_memory_flat_over_an_hour_of_frames():
    scores = np.full((360_000, 2), -90.1, np.float32)
    scores[-1, 1] += 0.01
    search = run(two_words(), np.array_split(scores, 50))
    path = search.best()
    assert len(search.trace) == decoder.ROOMY
    assert (path.labels.tolist(), path.frames.tolist()) == ([FIRST_WORD + 1], [360_000])


def test_impossible_scores_give_an_incomplete_path():
    assert not run(two_words(), [np.full((3, 2), -np.inf, np.float32)]).best().complete


def test_looking_ahead_prunes_a_path_that_is_losing_ground():
    scores = np.array([[0, -2], [-9, 0]], np.float32)
    words = (
        run(two_words(), [scores], SearchSettings(1.0, look_ahead=frames), beam=5).best().labels[0]
        for frames in (0, 2)
    )
    assert [*words] == [FIRST_WORD + 1, FIRST_WORD]
