"""For optimizers that take part in the passes through linear and convolutional layers."""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn

from .network import Network

Affine = nn.Linear | nn.Conv2d


def affine_layers(network: Network) -> dict[str, Affine]:
    """Those that are being trained, but for convolutions in groups."""
    return {
        name: layer
        for name, layer in network.weights.named_modules()
        if type(layer) in (nn.Linear, nn.Conv2d) and isinstance(layer, Affine)
        if layer.weight.requires_grad and getattr(layer, "groups", 1) == 1
    }


def rewire(layer: Affine, forward: Callable[[Callable[[Tensor], Tensor], Tensor], Tensor]) -> None:
    """`forward` gets the layer's own function and its input. Unlike torch's hooks, it also runs
    when a block calls the layer's `forward` directly."""
    layer.forward = partial(forward, partial(type(layer).forward, layer))  # type: ignore[method-assign,arg-type]
