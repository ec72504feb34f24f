"""The phases of training, from flat start to speaker-adaptive, and the model's size in each."""

from dataclasses import dataclass, replace
from typing import Literal

from senone.interfaces import Epoch, Phase, Task

from . import GmmOptions

MONOPHONE_FRAMES = 150_000
TRANSFORM_FRAMES = 400_000
LEAST_SPEAKER_FRAMES = 800


@dataclass(frozen=True)
class GmmEpoch(Epoch):
    estimate: Literal["mixtures", "tree", "lda", "mllt"] = "mixtures"
    size: int = 0
    """The tied states of a new tree; otherwise, the Gaussians to split up to."""
    keep_unadapted: bool = False
    """First set the mixtures aside, for speakers who cannot be adapted to."""


def default_states(frames: int) -> int:
    return min(round(600 * (frames / 230_000) ** 0.65), 10_000)


def default_gaussians(frames: int) -> int:
    return min(round(4000 * (frames / 230_000) ** 0.75), 200_000)


def plan(options: GmmOptions, task: Task) -> list[Phase]:
    states = options.states or default_states(task.frames)
    gaussians = options.gaussians or default_gaussians(task.frames)
    roots = 3 * len(task.phones)
    triphones, phases = options.context == "triphone", []
    if not task.aligned:
        size = min(gaussians, 6 * roots)
        epochs = _grow("-rrrrrrr-r-r-r", roots, size, max_frames=MONOPHONE_FRAMES)
        phases.append(Phase("monophones", tuple(epochs)))
    # Each later phase starts again from one Gaussian a state, on the alignments so far.
    leaves = max(states, roots) if triphones else roots
    restart = GmmEpoch(estimate="tree", size=leaves)
    if triphones or task.aligned or options.transform == "deltas":
        last = options.transform == "deltas"
        growth = _grow("---r---r---r--" if last else "---r--", leaves, gaussians // (2 - last))
        epochs = [replace(restart, realign=not task.aligned), *growth]
        phases.append(Phase("triphones" if triphones else "mixtures", tuple(epochs)))
    if options.transform == "lda":
        growth = _grow("-m-m-mr--m-r---", leaves, gaussians)
        phases.append(Phase("LDA+MLLT", (GmmEpoch(realign=True, estimate="lda"), restart, *growth)))
    adaptable = sum(frames for frames in task.speaker_frames if frames >= LEAST_SPEAKER_FRAMES)
    if options.adapt == "speaker" and adaptable > task.frames / 2:
        first = GmmEpoch(adapt=True, keep_unadapted=True)
        phases.append(Phase("SAT", (first, *_grow("-a-ra--a-r--", gaussians, gaussians))))
    return phases


def _grow(steps: str, start: int, end: int, max_frames: int | None = None) -> list[GmmEpoch]:
    """An epoch for each letter: r realigns, m updates MLLT and a adapts to the speakers.

    The Gaussians grow geometrically over the first two thirds.
    """
    growing = max(2 * len(steps) // 3, 1)
    return [
        GmmEpoch(
            realign=letter == "r",
            adapt=letter == "a",
            max_frames=max_frames,
            estimate="mllt" if letter == "m" else "mixtures",
            size=round(start * (end / start) ** ((index + 1) / growing)) if index < growing else 0,
        )
        for index, letter in enumerate(steps)
    ]
