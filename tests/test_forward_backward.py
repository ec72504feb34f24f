import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from enumeration import graph_paths, log_sum
from senone.graph.denominator import denominator, phone_ngrams
from senone.graph.drafting import Draft
from senone.hmm.alignment import even_alignment, phone_edges
from senone.hmm.tree import aligned_outputs, monophone_tree
from senone.interfaces import EPSILON, Alignment, Units
from senone.neural.path_sums import dense_log_sums, log_sums
from test_graphs import PHONES, random_units

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


def random_graph(rng):
    draft, count = Draft(), rng.integers(1, 5)
    states = draft.states(count)
    draft.add(0, 0, 0)
    draft.add(*rng.choice(states, (2, 6)), rng.integers(0, 3, 6), costs=rng.normal(size=6))
    draft.final[[0, rng.choice(states)]] = rng.normal(size=2)
    return draft.graph()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("method", [log_sums, dense_log_sums])
@pytest.mark.parametrize("seed", range(8))
def test_the_sum_and_its_gradient_are_those_of_all_paths(seed, method, device):
    rng = np.random.default_rng(seed)
    graphs, lengths = [random_graph(rng) for _ in range(3)], [4, 1, 3]
    scores = torch.tensor(3 * rng.normal(size=(3, 5, 3)), device=device, requires_grad=True)
    expected = torch.stack([
        log_sum(table[range(length), path].sum() - cost for path, cost in graph_paths(own, length))
        for own, table, length in zip(graphs, scores, lengths, strict=True)
    ])  # fmt: skip
    found = method(graphs, scores, torch.tensor(lengths, device=device))
    torch.testing.assert_close(found, expected)
    factors = found.new_tensor([1, -2, 0.5])
    torch.testing.assert_close(
        *(torch.autograd.grad(x @ factors, scores)[0] for x in (found, expected))
    )


def test_a_long_and_unlikely_transcript_matches_torchs_ctc():
    labels, draft = np.arange(300) % 7 + 1, Draft()
    inputs = np.insert(labels, range(301), 0)
    states = draft.states(len(inputs) + 1)
    draft.add(states[:-1], states[1:], inputs)
    draft.add(states[1:], states[1:], inputs)
    draft.add(states[:-2:2], states[2::2], labels)
    draft.final[-2:] = 0
    sums = torch.tensor(np.random.default_rng(0).normal(size=(1, 700, 8)), requires_grad=True)
    scores, length = (sums + 12 * torch.eye(8)[0]).log_softmax(2), torch.tensor([700])
    given = torch.tensor(labels)[None], length, torch.tensor([300])
    theirs = -torch.nn.functional.ctc_loss(scores.transpose(0, 1), *given, reduction="sum")
    expected = torch.autograd.grad(theirs, sums, retain_graph=True)[0]
    for method in (log_sums, dense_log_sums):
        (ours,) = method([draft.graph()], scores, length)
        assert ours.item() == pytest.approx(theirs.item()) and ours < -2000
        torch.testing.assert_close(
            torch.autograd.grad(ours, sums, retain_graph=True)[0], expected, atol=1e-6, rtol=0
        )


def test_a_graph_with_no_path_of_that_length_sums_to_nothing():
    draft = Draft()
    draft.add(*draft.states(2), 0)
    draft.final[1] = 0
    assert log_sums([draft.graph()], torch.zeros(1, 2, 1), torch.tensor([2])) == -np.inf


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_the_ngram_of_phones_has_their_relative_frequencies(order):
    rng = np.random.default_rng(order)
    texts = [tuple(rng.integers(0, 2, rng.integers(1, 5)).tolist()) for _ in range(600)]

    def ngrams(text):
        padded = ("s",) * (order - 1) + text + ("e",)
        return [padded[n : n + order] for n in range(len(text) + 1)]

    counts = Counter(ngram for text in texts for ngram in ngrams(text))
    totals = Counter(ngram[:-1] for text in texts for ngram in ngrams(text))
    paths = dict(graph_paths(phone_ngrams([np.array(text) for text in texts], order), 3))
    assert len(paths) == 8
    for text, cost in paths.items():
        assert cost == pytest.approx(
            -sum(np.log(counts[x] / totals[x[:-1]]) for x in ngrams(text)), abs=1e-5
        )


@pytest.mark.parametrize("in_context", [False, True])
def test_the_rivals_hold_every_stretch_of_the_training_alignments(in_context):
    rng = np.random.default_rng(0)
    plain = Units(PHONES, monophone_tree(len(PHONES), 2), np.full(12, 0.5, "f4"), 33.0)
    units = replace(random_units(rng, 2) if in_context else plain, topology="skipping")
    alignments = [even_alignment(rng.integers(12, 24, 4), 19, 2) for _ in range(6)]
    graph = denominator(alignments, units, 3)
    assert (graph.arcs["input"] != EPSILON).all()
    for alignment, (start, end) in itertools.product(alignments, [(0, 19), (7, 12)]):
        outputs = np.repeat(*aligned_outputs([alignment], units.tree))[start:end]
        table, length = torch.eye(units.outputs)[outputs].log()[None], torch.tensor([end - start])
        assert log_sums([graph], table, length) > -30
    unheard = torch.eye(units.outputs)[[~min(units.tree.roots[1])]].log()[None]
    assert log_sums([graph], unheard, torch.tensor([1])) == -np.inf


@pytest.mark.parametrize(
    ("lengths", "numbers", "edges"),
    [
        ([0, 3, 0, 2, 0], [1, 2, 3], [0, 3, 4, 5]),
        ([4, 0, 0, 1], [0, 1, 2, 3], [0, 2, 3, 4, 5]),
        ([1, 0, 1], [0, 2], [0, 1, 2]),
    ],
)
def test_a_phone_with_no_frames_gets_one_if_there_is_room(lengths, numbers, edges):
    found = phone_edges(Alignment(np.zeros(len(lengths), int), np.array(lengths)[:, None]))
    assert [part.tolist() for part in found] == [numbers, edges]
