"""The sum over all paths of a graph, and each score's share in it (Baum et al., 1970)."""

import numpy as np

from senone.interfaces import Array, Floats, Graph, Ints
from senone.kernels import kernel, step

NEGLIGIBLE = -24.0
"""The log of a share that is left out of a sum."""


def forward_backward(graph: Graph, scores: Array, shares: Array, beam: float = np.inf) -> float:
    """log Σ exp(scores - costs), over the paths that consume all of `scores`, (frames, outputs).

        α(t + 1, target) = log Σ exp(α(t, source) - cost + scores[t, input])

    The graph has no epsilon arcs. The derivative by each score is added to `shares`, unless that is
    empty. A state that lies more than `beam` behind the best of its frame is dropped.
    """
    return _sum_paths(graph.bounds, graph.arcs, graph.final, scores, shares, beam)


@kernel
def _sum_paths(
    bounds: Ints, arcs: Array, final: Floats, scores: Array, shares: Array, beam: float
) -> float:
    frames, count = len(scores), len(final)
    # The states that are alive in frame t, and their α, lie from starts[t] to starts[t + 1].
    starts = np.zeros(frames + 2, np.int64)
    states, alphas = np.zeros(4 * count, np.uint32), np.zeros(4 * count)
    peaks, sums, reached = np.full(count, -np.inf), np.zeros(count), np.empty(count, np.uint32)
    starts[1] = 1
    for frame in range(frames):
        first, end = starts[frame], starts[frame + 1]
        if end + count > len(states):
            states, alphas = np.concatenate((states, states)), np.concatenate((alphas, alphas))
        found, best = 0, -np.inf
        for token in range(first, end):
            for index in _arcs_of(bounds, states[token]):
                arc = arcs[index]
                own = alphas[token] - arc.cost + scores[frame, np.uint32(arc.input)]
                target = np.uint32(arc.target)
                if own > best - beam:
                    best = max(best, own)
                    if peaks[target] == -np.inf:
                        reached[found], peaks[target], sums[target] = target, own, 1.0
                        found += 1
                    else:
                        peaks[target], sums[target] = _added(peaks[target], sums[target], own)
        for state in reached[:found]:
            if peaks[state] > best - beam:
                more = np.log(sums[state]) if sums[state] > 1 else 0.0
                states[end], alphas[end] = state, peaks[state] + more
                end += 1
            peaks[state] = -np.inf
        starts[frame + 2] = end
    peak, total = -np.inf, 0.0
    for token in range(starts[frames], starts[frames + 1]):
        if final[states[token]] < np.inf:
            peak, total = _added(peak, total, alphas[token] - final[states[token]])
    total = peak + np.log(total)
    if len(shares) and total > -np.inf:
        _share_out(bounds, arcs, final, scores, shares, starts, states, alphas, total)
    return float(total)


@kernel
def _share_out(
    bounds: Ints, arcs: Array, final: Floats, scores: Array, shares: Array,
    starts: Array, states: Array, alphas: Array, total: float,
) -> None:  # fmt: skip
    """An arc's share is exp(α(t, source) - cost + score + β(t + 1, target)), β being less the
    total. A state has a β only if its own share counts."""
    frames, betas = len(scores), np.full((2, len(final)), -np.inf)
    for token in range(starts[frames], starts[frames + 1]):
        betas[frames & 1, states[token]] = -np.float64(final[states[token]]) - total
    for frame in range(frames - 1, -1, -1):
        now, later = frame & 1, ~frame & 1
        for token in range(starts[frame], starts[frame + 1]):
            alpha, passing = alphas[token], 0.0
            for index in _arcs_of(bounds, states[token]):
                arc = arcs[index]
                output = np.uint32(arc.input)
                own = alpha - arc.cost + scores[frame, output] + betas[later, np.uint32(arc.target)]
                if own > NEGLIGIBLE:
                    share = np.exp(own)
                    shares[frame, output] += share
                    passing += share
            if passing:
                betas[now, states[token]] = np.log(passing) - alpha
        for token in range(starts[frame + 1], starts[frame + 2]):
            betas[later, states[token]] = -np.inf


@step
def _arcs_of(bounds: Ints, state: int) -> range:
    return range(np.uint32(bounds[2 * state]), np.uint32(bounds[2 * state + 1]))


@step
def _added(peak: float, total: float, term: float) -> tuple[float, float]:
    """A sum is held as exp(peak) * total."""
    gap = -abs(term - peak)
    lesser = np.exp(gap) if gap > NEGLIGIBLE else 0.0
    return (peak, total + lesser) if term <= peak else (term, total * lesser + 1)
