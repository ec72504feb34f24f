import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import sentencepiece
import torch

from networks import PHONES, make, network, packed, task, utterances
from senone.hmm.alignment import PAUSE, even_alignment
from senone.hmm.tree import aligned_outputs, monophone_tree, subtree, tied_outputs
from senone.interfaces import BLANK, POSITIONS, Alignment, Batch, Epoch, Tally, Units
from senone.language.pieces import Pieces
from senone.language.text import Normalizer, TextOptions
from senone.neural.labels import train_pieces
from senone.recognition.timing import Clock, spelled_words
from test_graphs import random_units

BLOCK = {"use": "dnn", "size": 6, "layers": 1, "window": 3, "dropout": 0, "activation": "tanh"}
MONOPHONES = Units(PHONES, monophone_tree(len(PHONES), 3), np.full(18, 0.5, "f4"), 100.0)
LABELS = [[3, 3, 4], [], [5]]


def ctc_case():
    model, loss, given = network(BLOCK), make("loss", "ctc", units="phones"), utterances(5, 3, 4)
    loss.prepare(model, task())
    alignments = [even_alignment(np.array(own) * POSITIONS, 9, 2) for own in LABELS]
    return model, loss, given, Batch(*packed(given), alignments, [None] * 3)


def hybrid_case(**options):
    model = network(BLOCK)
    loss = make("loss", "cross-entropy", **options)
    given = utterances(30, 12)
    loss.prepare(model, task(source=MONOPHONES))
    alignments = [even_alignment(np.array([12, 16]), len(features), 3) for features in given]
    return model, loss, given, Batch(*packed(given), alignments, [None] * 2)


def collapse(path):
    return [label for label, _ in itertools.groupby(path) if label != BLANK]


def scores(model, features):
    return np.concatenate([*model.head.score(features)])


def test_ctc_is_the_sum_over_every_path_that_collapses_to_the_labels():
    model, loss, given, batch = ctc_case()
    expected = 0.0
    for features, labels in zip(given, LABELS, strict=True):
        table = scores(model, features)
        paths = itertools.product(range(len(PHONES)), repeat=len(table))
        fitting = [
            table[range(len(table)), path].sum() for path in paths if collapse(path) == labels
        ]
        expected += np.logaddexp.reduce(fitting)
    assert loss.judge(model, batch).objective == pytest.approx(expected, abs=1e-4)


def test_cross_entropy_is_the_log_posterior_of_the_aligned_states():
    model, loss, given, batch = hybrid_case()
    table = np.concatenate([scores(model, features) for features in given])
    states = np.repeat(*aligned_outputs(batch.alignments, MONOPHONES.tree))
    tally = loss.judge(model, batch)
    assert tally.objective == pytest.approx(table[range(42), states].sum(), abs=1e-3)
    assert (tally.correct, tally.judged) == ((table.argmax(axis=1) == states).sum(), 42)


@pytest.mark.parametrize("case", [ctc_case, hybrid_case, lambda: hybrid_case(smoothing=0.2)])
def test_the_gradient_matches_finite_differences(case):
    model, loss, _, batch = case()
    tally, chance = Tally({}), torch.Generator().manual_seed(0)
    loss.add(model, Epoch(), batch, tally)
    for weight in model.weights.parameters():
        direction, ends = torch.randn(weight.shape, generator=chance), []
        for change in (1e-3, -2e-3, 1e-3):
            weight.data += change * direction
            ends.append(loss.judge(model, batch).objective)
        slope = -(ends[0] - ends[1]) / 2e-3 / tally.count
        assert slope == pytest.approx((weight.grad * direction).sum().item(), abs=0.01, rel=0.01)


def test_priors_are_divided_out_and_an_unheard_state_gains_nothing_by_it():
    model, loss, given, _ = hybrid_case()
    posteriors = scores(model, given[0])
    long_a = Alignment(np.array([PAUSE, 12]), np.array([[10, 10, 10], [40, 20, 10]]))
    loss.begin(model, Epoch(), [long_a] * 10)
    gain = (scores(model, given[0]) - posteriors)[0]
    assert gain[10] - gain[9] == pytest.approx(np.log(2), abs=1e-4)
    assert gain[15] < gain[0] + 1
    assert model.head.units.loops[9] > model.head.units.loops[11] > 0.8


