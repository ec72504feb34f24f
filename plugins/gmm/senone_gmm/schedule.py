"""The phases of training, from flat start to speaker-adaptive, and the model's size in each."""

from dataclasses import dataclass, replace
from typing import Literal

from senone.interfaces import Epoch, Phase, Task

from . import GmmOptions

MONOPHONE_FRAMES = 150_000
MONOPHONE_STEPS = "-RRRRRRR-R-R-R"
TRIPHONE_STEPS = "---R--"
FINAL_STEPS = "---R---r---r--"
MLLT_STEPS = "-m-m-mr--m-r---"
SAT_STEPS = "-a--r-a--r-a--"
PRE_SAT = "ar"
UNADAPTED_EPOCHS = 3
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
    return min(round(2400 * (frames / 230_000) ** 0.9), 200_000)


def plan(options: GmmOptions, task: Task) -> list[Phase]:
    states = options.states or default_states(task.frames)
    gaussians = options.gaussians or default_gaussians(task.frames)
    roots = 3 * len(task.phones)
    triphones, phases = options.context == "triphone", []
    if not task.aligned:
        size = min(gaussians, 6 * roots)
        epochs = _grow(MONOPHONE_STEPS, roots, size, max_frames=MONOPHONE_FRAMES)
        phases.append(Phase("monophones", tuple(epochs)))
    # Each later phase starts again from one Gaussian a state, on the alignments so far.
    leaves = max(states, roots) if triphones else roots
    restart = GmmEpoch(estimate="tree", size=leaves)
    if triphones or task.aligned or options.transform == "deltas":
        last = options.transform == "deltas"
        growth = _grow(FINAL_STEPS if last else TRIPHONE_STEPS, leaves, gaussians // (2 - last))
        epochs = [replace(restart, realign=not task.aligned), *growth]
        phases.append(Phase("triphones" if triphones else "mixtures", tuple(epochs)))
    if options.transform == "lda":
        growth = _grow(MLLT_STEPS, leaves, gaussians)
        phases.append(
            Phase(
                "LDA+MLLT",
                (GmmEpoch(realign=True, keep_pauses=True, estimate="lda"), restart, *growth),
            )
        )
    adaptable = sum(frames for frames in task.speaker_frames if frames >= LEAST_SPEAKER_FRAMES)
    if options.adapt == "speaker" and adaptable > task.frames / 2:
        retie = (GmmEpoch(adapt=True), *_grow(PRE_SAT, 1, 1), restart)
        growth = _grow(SAT_STEPS, leaves, gaussians)
        phases.append(
            Phase("SAT", (*retie, *growth, *[GmmEpoch(unadapted=True)] * UNADAPTED_EPOCHS))
        )
    return phases


def _grow(steps: str, start: int, end: int, max_frames: int | None = None) -> list[GmmEpoch]:
    """An epoch for each letter: R realigns, r does so between pauses, m updates MLLT, and a
    adapts to the speakers.

    The Gaussians grow geometrically over the first two thirds.
    """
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
