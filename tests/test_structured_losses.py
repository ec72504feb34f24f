import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from rapidfuzz.distance import Levenshtein

from enumeration import (
    BLOCK,
    alone,
    assert_matches,
    case,
    graph_paths,
    log_sum,
    segmentations,
    sequences,
)
from networks import PHONES, make, network, task
from senone.errors import SenoneError
from senone.hmm.alignment import even_alignment
from senone.hmm.tree import aligned_outputs
from senone.interfaces import Alignment, Epoch, Tally
from senone.neural.layers import Padding
from senone.neural.loss import Multitask
from senone_attention.products import Products
from senone_ctc.grams import choose_grams
from test_neural_losses import MONOPHONES, collapse

SAID, LENGTHS = [[3, 3], [], [5, 4, 3]], [4, 2, 3]
SMALL = {"units": "phones", "size": 8}


def whole(encoded):
    return encoded[None], Padding(torch.tensor([len(encoded)]), len(encoded))


def transducer_paths(table, labels):
    """`table` is (time, place, outputs)."""
    for times in itertools.combinations_with_replacement(range(len(table)), len(labels)):
        blanks = sum(table[t, sum(at <= t for at in times), 0] for t in range(len(table)))
        yield blanks + sum(table[t, u, labels[u]] for u, t in enumerate(times))


def joiner_tables(networks, encoded, labels):
    predictions = networks.predict(torch.tensor([[0, *labels]]))[0]
    guide = networks.guide_frames(encoded)[:, None] + networks.guide_labels(predictions)
    return networks.join(networks.from_frames(encoded)[:, None], predictions), guide.log_softmax(2)


@pytest.mark.parametrize("context", [None, 1, 2])
def test_the_transducer_sums_over_every_alignment(context):
    model, loss, batch = case("transducer", SAID, LENGTHS, context=context, dropout=0, **SMALL)
    expected = 0
    for encoded, labels in zip(alone(model, batch), SAID, strict=True):
        joined, guide = joiner_tables(model.head.module, encoded, labels)
        expected += log_sum(transducer_paths(joined, labels))
        expected += loss.options.guide_weight * log_sum(transducer_paths(guide, labels))
    assert_matches(model, loss, batch, expected)


def test_a_joiner_trained_in_a_narrow_band_holds_on_the_whole_grid():
    said = [[3, 4, 5, 3, 5, 4, 4, 3]]
    model, loss, batch = case("transducer", said, [24], band=3, dropout=0, **SMALL)
    optimizer = torch.optim.Adam(model.weights.parameters(), 0.03)
    for _ in range(140):
        loss.add(model, Epoch(), batch, Tally({}))
        optimizer.step()
        optimizer.zero_grad()
    given = *whole(*alone(model, batch)), [np.array(*said)]
    banded = model.head.log_probabilities(*given).item()
    model.head.band = 9
    assert -1 < banded < model.head.log_probabilities(*given).item() < 0
    assert loss.judge(model, batch).correct == 8


def test_the_transducers_memory_does_not_grow_as_frames_times_labels_times_vocabulary():
    facts = {"spellings": {"".join(map(chr, range(200, 700))): 1}}
    model, loss, batch = case("transducer", [[*range(3, 63)]], [120], facts, size=8)
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda x: sizes.append(x.numel()) or x, lambda x: x
    ):
        loss.add(model, Epoch(), batch, Tally({}))
    assert max(sizes) <= 120 * loss.options.band * 503


def segment_scores(head, encoded):
    table = head.module(encoded[None])[0]
    ways = segmentations(len(encoded), head.units.longest, len(PHONES))
    return [(way, sum(table[start, n - 1, label] for start, n, label in way)) for way in ways]


def frames_of(way):
    return [label for _, length, label in way for _ in range(length)]


@pytest.mark.parametrize("criterion", ["likelihood", "hinge", "marginal-hinge"])
def test_the_segmental_crf_weighs_every_segmentation(criterion):
    said, lengths = [[3, 3], [], [5]], [3, 2, 3]
    model, loss, batch = case("scrf", said, lengths, longest=0.02, criterion=criterion, **SMALL)
    combine, expected = max if criterion == "hinge" else log_sum, 0
    for encoded, labels in zip(alone(model, batch), said, strict=True):
        scored = segment_scores(model.head, encoded)
        right = [(w, s) for w, s in scored if [*np.trim_zeros([x for *_, x in w])] == labels]
        shares = torch.stack([score for _, score in right]).detach()
        shares = (shares * (1e6 if criterion == "hinge" else 1)).softmax(0).numpy()
        truths = np.array([frames_of(way) for way, _ in right])
        margin = criterion != "likelihood"
        rivals = (s + margin * shares @ (truths != frames_of(w)).sum(axis=1) for w, s in scored)
        expected += combine(score for _, score in right) - combine(rivals)
    assert_matches(model, loss, batch, expected)


