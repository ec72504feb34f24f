"""Options that several neural components have. Registering them imports nothing heavy."""

from typing import Annotated, Literal

from pydantic import Field

from senone.interfaces import FRAME_SCORES, GRADIENTS, NETWORK, Options, Registration

Size = Annotated[int, Field(ge=1, le=8192)]
Depth = Annotated[int, Field(ge=1, le=64)]
Share = Annotated[float, Field(ge=0, le=0.9)]


def require_centre(width: int, noun: str) -> None:
    if width % 2 == 0:
        raise ValueError(f"A {noun} is centred on a frame. Use {width - 1} or {width + 1}")


class ActivationOptions(Options):
    activation: Literal["relu", "sigmoid", "tanh", "maxout"] = "relu"
    """Maxout keeps the larger of two sums, so it doubles a layer's weights."""
    norm: Literal["layer", "batch", "none"] = "layer"
    """What follows the activation."""
    dropout: Share = 0.1
    """The share of each layer's outputs that is dropped in training."""


class LossOptions(Options):
    weight: float = Field(1.0, gt=0, le=1000)
    """Its factor in a list of losses."""


class LabelOptions(LossOptions):
    """Of a loss that needs no alignments."""

    pieces: int = Field(200, ge=2, le=100_000)
    """The most pieces, if those are the units. There is always one for each character."""


class DescentOptions(Options):
    lr: float = Field(gt=0)
    """The highest learning rate."""
    schedule: Literal["linear", "cosine", "exponential", "plateau", "constant"] = "linear"
    """How it falls towards the limit of training. Plateau halves it when dev does not improve."""
    warmup: float = Field(0.1, ge=0, lt=1)
    """The share of training over which it first rises."""
    weight_decay: float = Field(0.0, ge=0)
    """For matrices and filters, but not for biases and norms."""
    clip: float | None = Field(1.0, gt=0)
    """The greatest norm of a batch's gradient, taken per frame."""


def block_registration(
    name: str, summary: str, factory: str, options: type[Options]
) -> Registration:
    return Registration("model", name, summary, factory, options, frozenset({NETWORK}))


def loss_registration(
    name: str,
    summary: str,
    factory: str,
    options: type[Options],
    needs: tuple[str, ...] = (),
    offers: tuple[str, ...] = (FRAME_SCORES,),
    decoder: str | None = None,
) -> Registration:
    """`offers` is what its head gives a decoder, and `decoder` the one that suits it best."""
    fits = frozenset({GRADIENTS, *offers}), frozenset({NETWORK, *needs})
    return Registration(
        "loss", name, summary, factory, options, *fits, {"decoder": decoder} if decoder else {}
    )


def optimizer_registration(
    name: str, summary: str, factory: str, options: type[Options]
) -> Registration:
    return Registration("optimizer", name, summary, factory, options, needs=frozenset({GRADIENTS}))
