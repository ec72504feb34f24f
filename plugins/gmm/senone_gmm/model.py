"""The model: spliced frames, a projection, a speaker's transform, and a mixture for each state."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from itertools import groupby
from typing import Any

import numpy as np

from senone.context import delta_matrix, splice
from senone.hmm.tree import (
    FIRST_LOOP,
    aligned_outputs,
    monophone_tree,
    restore_units,
    triphone_keys,
    units_state,
)
from senone.interfaces import (
    FILLERS,
    AcousticModel,
    Alignment,
    Array,
    Epoch,
    Floats,
    FrameStream,
    Head,
    Ints,
    Phase,
    State,
    Task,
    Units,
    Unstreamable,
)
from senone.kernels import in_threads
from senone.storage import nested, part_of
from senone.windowing import Windowed, chained, framewise

from . import GmmOptions, schedule, transforms
from .mixtures import Mixtures
from .schedule import HMM_STATES

REACH, ROUGH_STRIDE = 4, 3
SAMPLED_FRAMES = 32
MOST_SPEAKER_FRAMES = 20_000
LEAST_SPEECH_FRAMES = 400
PRIOR_FRAMES = 50
LEAST_GAIN, OVERFIT_GAIN = 1.5, 1.5  # In nats: for each frame, and for each parameter.


class Gmm(AcousticModel[GmmOptions], Head):
    projection: Floats
    """(spliced size, size): deltas at first, then LDA and MLLT."""
    mixtures: Mixtures
    unadapted: Mixtures | None = None
    """After speaker-adaptive training, the mixtures for frames without a speaker's transform."""
    triphones: Array
    """While a tree's statistics are gathered: the keys of the triphones heard, sorted."""
    _prior: tuple[Mixtures, transforms.TransformStats] | None = None

    def plan(self, task: Task) -> Sequence[Phase]:
        outputs = len(task.phones) * HMM_STATES
        loops = np.full(outputs, FIRST_LOOP, np.float32)
        tree = monophone_tree(len(task.phones), HMM_STATES)
        self.units = Units(task.phones, tree, loops, task.frame_rate)
        self.projection = delta_matrix(task.input_size, 2, REACH)
        ones = np.ones((outputs, self.projection.shape[1]), np.float32)
        self.mixtures = Mixtures(np.arange(outputs + 1, dtype=np.int32), ones[:, 0], 0 * ones, ones)
        return schedule.plan(self.options, task)

    def begin(self, epoch: Epoch, alignments: Sequence[Alignment]) -> None:
        assert isinstance(epoch, schedule.GmmEpoch)
        if epoch.estimate == "tree":
            self.triphones = np.unique(triphone_keys(alignments, len(self.units.phones))[0])

    def in_training(self, epoch: schedule.GmmEpoch) -> Mixtures:
        return (epoch.unadapted and self.unadapted) or self.mixtures

    @property
    def heads(self) -> Mapping[str, Head]:
        return {"states": self}

    def project(
        self, features: Floats, lengths: Ints | None, adaptations: Sequence[Array | None]
    ) -> Floats:
        """The frames as the mixtures see them, for utterances laid end to end."""
        frames = splice(features, REACH, lengths) @ self.projection
        sizes, start = [len(frames)] if lengths is None else lengths.tolist(), 0
        for _, run in groupby(zip(adaptations, sizes, strict=True), lambda pair: id(pair[0])):
            (transform, *_), own = zip(*run, strict=True)
            span = slice(start, start := start + sum(own))
            if transform is not None:
                frames[span] = _apply(transform, frames[span])
        return frames

    def speech_frames(self, alignments: Sequence[Alignment]) -> tuple[Array, Ints]:
        """Which frames are speech rather than a filler, and the outputs of those frames."""
        outputs = np.repeat(*aligned_outputs(alignments, self.units.tree))
        is_speech = outputs >= len(FILLERS) * HMM_STATES
        return is_speech, outputs[is_speech]

    def score(
        self, features: Floats, adaptation: Array | None = None, outputs: Ints | None = None
    ) -> Iterator[Floats]:
        mixtures, frames = self._fitting(features, adaptation)
        return mixtures.score(frames, outputs)

    def score_all(
        self,
        features: Sequence[Floats],
        adaptations: Sequence[Array | None],
        device: str,
        aligns: bool = False,
    ) -> Sequence[Any]:
        from .accelerated import score_all

        given = zip(features, adaptations, strict=True)
        return score_all([*in_threads(lambda own: self._fitting(*own), given)], device)

    def _fitting(self, features: Floats, adaptation: Array | None) -> tuple[Mixtures, Floats]:
        mixtures = self.unadapted if adaptation is None and self.unadapted else self.mixtures
        return mixtures, self.features(features, adaptation)

    def stream(self) -> FrameStream:
        if self.adapts:
            raise Unstreamable("Its gmm adapts to a first pass. Train it with adapt: none.")
        projected = Windowed(lambda features: self.features(features, None), REACH, REACH)
        return chained([projected, framewise(lambda x: np.concatenate([*self.mixtures.score(x)]))])

    def rough_score(self, features: Floats) -> Iterator[Floats]:
        """Frames are spliced from so many that the middle one can stand for its neighbours."""
        frames, left = self.project(features, None, [None]), len(features)
        middles = np.arange(ROUGH_STRIDE // 2, left + ROUGH_STRIDE // 2, ROUGH_STRIDE).clip(
            max=left - 1
        )
        for scores in (self.unadapted or self.mixtures).score(frames[middles]):
            yield np.repeat(scores, ROUGH_STRIDE, axis=0)[:left]
            left -= ROUGH_STRIDE * len(scores)

    @property
    def adaptation_frames(self) -> range:
        return range(schedule.LEAST_SPEAKER_FRAMES, MOST_SPEAKER_FRAMES)

    @property
    def adapts(self) -> bool:
        return self.unadapted is not None

    def adapt(
        self, features: Sequence[Floats], alignments: Sequence[Alignment], previous: Array | None
    ) -> Array | None:
        """The speaker's fMLLR transform, from the speech alone, drawn towards the identity."""
        is_speech, outputs = self.speech_frames(alignments)
        if len(outputs) < LEAST_SPEECH_FRAMES:
            return None
        lengths = np.array([len(utterance) for utterance in features], np.int32)
        frames = self.project(np.concatenate(features), lengths, [None] * len(lengths))[is_speech]
        blend = np.zeros((len(frames), self.mixtures.coefficients.shape[1]), np.float32)
        seen = frames if previous is None else _apply(previous, frames)
        self.mixtures.accumulate(seen, outputs, blend=blend)
        if self._prior is None or self._prior[0] is not self.mixtures:
            self._prior = self.mixtures, transforms.prior_stats(self.mixtures, PRIOR_FRAMES)
        found = transforms.fmllr(transforms.frame_stats(frames, blend) + self._prior[1], previous)
        return found if previous is None or self._is_worthwhile(found, frames, outputs) else None

    def _is_worthwhile(self, transform: Array, frames: Floats, outputs: Ints) -> bool:
        """Whether it beats the unadapted mixtures by more than overfitting would. A group that is
        not really one speaker, such as a folder of callers, fails this."""
        if self.unadapted is None:
            return True
        adapted = self.mixtures.accumulate(_apply(transform, frames), outputs).mean()
        adapted += np.linalg.slogdet(transform[:, :-1])[1]
        gain = adapted - self.unadapted.accumulate(frames, outputs).mean()
        return bool(gain > LEAST_GAIN + OVERFIT_GAIN * transform.size / len(frames))

    @property
    def feature_format(self) -> tuple[int, float]:
        return self.projection.shape[1], self.units.frame_rate

    def features(self, features: Floats, adaptation: Array | None) -> Floats:
        return self.project(features, None, [adaptation])

    def feature_scorer(self, frames: Floats) -> Callable[[Floats, Ints | None], Iterator[Floats]]:
        return self._fitting_best(frames).score

    def score_features(self, features: Sequence[Floats], device: str) -> Sequence[Any]:
        from .accelerated import score_all

        mixtures = in_threads(self._fitting_best, features)
        return score_all([*zip(mixtures, features, strict=True)], device)

    def _fitting_best(self, frames: Floats) -> Mixtures:
        """Frames do not say whether they were adapted, but the right mixtures fit them better."""
        sample = frames[:: len(frames) // SAMPLED_FRAMES + 1]

        def fit(mixtures: Mixtures) -> float:
            return sum(float(scores.max(axis=1).sum()) for scores in mixtures.score(sample))

        return max(filter(None, (self.mixtures, self.unadapted)), key=fit)

    def describe(self) -> Mapping[str, int]:
        return {"states": self.units.outputs, "gaussians": len(self.mixtures.counts)}

    def state(self) -> State:
        return {"projection": self.projection} | nested(
            units=units_state(self.units),
            mixtures=_arrays(self.mixtures),
            unadapted=_arrays(self.unadapted) if self.unadapted else {},
        )

    def restore(self, state: State, version: int) -> None:
        self.projection = state["projection"]
        self.units = restore_units(part_of(state, "units"))
        self.mixtures = Mixtures(**part_of(state, "mixtures"))
        unadapted = part_of(state, "unadapted")
        self.unadapted = Mixtures(**unadapted) if unadapted else None


def _apply(transform: Array, frames: Floats) -> Floats:
    return np.asarray(frames @ transform[:, :-1].T + transform[:, -1])


def _arrays(mixtures: Mixtures) -> State:
    return {field.name: getattr(mixtures, field.name) for field in fields(mixtures)}
