"""One side's factor of a layer's Fisher matrix: F = Rᵀ diag(d) R + ρ I, with R of low rank."""

import math

import torch
from torch import Tensor

HISTORY_ROWS, LEAST_SHARE, LEAST_VALUE = 2000, 1e-4, 1e-20


class Factor:
    def __init__(self, size: int, rank: int, smoothing: float, like: Tensor) -> None:
        self.size, self.rank, self.smoothing = size, min(rank, size - 1), smoothing
        start = torch.randn(size, self.rank, generator=torch.Generator().manual_seed(size))
        self.directions = torch.linalg.qr(start)[0].T.contiguous().to(like)
        self.values = like.new_zeros(self.rank + 1, dtype=torch.float64)
        """d, and then ρ."""
        self.sums = like.new_zeros(self.rank * size + 2)
        """Over the rows x that were seen: R xᵀx, then |x|², then 1."""
        self.prepare()

    def see(self, rows: Tensor) -> None:
        self.sums[:-2].view_as(self.directions).addmm_(self.directions @ rows.T, rows)
        self.sums[-2] += rows.square().sum()
        self.sums[-1] += len(rows)

    def learn(self) -> None:
        """A step of subspace iteration on T = η S + (1 - η) F, S being the rows' covariance.

        R T = U Σ Vᵀ gives the new directions Vᵀ and eigenvalues Σ, and ρ keeps the trace of T.
        """
        if not (self.sums[-1] and self.sums[-2]):
            return
        sums, count = self.sums.double(), float(self.sums[-1])
        values, floor = self.values[:-1], self.values[-1]
        share = -math.expm1(-count / HISTORY_ROWS) if floor else 1.0
        images = sums[:-2].view_as(self.directions) * (share / count)
        images += (1 - share) * (values + floor)[:, None] * self.directions
        trace = share * sums[-2] / count + (1 - share) * (values.sum() + self.size * floor)
        # The nudge keeps the directions orthonormal where the rows span fewer than there are.
        images += LEAST_SHARE * trace * self.directions
        squares, rotation = torch.linalg.eigh(images @ images.T)
        spreads = squares.clamp(min=LEAST_VALUE**2).sqrt()
        self.directions = (rotation.T @ images / spreads[:, None]).to(self.directions)
        spreads -= LEAST_SHARE * trace
        floor = ((trace - spreads.sum()) / (self.size - self.rank)).clamp(min=LEAST_VALUE)
        self.values = torch.cat([(spreads - floor).clamp(min=0), floor[None]])
        self.sums.zero_()
        self.prepare()

    def prepare(self) -> None:
        """(F + smoothing · mean eigenvalue · I)⁻¹ goes as I - Rᵀ diag(e) R. It is scaled
        so that rows with the covariance F keep their norm."""
        values, floor = self.values[:-1], self.values[-1].clamp(min=LEAST_VALUE)
        trace = values.sum() + self.size * floor
        shrinks = values / (values + floor + self.smoothing * trace / self.size)
        left = ((values + floor) * (1 - shrinks) ** 2).sum() + (self.size - self.rank) * floor
        self.shrunk = shrinks[:, None].to(self.directions) * self.directions
        self.scale = math.sqrt(trace / left)

    def apply(self, rows: Tensor) -> Tensor:
        """Times that inverse, in place."""
        return rows.addmm_(
            rows @ self.directions.T, self.shrunk, beta=self.scale, alpha=-self.scale
        )
