"""The phases of training, from flat start to speaker-adaptive, and the model's size in each."""

from dataclasses import dataclass, replace
from typing import Literal

from senone.interfaces import Epoch, Phase, Task

from . import GmmOptions

HMM_STATES = 3
MONOPHONE_FRAMES = 150_000
LEAST_SPEAKER_FRAMES = 800


@dataclass(frozen=True)
class GmmEpoch(Epoch):
    estimate: Literal["mixtures", "tree", "lda", "mllt"] = "mixtures"
    size: int = 0
    """The tied states of a new tree; otherwise, the Gaussians to split up to."""
    unadapted: bool = False
    """Train the mixtures for speakers who cannot be adapted to."""


def default_states(frames: int) -> int:
    return min(round(450 * (frames / 230_000) ** 0.75), 10_000)


def default_gaussians(frames: int) -> int:
    return min(round(7000 * (frames / 230_000) ** 0.65), 200_000)


def plan(options: GmmOptions, task: Task) -> list[Phase]:
    """Alignments and transforms that a large model has made fit the training data too well, so the
    mixtures are held at a third of their size until the last epochs."""
    triphones, lda = options.context == "triphone", options.transform == "lda"
    roots = HMM_STATES * len(task.phones)
    leaves = max(options.states or default_states(task.frames), roots) if triphones else roots
    gaussians = options.gaussians or default_gaussians(task.frames)
    working = max(gaussians // 3, 1)
    adaptable = sum(frames for frames in task.speaker_frames if frames >= LEAST_SPEAKER_FRAMES)
    adapts = options.adapt == "speaker" and adaptable > task.frames / 2

    # Each later phase starts again from one Gaussian a state, on the alignments so far.
    retie = GmmEpoch(estimate="tree", size=leaves)
    phases: dict[str, list[GmmEpoch]] = {}
    if not task.source:
        size = min(gaussians, 6 * roots)
        phases["monophones"] = _grow("-RRRRRRR-R-R-R", roots, size, MONOPHONE_FRAMES)
    growth = (
        _grow("---R--", leaves, working // 2) if lda else _grow("---R---r---r", leaves, working)
    )
    if triphones or task.source or not lda:
        name = "triphones" if triphones else "mixtures"
        phases[name] = [replace(retie, realign=not task.source), *growth]
    if lda:
        project = GmmEpoch(realign=True, keep_pauses=True, estimate="lda")
        phases["LDA+MLLT"] = [project, retie, *_grow("-m-m-mr--m-r---", leaves, working)]
    if adapts:
        phases["SAT"] = [*_grow("aar"), retie, *_grow("-a--r-a--r-a", leaves, working)]
    ending = _grow("-----", working, gaussians) + [GmmEpoch(unadapted=True)] * 3 * adapts
    phases[next(reversed(phases))] += ending
    return [Phase(name, tuple(epochs)) for name, epochs in phases.items()]


def _grow(
    steps: str, start: int = 1, end: int = 1, max_frames: int | None = None
) -> list[GmmEpoch]:
    """An epoch for each letter: R realigns, r does so between pauses, m updates MLLT, and a adapts
    to the speakers. The Gaussians grow geometrically over the first two thirds."""
    growing = max(2 * len(steps) // 3, 1)
    return [
        GmmEpoch(
            realign=letter in "Rr",
            keep_pauses=letter == "r",
            adapt=letter == "a",
            max_frames=max_frames,
            estimate="mllt" if letter == "m" else "mixtures",
            size=round(start * (end / start) ** ((index + 1) / growing)) if index < growing else 0,
        )
        for index, letter in enumerate(steps)
    ]
