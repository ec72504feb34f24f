"""The contracts of blocks, and of the losses and optimizers of networks, for `senone.testing`."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from senone.interfaces import (
    TRAINED_HEADS,
    Array,
    Epoch,
    Options,
    Progress,
    Registration,
    Tally,
    Unstreamable,
)
from senone.plugins import installed
from senone.testing import samples
from senone.testing.samples import Make, reloaded, require, require_same, streamed
from senone.testing.statistics import scores

from .layers import Block, Layer, Padding, strided
from .network import Network

NUDGES = 1e-2, 1e-3, 1e-4
"""A large one may cross a step of the objective, and a small one drowns in rounding."""


class _Plain(Block[Options]):
    """It lowers the frame rate too, so that a block after it may raise that."""

    def __init__(self, stride: int = 1) -> None:
        super().__init__(Options())
        self.stride = stride

    def layers(self, size: int) -> Iterator[Layer]:
        yield _Tanh(size, self.stride)


class _Tanh(Layer):
    lookback = 0

    def __init__(self, size: int, stride: int) -> None:
        super().__init__()
        self.size = 16
        self.stride *= stride
        self.linear = nn.Linear(size, self.size)

    def forward(self, frames: Tensor, padding: Padding) -> Tensor:
        return self.linear.forward(frames[:, :: int(self.stride)]).tanh()


def check_model(make: Make, registration: Registration) -> None:
    model, given = _planned(_Plain(4), make()), samples.features((150, 1, 9, 64))
    encoder, lengths = model.encoder, np.array([*map(len, given)], np.int32)
    frames, padding = encoder.forward(np.concatenate(given), lengths)
    shape = len(given), padding.time, encoder.sizes[-1]
    require(
        frames.shape == shape, f"By its size and stride, {tuple(frames.shape)} should be {shape}."
    )
    with torch.no_grad():
        alone = [encoder.encode(own).numpy() for own in given]
        for row, own in zip(frames, alone, strict=True):
            require_same(
                row[: len(own)], own, "Padding, or the rest of the batch, changed a result."
            )
        if (reach := encoder.lookahead) is not None:
            kept = max(strided(100 - reach, encoder.strides[-1]) - 1, 0)
            early = encoder.encode(given[0][:100])[:kept]
            require_same(early, alone[0][:kept], "It looks further than its `lookahead`.")
        with suppress(Unstreamable):
            found = streamed(encoder.stream(), given[0], 7)
            require_same(found, alone[0], "Its stream differs. Is its `lookback` right?")
        other = reloaded(model, Network([_Plain(4), make()])).encoder.encode(given[0])
        require_same(other, alone[0], "Loading changed its output.")
    torch.autograd.backward(padding.real(frames).sin().sum())
    for name, weight in encoder.named_parameters():
        is_sound = weight.grad is not None and weight.grad.isfinite().all()
        require(is_sound or not weight.requires_grad, f"{name} has no finite gradient.")


def check_loss(make: Make, registration: Registration) -> None:
    before = None
    if TRAINED_HEADS in registration.needs:
        ctc = installed().find("loss", "ctc")
        before = _trained(ctc.create(ctc.registration.options.model_validate({"units": "phones"})))
    loss = make()
    model = _trained(loss, before)
    batch = samples.batch(model.head)
    whole = loss.judge(model, batch)
    require(
        np.isfinite(whole.objective) and whole.judged > 0, "It judged nothing, or not finitely."
    )
    apart = sum(loss.judge(model, samples.batch(model.head, [n])).objective for n in range(3))
    require_same(
        whole.objective, apart, "A batch's objective is not the sum of its utterances'.", 0.01
    )

    def objective(shift: float) -> float:
        with torch.no_grad():
            for weight, start, step in zip(weights, starts, steps, strict=True):
                weight.copy_(start + shift * step)
        loss.add(model, Epoch(), batch, tally := Tally({}))
        return tally.objective / tally.count

    loss.add(model, Epoch(), batch, Tally({}))
    weights = [weight for weight in model.weights.parameters() if weight.grad is not None]
    slopes = [-weight.grad for weight in weights if weight.grad is not None]
    norm = float(sum(slope.square().sum() for slope in slopes) ** 0.5)
    require(0 < norm < np.inf, f"The gradient's norm is {norm}.")
    starts, steps = [w.detach().clone() for w in weights], [slope / norm for slope in slopes]
    ratios = ((objective(nudge) - objective(-nudge)) / (2 * nudge * norm) for nudge in NUDGES)
    nearest = min(ratios, key=lambda ratio: abs(ratio - 1))
    require_same(nearest, 1.0, "The gradient is not that of the objective.", 0.03)
    other = reloaded(model, Network([_Plain()]))
    require_same(_outputs(model), _outputs(other), "Loading changed its head's scores.")


def check_optimizer(make: Make, registration: Registration) -> None:
    def error(model: Network, optimizer: Any, scale: float = 1.0) -> float:
        with model.computing(0):
            frames, padding = model.encoder.forward(np.concatenate(given), lengths)
            total = (padding.real(frames) - 0.5).square().sum(1).mean()
        torch.autograd.backward(total * scale)
        optimizer.update(
            model, Epoch(), Tally({}, -total.item(), int(lengths.sum())), Progress(0.5)
        )
        return total.item()

    given, lengths = samples.features(), np.array(samples.LENGTHS, np.int32)
    model, optimizer = _planned(_Plain(), _Plain()), make()
    optimizer.begin(model)
    errors = [error(model, optimizer) for _ in range(30)]
    require(errors[-1] < errors[0], "Thirty updates did not lower a simple error.")
    twin, second = reloaded(model, Network([_Plain(), _Plain()])), make()
    second.begin(twin)
    reloaded(optimizer, second)
    found = [[error(*own) for _ in range(3)] for own in ((model, optimizer), (twin, second))]
    require_same(found[0], found[1], "A checkpoint changed its next steps.", 1e-5)
    with suppress(FloatingPointError):
        error(model, optimizer, np.nan)
    is_finite = all(weight.isfinite().all() for weight in model.weights.parameters())
    require(is_finite, "A NaN gradient reached the weights. Raise FloatingPointError.")


def _planned(*blocks: Block[Any], **facts: Any) -> Network:
    model = Network(blocks)
    model.plan(samples.task(**facts))
    return model


def _trained(loss: Any, before: Network | None = None) -> Network:
    """With the loss's head, or that of the model before."""
    model = _planned(_Plain(), retrained=before)
    loss.prepare(model, samples.task())
    if before:
        with torch.no_grad():  # Or all hypotheses would be about as likely.
            for weight in before.weights.parameters():
                weight.mul_(4)
        model.take_weights(before)
    loss.begin(model, Epoch(), samples.batch(model.head).alignments)
    return model


def _outputs(model: Network) -> Array:
    if (head := model.head).scores_frames:
        return np.asarray(scores(model))
    with head.inferring():
        return head.scorer([head.encode(samples.features()[0])]).scores()
