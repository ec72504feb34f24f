"""Sums over segmentations. Scores are (batch, start, length - 1, label), and label 0 is a pause."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from torch import Tensor, nn

from senone.graph.drafting import Draft
from senone.graph.expansion import add_durations
from senone.interfaces import SILENCE, Array, Graph
from senone.neural.path_sums import log_sums, occupancies


def transcript(labels: Array, may_pause: Array, scores: Tensor) -> Graph:
    """`may_pause` is of each place before, between and after the labels."""
    draft = Draft()
    states = draft.states(len(labels) + 1)
    draft.add(states[:-1], states[1:], labels)
    draft.add(states[may_pause], states[may_pause], SILENCE)
    draft.final[-1] = 0
    return add_durations(draft.graph(), scores.shape[3], scores.shape[2])


def as_outputs(scores: Tensor) -> Tensor:
    """In the order of `Units.outputs`."""
    return nn.functional.pad(scores.flatten(2), (0, 1))


def transcript_sums(graphs: Sequence[Graph], scores: Tensor, lengths: Tensor) -> Tensor:
    return log_sums(graphs, as_outputs(scores), lengths)


def free_sums(scores: Tensor, lengths: Tensor) -> Tensor:
    """The normaliser. No score depends on the label before, so labels are summed out first."""
    return log_sums(
        [_any_lengths(scores.shape[2])] * len(scores), as_outputs(scores.logsumexp(3)), lengths
    )


def frame_errors(graphs: Sequence[Graph], scores: Tensor, lengths: Tensor) -> Tensor:
    """For each segment, the expected number of its frames where the transcript's label differs."""
    used = occupancies(graphs, as_outputs(scores), lengths)[..., :-1].view_as(scores)
    lasting, covering = used.flip(2).cumsum(2).flip(2), used.new_zeros(used[:, :, 0].shape)
    for age in range(min(used.shape[1:3])):
        covering[:, age:] += lasting[:, : used.shape[1] - age, age]
    return segment_sums(1 - covering, used.shape[2])


def segment_frames(frames: Tensor, longest: int) -> Tensor:
    """(batch, start, length - 1, size): each segment's last frame, or zeros past the end."""
    return nn.functional.pad(frames, (0, 0, 0, longest - 1)).unfold(1, longest, 1).mT


def segment_sums(frames: Tensor, longest: int) -> Tensor:
    return segment_frames(frames, longest).cumsum(2)


@cache
def _any_lengths(longest: int) -> Graph:
    """State n has n frames left to wait."""
    draft = Draft()
    states = draft.states(longest)
    draft.add(0, states, np.arange(longest))
    draft.add(states[1:], states[:-1], longest)
    draft.final[0] = 0
    return draft.graph()