def test_the_sampled_normaliser_is_near_the_exact_one():
    facts = {"spellings": {f"▁{number}": 1 for number in range(200)}}
    given = "scrf", [[5, 9]], [6], facts, 1
    model, exact, batch = case(*given, units="words", longest=0.03, size=8)
    sampled, found = case(*given, units="words", samples=40)[1], []
    for seed in range(30):
        sampled.add(model, Epoch(), replace(batch, seed=seed), tally := Tally({}))
        found.append(tally.objective)
    truth = exact.judge(model, batch).objective
    assert np.std(found) > 0.01
    assert np.mean(found) == pytest.approx(truth, abs=0.3)
    assert sampled.judge(model, batch).objective == truth


def test_the_linear_chain_weighs_every_labelling():
    model, loss, batch = case("crf", [[3]], [3], {"source": MONOPHONES})
    batch = replace(batch, alignments=[Alignment(np.array([12, 16]), np.array([[1, 1], [1, 0]]))])
    scorer, (encoded,) = model.head.module, alone(model, batch)
    begins, continues = scorer.linear(encoded).chunk(2, 1)

    def score(path):
        total, phone = 0, 0
        for frame, begun in enumerate(path):
            if begun is None:
                total = total + continues[frame, phone]
            else:
                total = (
                    total + begins[frame, begun] + scorer.transitions[begun, phone * (begun > 2)]
                )
                phone = begun
        return total

    paths = itertools.product(range(6), *[[None, *range(6)]] * 2)
    assert_matches(model, loss, batch, score([3, None, 4]) - log_sum(map(score, paths)))
    outputs = aligned_outputs(batch.alignments, model.head.units.tree)
    searched = next(model.head.score(batch.features))[range(3), np.repeat(*outputs)].sum()
    normalisers = scorer.linear(encoded).logsumexp(1).sum()
    assert searched == pytest.approx((score([3, None, 4]) - normalisers).item(), abs=1e-4)


def test_gram_ctc_sums_over_every_way_to_cut_the_text():
    facts = {"spellings": {"aab": 10, "ba": 1}}
    assert choose_grams(facts["spellings"], 5, 2) == ["a", "b", "aa", "ab"]
    model, loss, batch = case("gram-ctc", [[5, 6], [3, 3]], [4, 3], facts)
    expected, names = 0, model.head.units.phones
    for encoded, text in zip(alone(model, batch), ["aaab", "aa"], strict=True):
        table = model.head.log_softmax(encoded)
        paths = itertools.product(range(len(names)), repeat=len(table))
        fitting = (p for p in paths if "".join(names[n] for n in collapse(p)) == text)
        expected += log_sum(table[range(len(table)), path].sum() for path in fitting)
    assert_matches(model, loss, batch, expected)


@pytest.mark.parametrize("decoder", ["location", "transformer"])
def test_attention_is_the_product_of_its_steps(decoder):
    options = {"decoder": decoder, "dropout": 0, "smoothing": 0.2, "heads": 2}
    model, loss, batch = case("attention", SAID, LENGTHS, **options, **SMALL)
    module, expected = model.head.module, 0
    for encoded, labels in zip(alone(model, batch), SAID, strict=True):
        memory, state = module.remember(*whole(encoded)), ()
        for before, label in itertools.pairwise([0, *labels, 0]):
            logits, _, state = module(memory, torch.tensor([[before]]), state)
            expected -= torch.nn.functional.cross_entropy(
                logits[0], torch.tensor([label]), label_smoothing=0.2
            )
    assert_matches(model, loss, batch, expected)


def test_a_matrix_used_at_every_step_gets_the_whole_gradient():
    def looped(matrix, offsets):
        products, value = Products(matrix, offsets), offsets[0].detach()
        for _ in offsets:
            value = products.next(value).tanh()
        return value

    for batch in ((), (2,)):
        matrix, offsets = (
            torch.randn(*shape).double() for shape in ((*batch, 3, 3), (4, *batch, 2, 3))
        )
        assert torch.autograd.gradcheck(looped, (matrix.requires_grad_(), offsets))


def test_scheduled_sampling_sets_in_as_training_goes_on():
    model, loss, batch = case("attention", [[3, 4, 5] * 4], [20], sampling=0.9, dropout=0, **SMALL)
    found = []
    for progress in (0, 0.5):
        loss.add(model, Epoch(), replace(batch, progress=progress), tally := Tally({}))
        found.append(tally.objective)
    assert found[0] == pytest.approx(loss.judge(model, batch).objective) != found[1]


def path_scores(graph, table):
    paths = [*graph_paths(graph, len(table))]
    inputs, costs = np.array([p for p, _ in paths]), torch.tensor([cost for _, cost in paths])
    return inputs, table[np.arange(len(table)), inputs].sum(1) - costs


