"""Searching a grid of LM weights and word penalties, and along each of the other weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from senone.events import Step
from senone.interfaces import UNKNOWN_LABEL, Array, Decoder, SearchSettings
from senone.recognition.searching import Searcher

from .replay import Replay
from .reranking import Reranking
from .scored import ScoredSet

MOST_ROUNDS, TRUSTED_STEPS = 3, 2
"""Lattices are made again if the best lies more than so many steps from where they were made."""
LM_FACTORS = 2 ** (np.arange(-5, 6) / 3)
PENALTY_STEPS, UNKNOWN_STEPS = np.arange(-4.0, 6.0), np.arange(-9.0, 10.0, 3.0)
PRIOR_STEPS, PRIOR_FLOORS = np.arange(-4, 5) * 0.15, (0.0, 0.1, 0.3, 1.0)
UNKNOWN_BONUS = 5.0
STEP_MARGIN = 0.1
"""What a point has to gain for each step from the centre, in standard deviations of the errors."""


@dataclass(frozen=True)
class Grid:
    lm_weights: Sequence[float]
    word_penalties: Sequence[float]
    errors: Array


def tune_weights(
    dev: ScoredSet, searcher: Searcher, step: Step
) -> tuple[SearchSettings, Grid, Replay | Reranking]:
    """Those that the decoder's options set are left as they are."""
    best, kind = searcher.settings, Replay if isinstance(searcher.decoder, Decoder) else Reranking
    for turn in range(MOST_ROUNDS):
        part = step.part(1 - 0.3**turn, 1 - 0.3 ** (turn + 1))
        axes = axes_of(searcher, best)
        # Spelled words are dear, and would not be in the lattices for tuning to find.
        bonus = UNKNOWN_BONUS * (len(axes.get("unknown_penalty", ())) > 1 and kind is Replay)
        lenient = replace(best, unknown_penalty=best.unknown_penalty - bonus)
        replay = kind(dev, replace(searcher, settings=lenient), part)
        plane = {name: axes.pop(name) for name in ("lm_weight", "word_penalty")}
        best, errors, furthest = _pick(replay, best, plane)
        gridded = best
        for name, values in axes.items():
            best, _, moved = _pick(replay, best, {name: values})
            furthest = max(furthest, moved)
        if best != gridded:
            best, errors, moved = _pick(replay, best, plane, replay.searcher.settings)
            furthest = max(furthest, moved)
        if furthest <= TRUSTED_STEPS:
            break
    return best, Grid(plane["lm_weight"], plane["word_penalty"], errors), replay


def smoothed_minimum(errors: Array, centre: tuple[int, ...]) -> tuple[int, ...]:
    """A small dev set is noisy, so each point is averaged with its neighbours, and has to gain a
    little for each step that it lies from the centre."""
    smoothed = errors.astype(np.float64)
    for axis in range(errors.ndim):
        line = np.arange(errors.shape[axis])
        neighbours = (smoothed.take(line + way, axis, mode="clip") for way in (-1, 1))
        smoothed = smoothed / 2 + sum(neighbours) / 4
    steps = np.linalg.norm(np.indices(errors.shape).T - centre, axis=-1).T
    least = np.argmin(smoothed + STEP_MARGIN * np.sqrt(errors[centre] + 1) * steps)
    return tuple(map(int, np.unravel_index(least, errors.shape)))


def axes_of(searcher: Searcher, centre: SearchSettings) -> dict[str, list[float]]:
    """The values to try, of each weight that matters to this model and graph."""
    assert searcher.graph
    axes: dict[str, Sequence[float] | Array] = {
        "lm_weight": [
            float(f"{centre.lm_weight * factor:.3g}") for factor in LM_FACTORS if factor != 1
        ],
        "word_penalty": centre.word_penalty + PENALTY_STEPS,
    }
    priors = searcher.head.log_priors
    if priors is not None and priors.any() and isinstance(searcher.decoder, Decoder):
        axes["prior_scale"] = (centre.prior_scale + PRIOR_STEPS).clip(0, 2).round(2)
        axes["prior_floor"] = PRIOR_FLOORS
    if (searcher.graph.graph.arcs["label"] == UNKNOWN_LABEL).any():
        axes["unknown_penalty"] = centre.unknown_penalty + UNKNOWN_STEPS
    fixed = searcher.decoder.options.fixed_weights
    return {
        name: sorted({getattr(centre, name), *map(float, () if name in fixed else values)})
        for name, values in axes.items()
    }


def _pick(
    replay: Replay | Reranking,
    settings: SearchSettings,
    axes: dict[str, list[float]],
    usual: SearchSettings | None = None,
) -> tuple[SearchSettings, Array, int]:
    """The best along the axes, the errors at every point, and how many steps it lies from usual."""
    points = [
        replace(settings, **dict(zip(axes, point, strict=True)))
        for point in product(*axes.values())
    ]
    errors = np.reshape(replay.errors(points), [*map(len, axes.values())])
    centre = tuple(values.index(getattr(usual or settings, name)) for name, values in axes.items())
    best = smoothed_minimum(errors, centre)
    return (
        points[np.ravel_multi_index(best, errors.shape)],
        errors,
        int(np.abs(np.subtract(best, centre)).max()),
    )
