"""Streaming any function of frames whose outputs depend only on the frames nearby."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from senone.interfaces import Floats, FrameStream

NO_FRAMES = np.zeros((0, 0), np.float32)


class Windowed:
    """Output `n` depends on the inputs from `n * stride - before` to `n * stride + after`."""

    def __init__(
        self, function: Callable[[Floats], Floats], before: int, after: int, stride: int = 1
    ) -> None:
        self.function, self.before, self.after, self.stride = function, before, after, stride
        self.held, self.given = NO_FRAMES, 0
        """The inputs that are still needed, and how many of their outputs have been given."""

    def __call__(self, frames: Floats, is_last: bool) -> Floats:
        if len(frames):
            self.held = np.concatenate([self.held, frames]) if len(self.held) else frames
        settled = len(self.held) if is_last else len(self.held) - self.after
        ready = math.ceil(settled / self.stride)
        if ready <= self.given:
            return NO_FRAMES
        outputs = self.function(self.held)[self.given : ready]
        spent = min(max(ready * self.stride - self.before, 0), len(self.held)) // self.stride
        self.held, self.given = self.held[spent * self.stride :], ready - spent
        return outputs


def framewise(function: Callable[[Floats], Floats]) -> FrameStream:
    """For a function that needs no context, or keeps its own."""
    return lambda frames, is_last: function(frames) if len(frames) else NO_FRAMES


def chained(streams: Sequence[FrameStream]) -> FrameStream:
    def stream(frames: Floats, is_last: bool) -> Floats:
        for one in streams:
            frames = one(frames, is_last)
        return frames

    return stream
