"""The E step: adding up what each epoch's estimate needs, along the alignments."""

import numpy as np

from senone.context import splice
from senone.hmm.tree import aligned_outputs, triphone_keys
from senone.interfaces import (
    AnyModel,
    Array,
    Batch,
    Epoch,
    Floats,
    Ints,
    Loss,
    Options,
    Tally,
)
from senone.kernels import vector_kernel

from .mixtures import NO_BLEND, Mixtures
from .model import REACH, Gmm
from .schedule import HMM_STATES, GmmEpoch
from .transforms import weighted_scatter


class Likelihood(Loss[Options]):
    objective = "log-likelihood"

    def start(self, model: AnyModel, epoch: Epoch) -> Tally:
        assert isinstance(model, Gmm) and isinstance(epoch, GmmEpoch)
        spliced, size = model.projection.shape
        outputs, width = model.units.outputs, 2 * size + 1
        shapes: dict[str, tuple[int, ...]]
        if epoch.estimate == "lda":
            shapes = {"classes": (outputs, spliced + 1), "scatter": (spliced, spliced)}
        elif epoch.estimate == "tree":
            rows = len(model.triphones) * HMM_STATES
            shapes = {"triphones": (rows, width), "visits": (rows,)}
        else:
            shapes = {
                "gaussians": (len(model.in_training(epoch).counts), width),
                "visits": (outputs,),
            }
            shapes |= {"scatter": (size, size, size)} if epoch.estimate == "mllt" else {}
        return Tally({name: np.zeros(shape) for name, shape in shapes.items()})

    def add(self, model: AnyModel, epoch: Epoch, batch: Batch, tally: Tally) -> None:
        assert isinstance(model, Gmm) and isinstance(epoch, GmmEpoch)
        if epoch.estimate == "lda":
            _add_classes(model, batch, tally)
            return
        adaptations = [None] * len(batch.lengths) if epoch.unadapted else batch.adaptations
        frames = model.project(batch.features, batch.lengths, adaptations)
        if epoch.estimate == "tree":
            _add_triphones(model, frames, batch, tally)
        else:
            _add_gaussians(model, model.in_training(epoch), frames, batch, tally)


def _add_gaussians(
    model: Gmm, mixtures: Mixtures, frames: Floats, batch: Batch, tally: Tally
) -> None:
    visited, durations = aligned_outputs(batch.alignments, model.units.tree)
    sums, size = tally.sums, frames.shape[1]
    blend = np.zeros((len(frames), 2 * size + 1), np.float32) if "scatter" in sums else NO_BLEND
    outputs = np.repeat(visited, durations)
    likelihoods = mixtures.accumulate(frames, outputs, sums["gaussians"], blend)
    sums["visits"] += np.bincount(visited[durations > 0], minlength=model.units.outputs)
    if "scatter" in sums:
        sums["scatter"] += weighted_scatter(-2 * blend[:, size:-1], frames)
    tally.objective += float(likelihoods.sum(dtype=np.float64))
    tally.count += len(frames)


def _add_triphones(model: Gmm, frames: Floats, batch: Batch, tally: Tally) -> None:
    keys, durations = triphone_keys(batch.alignments, len(model.units.phones))
    rows = np.searchsorted(model.triphones, keys)[:, None] * HMM_STATES + np.arange(HMM_STATES)
    labels = np.repeat(rows.astype(np.int32), durations.ravel())
    _add_by_label(np.hstack([frames, frames * frames]), labels, tally.sums["triphones"])
    np.add.at(tally.sums["visits"], rows[durations > 0], 1)


def _add_classes(model: Gmm, batch: Batch, tally: Tally) -> None:
    """Pauses are left out: they would otherwise be the main thing that LDA tells apart."""
    is_speech, outputs = model.speech_frames(batch.alignments)
    frames = splice(batch.features, REACH, batch.lengths)[is_speech]
    _add_by_label(frames, outputs, tally.sums["classes"])
    exact = frames.astype(np.float64)
    tally.sums["scatter"] += exact.T @ exact


@vector_kernel
def _add_by_label(frames: Floats, labels: Ints, sums: Array) -> None:
    """Add each frame, and then a count of 1, to its label's row."""
    for frame in range(len(frames)):
        row = sums[labels[frame]]
        for axis in range(frames.shape[1]):
            row[axis] += frames[frame, axis]
        row[-1] += 1
