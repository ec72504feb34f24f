"""Scoring mixtures on a PyTorch device. Nothing imports this until one is asked for."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from senone.interfaces import Floats

from .mixtures import Mixtures

PRODUCTS_AT_ONCE = 1 << 26


def score_all(jobs: Sequence[tuple[Mixtures, Floats]], device: str) -> list[Tensor]:
    """Each utterance's frames, by its own mixtures."""
    found: dict[int, Tensor] = {}
    for mixtures in {id(own): own for own, _ in jobs}.values():
        frames = {number: x for number, (own, x) in enumerate(jobs) if own is mixtures}
        scores = _score(
            mixtures, torch.as_tensor(np.concatenate([*frames.values()]), device=device)
        )
        found.update(zip(frames, torch.split(scores, [*map(len, frames.values())]), strict=True))
    return [found[number] for number in range(len(jobs))]


def _score(mixtures: Mixtures, frames: Tensor) -> Tensor:
    coefficients = frames.new_tensor(mixtures.coefficients)
    owners = torch.tensor(mixtures.owners, device=frames.device)
    first = torch.tensor(mixtures.first, device=frames.device)
    scores = frames.new_empty((len(frames), len(first) - 1))
    for start in range(0, len(frames), length := max(PRODUCTS_AT_ONCE // len(owners), 1)):
        own = frames[start : start + length]
        products = coefficients @ torch.cat([own, own * own, torch.ones_like(own[:, :1])], 1).T
        peaks = torch.segment_reduce(products, "max", offsets=first)
        sums = torch.segment_reduce(products.sub_(peaks[owners]).exp_(), "sum", offsets=first)
        scores[start : start + length] = (peaks + sums.log()).T
    return scores
