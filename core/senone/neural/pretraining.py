"""Greedy layer-wise pretraining (Bengio et al., 2007), by denoising (Vincent et al., 2008)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from senone.interfaces import Batch, Epoch

from .encoder import Encoder

CORRUPTED_SHARE = 0.2


@dataclass(frozen=True)
class PretrainingEpoch(Epoch):
    layer: int = 0


def pretrainable(encoder: Encoder) -> list[int]:
    """The layers that have weights and keep the frame rate."""
    layers = enumerate(encoder.stack)
    return [number for number, layer in layers if layer.stride == 1 and [*layer.parameters()]]


def reconstruction(
    encoder: Encoder, number: int, decoder: nn.Module, batch: Batch
) -> tuple[Tensor, int]:
    """Minus the squared error with which a layer's input is recovered from its output, summed
    over so many frames. The layers below it stay as they are."""
    encoder.layers[:number].eval()
    with torch.no_grad():
        frames, padding = encoder.forward(batch.features, batch.lengths, number)
    corrupted = frames * (torch.rand_like(frames) > CORRUPTED_SHARE)
    recovered = decoder(padding.real(encoder.stack[number](corrupted, padding)))
    return -(recovered.float() - padding.real(frames)).square().mean(1).sum(), len(recovered)