def test_lattice_free_mmi_weighs_the_transcript_against_every_path():
    options = {"tolerance": 0.01, "beam": 1e3, "smoothing": 0.25}
    model, loss, batch = case("lf-mmi", [[3], [4]], [5, 3], {"source": MONOPHONES}, **options)
    loss.begin(model, Epoch(), batch.alignments)
    expected = 0
    for encoded, alignment in zip(alone(model, batch), batch.alignments, strict=True):
        table, right = model.head.log_softmax(encoded), []
        ends = alignment.durations.sum(axis=1).cumsum()
        for cuts in itertools.combinations(range(1, len(table)), 2):
            if np.abs(cuts - ends[:2]).max() <= 1:
                durations = np.column_stack([[1] * 3, np.diff([0, *cuts, len(table)]) - 1])
                path = np.repeat(
                    *aligned_outputs(
                        [replace(alignment, durations=durations)], model.head.units.tree
                    )
                )
                right += [table[range(len(table)), [first, *path[1:]]].sum() for first in (0, 1)]
        expected += log_sum(right) - 0.75 * path_scores(loss.graph, table)[1].logsumexp(0)
    assert_matches(model, loss, batch, expected)


def retraining(old, use, **options):
    model, loss = network(BLOCK, retrained=old), make("loss", use, **options)
    loss.prepare(model, task())
    assert model.take_weights(old) is None
    return model, loss


@pytest.mark.parametrize(
    ("first", "options"),
    [("cross-entropy", {"topology": "skipping"}), ("ctc", {"units": "cd-phones"})],
)
def test_smbr_is_the_mean_accuracy_of_every_path(first, options):
    old, first_loss, batch = case(first, [[3], [4]], [3, 3], {"source": MONOPHONES}, **options)
    longer = [
        even_alignment(one.phones[1:2], 30, old.head.units.states) for one in batch.alignments
    ]
    first_loss.begin(old, Epoch(), longer)
    model, loss = retraining(old, "smbr", acoustic_scale=0.7, beam=1e3)
    loss.begin(model, Epoch(), batch.alignments)
    head, expected = model.head, 0
    assert head.log_priors.any()
    for encoded, alignment in zip(alone(model, batch), batch.alignments, strict=True):
        table = head.log_softmax(encoded) - head.prior_scale * torch.tensor(head.log_priors)
        inputs, scores = path_scores(loss.graph, 0.7 * table)
        right = (inputs == np.repeat(*aligned_outputs([alignment], head.units.tree))).sum(axis=1)
        expected += scores.softmax(0) @ torch.tensor(right).float()
    assert_matches(model, loss, batch, expected)


@pytest.mark.parametrize(
    ("first", "options"), [("ctc", {}), ("attention", {"dropout": 0, "size": 8})]
)
def test_mbr_is_the_mean_error_of_the_best_hypotheses(first, options):
    said = [[3, 4], [5]]
    old, _, batch = case(first, said, [2, 2], sharpness=2, units="phones", **options)
    model, loss = retraining(old, "mbr", nbest=30, scale=0.6)
    loss.decoder.options = loss.decoder.options.model_copy(update={"end_margin": 1e3})
    expected, rivals = 0, sequences(2)
    for encoded, labels in zip(alone(model, batch), said, strict=True):
        possible = [own for own in rivals if first != "ctc" or len(own) == len(set(own))]
        scores = torch.cat(
            [
                model.head.log_probabilities(*whole(encoded), [np.array(own, int)])
                for own in possible
            ]
        )
        best = scores.argsort(descending=True)[:30]
        errors = torch.tensor(
            [float(Levenshtein.distance([x for x in possible[n] if x > 2], labels)) for n in best]
        )
        expected -= (0.6 * scores[best]).softmax(0) @ errors
    assert_matches(model, loss, batch, expected)


def test_several_losses_are_summed_by_their_weights():
    model, attention, batch = case("attention", SAID, [5, 2, 3], weight=0.7, **SMALL)
    ctc = make("loss", "ctc", units="phones", weight=0.2)
    (both := Multitask([attention, ctc])).prepare(model, task())
    plain = (make("loss", use, units="phones").judge(model, batch) for use in ("attention", "ctc"))
    expected = np.dot([tally.objective for tally in plain], [0.7, 0.2])
    assert both.judge(model, batch).objective == pytest.approx(expected)
    assert [*model.heads] == ["attention", "ctc"] and model.head.units.topology == "ctc"
    with pytest.raises(SenoneError, match="same units"):
        Multitask([ctc, make("loss", "scrf")]).prepare(model, task(spellings={"▁a": 1}))


@pytest.mark.parametrize("use", ["attention", "transducer", "scrf", "ctc"])
def test_a_head_is_made_again_from_its_state_alone(use):
    options = {"units": "phones"} if use == "ctc" else SMALL
    model, loss, batch = case(use, SAID, [5, 2, 3], **options)
    (again := type(model)(model.blocks)).restore(model.state(), 1)
    assert type(again.head) is type(model.head)
    assert loss.judge(again, batch) == loss.judge(model, batch)
