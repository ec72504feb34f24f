"""The forward-backward algorithm as a function that torch can differentiate."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from senone.graph.drafting import arc_sources
from senone.graph.forward_backward import forward_backward
from senone.interfaces import Graph

from .layers import Padding

NEVER = -1e4
"""The score of what may not happen. It is finite, so that no gradient becomes NaN."""
FRAMES_AT_ONCE = 32


def log_sums(
    graphs: Sequence[Graph], scores: Tensor, lengths: Tensor, beam: float = np.inf
) -> Tensor:
    """(batch,) in float64: log Σ exp(scores - costs) over the paths of each utterance's graph.

    `scores` is (batch, time, outputs), and the graphs have no epsilon arcs. Only a CPU prunes.
    """
    scores = scores if scores.dtype == torch.float64 else scores.float()
    if not scores.is_cpu:
        return dense_log_sums(graphs, scores, lengths)
    return _SparseSums.apply(scores, graphs, lengths.tolist(), beam)  # type: ignore[no-untyped-call,no-any-return]


def occupancies(
    graphs: Sequence[Graph], scores: Tensor, lengths: Tensor, beam: float = np.inf
) -> Tensor:
    """The probability that each score is used."""
    with torch.enable_grad():
        scores = scores.detach().requires_grad_()
        return torch.autograd.grad(log_sums(graphs, scores, lengths, beam).sum(), scores)[0]


def dense_log_sums(graphs: Sequence[Graph], scores: Tensor, lengths: Tensor) -> Tensor:
    """For a GPU: the same recursion over all arcs at once, which autograd takes backwards."""
    counts = [len(graph.final) for graph in graphs]
    firsts, arc_counts = np.cumsum([0, *counts[:-1]]), [len(graph.arcs) for graph in graphs]
    arcs, batch = np.concatenate([graph.arcs for graph in graphs]), np.arange(len(graphs))
    shifts, rows = np.repeat(firsts, arc_counts), np.repeat(batch, arc_counts)
    sources, targets, columns, owners, starts, costs, final = (
        torch.as_tensor(np.ascontiguousarray(array), device=scores.device)
        for array in (
            np.concatenate([*map(arc_sources, graphs)]) + shifts,
            arcs["target"] + shifts,
            arcs["input"] + rows * scores.shape[2],
            np.repeat(batch, counts),
            firsts,
            arcs["cost"],
            np.concatenate([graph.final for graph in graphs]).clip(max=-NEVER * 1e6),
        )
    )

    def advance(alphas: Tensor, frames: Tensor, real: Tensor) -> Tensor:
        for frame, is_real in zip(frames, real, strict=True):
            onward = _log_add(alphas[sources] - costs + frame[columns], targets, len(alphas))
            alphas = onward.where(is_real[owners], alphas)
        return alphas

    alphas = torch.full_like(final, NEVER * 1e6, dtype=torch.float64).index_fill(0, starts, 0)
    frames, real = scores.transpose(0, 1).flatten(1), Padding(lengths, scores.shape[1]).mask
    parts = frames.split(FRAMES_AT_ONCE), real[..., 0].T.split(FRAMES_AT_ONCE)  # type: ignore[no-untyped-call]
    for part in zip(*parts, strict=True):
        alphas = checkpoint(advance, alphas, *part, use_reentrant=False)
    return _log_add(alphas - final, owners, len(graphs))


def _log_add(terms: Tensor, groups: Tensor, count: int) -> Tensor:
    peaks = terms.new_full((count,), NEVER * 1e6).scatter_reduce(0, groups, terms.detach(), "amax")
    sums = terms.new_full((count,), 1e-30).index_add(0, groups, (terms - peaks[groups]).exp())
    return peaks + sums.log()


class _SparseSums(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, scores: Tensor, graphs: Sequence[Graph], lengths: list[int], beam: float
    ) -> Tensor:
        tables = scores.detach().contiguous().numpy()
        shares = np.zeros_like(tables if context.needs_input_grad[0] else tables[:, :0])
        context.shares = torch.from_numpy(shares)
        totals = [
            forward_backward(graph, table[:length], own, beam)
            for graph, table, own, length in zip(graphs, tables, shares, lengths, strict=True)
        ]
        return torch.tensor(totals, dtype=torch.float64)

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        return context.shares * slopes[0].to(context.shares.dtype)[:, None, None], None, None, None
