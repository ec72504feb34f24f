"""The phases of a network's training."""

from collections.abc import Sequence
from dataclasses import replace

from senone.interfaces import Epoch, Phase, Task

from .pretraining import PretrainingEpoch

USUAL_FRAMES, FEWEST_EPOCHS, MOST_EPOCHS = 15_000_000, 12, 100
# With fewer utterances at once, a recurrent layer is much slower.
FEWEST_BATCH_FRAMES, BATCH_UTTERANCES = 2000, 5
ENDLESS = 100_000
PRETRAINING_SHARE = 0.2
"""Of a time budget, at most."""


def plan(task: Task, pretrainable: Sequence[int]) -> list[Phase]:
    options = task.options
    length = sum(map(len, task.sample)) // max(len(task.sample), 1)
    batch_frames = options.batch_frames or max(FEWEST_BATCH_FRAMES, BATCH_UTTERANCES * length)
    seconds = options.minutes and 60 * options.minutes
    layers = pretrainable if options.pretrain_epochs else []
    phases = [
        Phase(
            f"pretraining {rank}",
            (PretrainingEpoch(batch_frames=batch_frames, layer=layer),) * options.pretrain_epochs,
            seconds=seconds and seconds * PRETRAINING_SHARE / len(layers),
            recognizes=False,
            objective="reconstruction",
        )
        for rank, layer in enumerate(layers, 1)
    ]
    usual = min(max(round(USUAL_FRAMES / task.frames), FEWEST_EPOCHS), MOST_EPOCHS)
    count = options.epochs or (ENDLESS if options.steps or seconds else usual)
    plain = Epoch(batch_frames=batch_frames, chunk_frames=options.chunk_frames)
    every = options.realign_every or count
    realigning = replace(plain, realign=True)
    epochs = tuple(realigning if n and n % every == 0 else plain for n in range(count))
    seconds = seconds and seconds * (1 - PRETRAINING_SHARE * bool(layers))
    return [
        *phases,
        Phase("training", epochs, options.steps, seconds, options.average, options.patience),
    ]
