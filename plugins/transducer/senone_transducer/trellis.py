"""Sums over the paths through a (time, place) grid of blanks and labels.

    α(t, u) = α(t - 1, u) · blank(t - 1, u) + α(t, u - 1) · label(t, u - 1)

Each move adds 1 to t + u. So with those diagonals as its frames, this is a walk along a chain.
"""

from functools import lru_cache

import torch
from torch import Tensor

from senone.graph.drafting import Draft
from senone.interfaces import Graph
from senone.neural.path_sums import NEVER, log_sums


def grid_sums(moves: Tensor, frames: Tensor, counts: Tensor) -> Tensor:
    """`moves` is (batch, time, places, 2): the log probabilities of blank and the next label."""
    batch, time, places, _ = moves.shape
    steps = torch.arange(time + places - 1, device=moves.device)
    times = steps[:, None] - steps[:places]
    diagonals = moves.gather(1, times.clamp(0, time - 1)[None, ..., None].expand(batch, -1, -1, 2))
    outside = (times < 0) | (times >= frames[:, None, None])
    scores = diagonals.masked_fill(outside[..., None], 100 * NEVER).flatten(2)
    return log_sums([*map(_chain, counts.tolist())], scores, frames + counts)


@lru_cache(1000)
def _chain(labels: int) -> Graph:
    draft = Draft()
    states = draft.states(labels + 1)
    draft.add(states, states, 2 * states)
    draft.add(states[:-1], states[1:], 2 * states[:-1] + 1)
    draft.final[-1] = 0
    return draft.graph()
