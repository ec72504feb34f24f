import numpy as np
import pytest
import torch

from enumeration import case
from networks import make, network, packed, task, utterances
from senone.hmm.alignment import even_alignment
from senone.interfaces import Batch, Epoch, Progress, Tally
from senone_natural_gradient.factor import Factor
from senone_natural_gradient.optimizer import _patches


def exact(rows, smoothing):
    """The smoothed inverse of the rows' covariance, scaled so that they keep their norm."""
    fisher = rows.T @ rows / len(rows)
    inverse = torch.linalg.inv(fisher + smoothing * fisher.diag().mean() * torch.eye(len(fisher)))
    return inverse * rows.norm() / (rows @ inverse).norm()


@pytest.mark.parametrize(("rank", "strong"), [(7, 8), (3, 3)])
def test_the_online_factor_reaches_the_exact_preconditioner(rank, strong):
    chance = torch.Generator().manual_seed(0)
    basis = torch.linalg.qr(torch.randn(4000, 8, generator=chance))[0]
    spreads = torch.cat([torch.linspace(9, 2, strong), torch.ones(8 - strong)])
    rows = basis * spreads @ torch.linalg.qr(torch.randn(8, 8, generator=chance))[0]
    factor = Factor(8, rank, 0.5, rows)
    for _ in range(60):
        factor.see(rows)
        factor.learn()
    torch.testing.assert_close(factor.apply(torch.eye(8)), exact(rows, 0.5), atol=2e-3, rtol=0)


def test_rows_that_span_few_directions_or_none_leave_the_factor_sound():
    factor = Factor(30, 20, 4, torch.zeros(1))
    for rows in (
        torch.zeros(5, 30),
        torch.ones(1, 30),
        1e-8 * torch.eye(30)[:2],
        1e6 * torch.eye(30)[:3],
    ) * 20:
        factor.see(rows)
        factor.learn()
    torch.testing.assert_close(
        factor.directions @ factor.directions.T, torch.eye(20), atol=1e-3, rtol=0
    )
    assert factor.apply(torch.eye(30)).isfinite().all()


def steps(model, loss, batch, optimizer, count):
    for _ in range(count):
        loss.add(model, Epoch(), batch, tally := Tally({}))
        optimizer.update(model, Epoch(), tally, Progress(0.5))


def test_a_layers_update_is_its_gradient_between_the_two_exact_inverses():
    model, loss, batch = case("ctc", [[3, 4], [5]], [40, 25], units="phones")
    options = {"lr": 1e-12, "period": 1, "smoothing": 1, "schedule": "constant", "max_change": 1e3}
    (optimizer := make("optimizer", "natural-gradient", **options)).begin(model)
    steps(model, loss, batch, optimizer, 300)
    layer, seen = model.head.linear, []
    encoded, padding = model.encoder.forward(batch.features, batch.lengths)
    sums = layer(encoded)
    model.head.log_softmax = lambda _: sums.log_softmax(2)
    seen += torch.autograd.grad(-loss.total(model, encoded, padding, batch) / 65, sums)
    del model.head.log_softmax
    slopes = padding.real(*seen)
    inputs = torch.nn.functional.pad(padding.real(encoded).detach(), (0, 1), value=1)
    expected = (slopes @ exact(slopes, 1)).T @ (inputs @ exact(inputs, 1))
    loss.add(model, Epoch(), batch, Tally({}))
    optimizer.reshape_gradients(1.0)
    found = torch.cat([layer.weight.grad, layer.bias.grad[:, None]], 1)
    torch.testing.assert_close(found, expected, atol=0.01 * expected.abs().max(), rtol=0)


def test_no_layer_changes_by_more_than_the_limit():
    model, loss, batch = case("ctc", [[3, 4], [5]], [40, 25], units="phones")
    (optimizer := make("optimizer", "natural-gradient", lr=1e3, max_change=0.2)).begin(model)
    before = torch.cat([weight.detach().flatten() for weight in model.head.linear.parameters()])
    steps(model, loss, batch, optimizer, 1)
    after = torch.cat([weight.detach().flatten() for weight in model.head.linear.parameters()])
    assert (after - before).norm().item() == pytest.approx(0.2, rel=1e-3)


def test_a_convolutions_patches_give_its_outputs():
    layer = torch.nn.Conv2d(2, 3, (3, 5), (2, 1), (2, 2), (2, 1), bias=False)
    outputs = layer(images := torch.randn(2, 2, 9, 6)).movedim(1, -1)
    places = torch.unravel_index(torch.arange(outputs[..., 0].numel()), outputs.shape[:-1])
    torch.testing.assert_close(
        _patches(layer, images, *places) @ layer.weight.flatten(1).T, outputs.flatten(0, 2)
    )


def mixed_case():
    blocks = (
        {"use": "cnn", "over": "time-frequency", "channels": 3},
        {"use": "lstm", "size": 4},
        {"use": "dnn", "size": 8},
    )
    model, loss = network(*blocks), make("loss", "ctc", units="phones")
    loss.prepare(model, task())
    alignments = [even_alignment(np.array(own), 20, 2) for own in ([12, 16], [20])]
    return model, loss, Batch(*packed(utterances(20, 14)), alignments, [None] * 2)


@pytest.mark.parametrize(
    "options",
    [
        {"use": "natural-gradient", "momentum": 0.5},
        {"use": "feedback-alignment"},
        {"use": "feedback-alignment", "feedback": "signs", "positive": 0.1},
        {"use": "feedback-alignment", "feedback": "discrete"},
    ],
)
def test_it_learns_and_goes_on_from_its_state_as_if_it_had_not_stopped(options):
    (model, loss, batch), (twin, *_) = mixed_case(), mixed_case()
    first = make("optimizer", **options)
    second = make("optimizer", **options)
    before = loss.judge(model, batch)
    first.begin(model)
    steps(model, loss, batch, first, 14)
    twin.restore(model.state(), 1)
    second.begin(twin)
    second.restore({name: array.copy() for name, array in first.state().items()}, 1)
    steps(model, loss, batch, first, 8)
    steps(twin, loss, batch, second, 8)
    assert (
        loss.judge(twin, batch).objective
        == loss.judge(model, batch).objective
        > before.objective / 2
    )
