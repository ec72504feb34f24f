"""A batch's scores on the device, and the frames of them that need searching."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from senone.interfaces import Array, Floats


@dataclass(frozen=True)
class Scores:
    values: Tensor
    """(frames, outputs), an utterance after another."""
    frame_bounds: Array
    rows: Tensor
    """The frames that are searched."""
    row_bounds: Tensor

    def searched_frames(self, utterance: int) -> Array:
        first, end = self.frame_bounds[utterance : utterance + 2]
        return np.append(self._own_rows(utterance), end).astype(np.int32) - np.int32(first)

    def searched_scores(self, utterance: int) -> Floats:
        rows = torch.as_tensor(self._own_rows(utterance), device=self.values.device)
        return self.values[rows].cpu().numpy()

    def _own_rows(self, utterance: int) -> Array:
        rows, bounds = self._on_host
        return rows[bounds[utterance] : bounds[utterance + 1]]

    @cached_property
    def _on_host(self) -> tuple[Array, Array]:
        return self.rows.cpu().numpy(), self.row_bounds.cpu().numpy()


def prepared(values: Tensor, lengths: Array, shift: Floats | None, margin: float | None) -> Scores:
    """With a `margin`, a frame is skipped if one output beats the rest by that much both in it and
    in the frame before, as on the CPU."""
    frame_bounds = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
    bounds = torch.as_tensor(frame_bounds, device=values.device)
    if shift is not None:
        values = values[:, : len(shift)] + torch.tensor(shift, device=values.device)
    if margin is None or values.shape[1] < 2:
        rows = torch.arange(len(values), device=values.device)
        return Scores(values.contiguous(), frame_bounds, rows, bounds)
    peaks, best = values.max(dim=1)
    is_sure = (values > (peaks - margin)[:, None]).sum(dim=1) == 1
    is_repeat = is_sure & is_sure.roll(1) & (best == best.roll(1))
    is_repeat[torch.as_tensor(frame_bounds[:-1][lengths > 0], device=values.device)] = False
    rows = (~is_repeat).nonzero()[:, 0]
    return Scores(values.contiguous(), frame_bounds, rows, torch.searchsorted(rows, bounds))
