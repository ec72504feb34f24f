import numpy as np
import pytest
import torch

from networks import make, network
from senone.interfaces import Epoch, Progress, Tally
from senone.neural.descent import learning_rate
from senone.training.selection import Selection
from senone_optimizers import SgdOptions

PLAIN = {"lr": 0.1, "schedule": "constant", "warmup": 0, "clip": None, "weight_decay": 0}
GRADIENTS = [0.5, -2.0, 0.25]


def descend(optimizer, model, gradients):
    for gradient in gradients:
        for weight in model.weights.parameters():
            weight.grad = torch.full_like(weight, gradient)
        optimizer.update(model, Epoch(), Tally({}), Progress(0.5))


def start(name, **options):
    """A matrix and a bias of one value each, both 1."""
    model, optimizer = network({"use": "subsample"}), make("optimizer", name, **PLAIN | options)
    model.weights["one"] = torch.nn.Linear(1, 1)
    for weight in model.weights.parameters():
        weight.data.fill_(1)
    optimizer.begin(model)
    return optimizer, model


def values(model):
    return [weight.item() for weight in model.weights.parameters()]


def by_hand(name):
    weight, mean, squares, steps = 1.0, 0.0, 0.0, 0.0
    for count, gradient in enumerate(GRADIENTS, 1):
        if name == "sgd":
            step = mean = 0.9 * mean + gradient
        elif name == "adagrad":
            squares += gradient**2
            step = gradient / squares**0.5
        elif name == "adadelta":
            squares = 0.95 * squares + 0.05 * gradient**2
            step = gradient * ((steps + 1e-6) / (squares + 1e-6)) ** 0.5
            steps = 0.95 * steps + 0.05 * step**2
        else:
            mean, squares = 0.9 * mean + 0.1 * gradient, 0.99 * squares + 0.01 * gradient**2
            step = mean / (1 - 0.9**count) / (squares / (1 - 0.99**count)) ** 0.5
        weight -= 0.1 * step
    return weight


@pytest.mark.parametrize("name", ["sgd", "adagrad", "adadelta", "adamw"])
def test_updates_follow_the_published_rule_even_across_a_checkpoint(name):
    (first, model), (second, _) = start(name), start(name)
    descend(first, model, GRADIENTS[:2])
    second.begin(model)
    second.restore(first.state(), 1)
    descend(second, model, GRADIENTS[2:])
    assert values(model) == pytest.approx([by_hand(name)] * 2, abs=1e-6)


def test_decay_spares_biases_and_clipping_limits_the_whole_step():
    optimizer, model = start("adamw", weight_decay=0.5)
    descend(optimizer, model, [0.0])
    assert values(model) == pytest.approx([0.95, 1])
    optimizer, model = start("sgd", clip=2)
    descend(optimizer, model, [100.0])
    assert values(model) == pytest.approx([1 - 0.1 * 2**0.5] * 2)


def test_a_nan_gradient_never_reaches_the_weights():
    optimizer, model = start("adamw")
    with pytest.raises(FloatingPointError):
        descend(optimizer, model, [np.nan])
    assert values(model) == [1, 1]


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("linear", 0.75),
        ("cosine", 0.8536),
        ("exponential", 0.3162),
        ("plateau", 0.25),
        ("constant", 1),
    ],
)
def test_the_rate_warms_up_and_then_follows_its_schedule(schedule, expected):
    options = SgdOptions(lr=1, schedule=schedule, warmup=0.2)
    assert learning_rate(options, Progress(0.1)) == pytest.approx(0.5)
    assert learning_rate(options, Progress(0.4, setbacks=2)) == pytest.approx(expected, abs=1e-4)


def test_the_best_epochs_are_averaged_and_the_stale_ones_counted():
    selection = Selection()
    for accuracy, value in [(0.1, 100), (0.5, 1), (0.4, 2), (0.2, 100)]:
        state = {"weight": np.array([value], "f4"), "tree": np.array([7])}
        selection.offer((accuracy, 0.0), state, room=2)
        selection = Selection.from_state(selection.state())
    mean, best = selection.candidates()
    assert (mean["weight"], mean["tree"], best["weight"]) == (1.5, 7, 1)
    assert (selection.stale, selection.setbacks) == (2, 2)


def test_muon_steps_equally_in_all_directions_even_across_a_checkpoint():
    model = network({"use": "dnn", "window": 5, "size": 20, "layers": 1})
    rng = np.random.default_rng(0)
    (matrix,) = (weight for weight in model.weights.parameters() if weight.dim() == 2)
    gradient = torch.tensor(rng.normal(size=(20, 50)) * np.geomspace(1, 0.05, 20)[:, None])
    state = {}
    for _ in range(2):
        optimizer = make("optimizer", "muon", **PLAIN, iterations=6)
        before = matrix.detach().clone()
        optimizer.begin(model)
        optimizer.restore(state, 1)
        matrix.grad = gradient.float()
        optimizer.update(model, Epoch(), Tally({}), Progress(0.5))
        state, step = optimizer.state(), (before - matrix).detach().double() / (0.1 * 0.2 * 50**0.5)
        left, _, right = torch.linalg.svd(gradient, full_matrices=False)
        torch.testing.assert_close(
            left.T @ step @ right.T, torch.eye(20).double(), atol=0.33, rtol=0
        )
    (momentum,) = (array for name, array in state.items() if name.endswith("momentum"))
    np.testing.assert_allclose(momentum, 0.19 * gradient, atol=1e-6)