def test_a_subsampled_hybrid_may_skip_states():
    model = network({"use": "subsample"}, BLOCK)
    make("loss", "cross-entropy").prepare(model, task(source=MONOPHONES))
    assert (model.head.units.topology, model.head.frames(10)) == ("skipping", 4)
    assert hybrid_case()[0].head.units.topology == "strict"


def test_phones_in_context_are_tied_as_their_middle_states_are():
    tree = random_units(np.random.default_rng(0), 3).tree
    contexts = np.array([*itertools.product(range(24), range(6), range(6))], np.int32)
    labels = tied_outputs(subtree(tree, [1]), contexts)[:, 0]
    pairs = set(zip(labels, tied_outputs(tree, contexts)[:, 1], strict=True))
    assert sorted(label for label, _ in pairs) == [*range(len({state for _, state in pairs}))]
    assert len(pairs) > len(PHONES)
    assert labels[0] == BLANK


def test_words_are_split_as_sentencepiece_splits_them(monkeypatch):
    rng, made, real = np.random.default_rng(0), [], sentencepiece.SentencePieceProcessor
    monkeypatch.setattr(
        sentencepiece,
        "SentencePieceProcessor",
        lambda **given: made.append(real(**given)) or made[0],
    )
    syllables = ["ka", "to", "mi", "ren", "sé", "u", "lo"]
    words = ["▁" + "".join(rng.choice(syllables, rng.integers(1, 5))) for _ in range(600)]
    pieces = Pieces(train_pieces(Counter(words[:500]), 40))
    assert 20 < len(pieces.scores) <= 40
    for word in words:
        ours, theirs = pieces.split(word), made[0].encode(word.replace("▁", " "), out_type=str)
        assert "".join(ours) == word
        assert sum(map(pieces.scores.get, ours)) == pytest.approx(
            sum(map(pieces.scores.get, theirs)), abs=1e-4
        )
    assert pieces.split("▁xyz") is None


@pytest.mark.parametrize(
    ("text", "spaces", "frames", "expected"),
    [
        ("all a", True, "-▁aal-ll-▁a-", [("all", 2, 8), ("a", 10, 11)]),
        ("o'a", True, "▁o'a", [("o'a", 1, 4)]),
        ("한", True, "▁\u1112\u1161\u11ab", [("한", 1, 4)]),
        ("你 好", False, "你你-好-", [("你", 0, 2), ("好", 3, 4)]),
    ],
)
def test_greedy_decoding_spells_words_with_their_times(text, spaces, frames, expected):
    normalizer = Normalizer.fit(TextOptions(spaces=spaces), [text])
    model = network(BLOCK)
    spellings = Counter(map(normalizer.spelling, normalizer.words(text)))
    make("loss", "ctc").prepare(model, task(spellings=spellings))
    units = model.head.units
    table = np.eye(units.outputs, dtype="f4")[
        [0 if x == "-" else units.phones.index(x) for x in frames]
    ]
    search = make("decoder", "greedy").start(units)
    for chunk in (table[:3], table[3:]):
        search.feed(chunk)
    words = spelled_words(search.best(), len(frames), units, normalizer, Clock(0, 1))
    assert [(word.word, word.start, word.end) for word in words] == expected


def test_a_new_alphabet_keeps_the_weights_of_the_characters_it_shares():
    old, new = network(BLOCK, seed=1), network(BLOCK, seed=2)
    make("loss", "ctc").prepare(old, task(spellings={"▁bc": 1}))
    make("loss", "ctc").prepare(new, task(spellings={"▁ac": 1}))
    assert new.take_weights(old) is None
    same = (new.head.linear.weight == old.head.linear.weight).all(dim=1)
    assert [unit for unit, kept in zip(new.head.units.phones, same, strict=True) if not kept] == [
        "a"
    ]


def test_one_frame_in_three_gives_the_whole_objective_on_average_and_dev_all_of_it():
    model, loss, _, batch = hybrid_case(one_in=3)
    whole, tallies = hybrid_case()[1].judge(model, batch).objective, [Tally({}) for _ in range(200)]
    for seed, tally in enumerate(tallies):
        loss.add(model, Epoch(), replace(batch, seed=seed), tally)
    sampled = np.array([tally.objective for tally in tallies])
    assert abs(sampled.mean() - whole) < 0.3 * sampled.std() and tallies[0].count == 42
    assert loss.judge(model, batch).objective == whole
