import pytest
import torch

from networks import make, network
from senone.neural.rewiring import affine_layers


@pytest.mark.parametrize("feedback", ["uniform", "signs", "discrete"])
def test_errors_go_back_through_the_feedback_and_weights_learn_as_ever(feedback):
    model = network(
        {"use": "cnn", "over": "time-frequency", "stride": 2, "layers": 1},
        {"use": "dnn", "layers": 1},
    )
    (optimizer := make("optimizer", "feedback-alignment", feedback=feedback, positive=0.9)).begin(
        model
    )
    layers = affine_layers(model)
    assert len(layers) == 2
    for name, layer in layers.items():
        shape = (2, 1, 9, 10) if isinstance(layer, torch.nn.Conv2d) else (2, 5, layer.in_features)
        inputs, weight = torch.randn(shape, requires_grad=True), layer.weight
        slopes = torch.randn_like(outputs := layer.forward(inputs))
        found = torch.autograd.grad(outputs, (inputs, weight), slopes)
        matrix = (
            optimizer.feedback.get(name, weight.sign() * weight.abs().mean())
            .detach()
            .requires_grad_()
        )
        del layer.forward
        torch.testing.assert_close(outputs, layer(inputs))
        swapped = torch.func.functional_call(layer, {"weight": matrix}, inputs)
        torch.testing.assert_close(found, torch.autograd.grad(swapped, (inputs, matrix), slopes))
        assert (len(matrix.abs().unique()) == 1) == (feedback != "uniform")
        assert (matrix > 0).float().mean() == pytest.approx(
            0.5 if feedback == "discrete" else 0.9, abs=0.1
        )
