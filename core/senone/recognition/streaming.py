"""Recognition as the audio arrives, cut into utterances at its pauses."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from senone.corpus.audio import Arrivals
from senone.errors import SenoneError
from senone.interfaces import NOISE, SILENCE, Decoder, FrameStream, Hypothesis, Unstreamable, Word
from senone.kernels import single_threaded_blas
from senone.windowing import NO_FRAMES, chained

from .heard import WORDS_ALONE, Heard, Wanted, hypothesis
from .pipeline import Pipeline
from .searching import graph_advice
from .speech import WHOLE_SECONDS
from .timing import Clock, recognized_words

USUAL_PAUSE, IDLE_SECONDS = 1.0, 5.0
STEP_SECONDS = 0.1
"""An end is looked for so often, however the audio is cut into chunks."""
LOUD_SHARE, LEAST_LOUD_STEPS = 0.2, 3
"""A step is loud if more of its frames than that fit a phone better than a pause."""


class Stream:
    """One thread at a time may use it. Any number may share a recogniser."""

    def __init__(
        self, pipeline: Pipeline, sample_rate: int | None, pause: float | None, wanted: Wanted
    ) -> None:
        if pause is not None and not pause > 0:
            raise SenoneError("A pause has to be longer than 0 seconds.")
        rate, self.score = pipeline.frontend.sample_rate, _scorer(pipeline)
        self.arrivals, self.pause, self.wanted = Arrivals(sample_rate or rate, rate), pause, wanted
        self.searcher, self.judge, self.is_open = pipeline.searcher, pipeline.judge, True
        units = self.searcher.head.units
        self.frame_rate = units.frame_rate
        self.step = max(round(STEP_SECONDS * units.frame_rate), 1)
        self.is_speech = np.ones(units.outputs, bool)
        self.is_speech[~units.tree.roots[[SILENCE, NOISE]]] = False
        self.shown = ""
        self.start, self.count = 0, 0
        """The utterance's first frame, and how many came before it."""
        self._begin()

    def feed(self, chunk: ArrayLike | bytes) -> list[Hypothesis]:
        """Any utterances that have ended, and then a partial result if the words have changed."""
        results = self._advance(chunk, False)
        if (partial := self._partial()).text != self.shown:
            self.shown = partial.text
            results.append(partial)
        return results

    def finish(self) -> list[Hypothesis]:
        """The audio has ended. Gives the final results that are left."""
        results, self.is_open = self._advance(NO_FRAMES, True), False
        return results + self._conclude()

    def _begin(self) -> None:
        self.feeding, self.shown = self.searcher.begin(self.wanted), ""
        self.clock = Clock(self.start / self.frame_rate, self.frame_rate)
        self.loud_frames = self.loud_steps = self.quiet_steps = 0

    def _advance(self, chunk: ArrayLike | bytes, is_last: bool) -> list[Hypothesis]:
        if not self.is_open:
            raise SenoneError("This stream is finished. Open another.")
        with single_threaded_blas():
            scores, results = self.score(self.arrivals(chunk, is_last), is_last), []
        while len(scores):
            own, scores = np.split(scores, [self.step - self.feeding.frames % self.step])
            self.feeding.feed(own)
            self.loud_frames += int(self.is_speech[own.argmax(axis=1)].sum())
            if self.feeding.frames % self.step == 0 and self._has_ended():
                results += self._conclude()
        return results

    def _has_ended(self) -> bool:
        """A sentence that a grammar has yet to complete gets twice the pause."""
        is_loud, self.loud_frames = self.loud_frames > LOUD_SHARE * self.step, 0
        self.loud_steps += is_loud
        self.quiet_steps = 0 if is_loud else self.quiet_steps + 1
        seconds = self.feeding.frames / self.frame_rate
        quiet = self.quiet_steps * self.step / self.frame_rate
        if seconds >= WHOLE_SECONDS:
            return True
        if self.pause is None or seconds < self.pause:
            return False
        if seconds >= 0.75 * WHOLE_SECONDS and self.quiet_steps > 1:
            return True
        words, complete = self._so_far()
        pause = self.pause * (1 if complete else 2)
        if not words:
            was_spoken = self.loud_steps >= LEAST_LOUD_STEPS
            return quiet >= (pause if was_spoken else IDLE_SECONDS)
        waited = self.clock.start + seconds - words[-1].end
        return waited >= 3 * pause or (waited >= pause and quiet >= self.pause / 2)

    def _so_far(self) -> tuple[list[Word], bool]:
        assert self.searcher.graph
        if not self.feeding.frames:
            return [], False
        path, frames = self.feeding.so_far(), self.feeding.frames
        return recognized_words(path, frames, self.searcher.graph, self.clock), path.complete

    def _partial(self) -> Hypothesis:
        given = [Heard(self._so_far()[0])], self.feeding.frames / self.frame_rate
        found = hypothesis(str(self.count + 1), *given, self.searcher.normalizer, WORDS_ALONE)
        return replace(found, final=False)

    def _conclude(self) -> list[Hypothesis]:
        """Silence has no result. Speech outside a grammar has one, which is not accepted."""
        heard = self.searcher.conclude(self.feeding, self.clock, self.wanted)
        frames = self.feeding.frames
        found = self.judge.result(
            str(self.count + 1), [heard], frames / self.frame_rate, self.wanted
        )
        was_spoken = self.judge.grammar and self.loud_steps >= LEAST_LOUD_STEPS
        results = [found] if found.words or self.shown or was_spoken else []
        self.start, self.count = self.start + frames, self.count + len(results)
        self._begin()
        return results


def _scorer(pipeline: Pipeline) -> FrameStream:
    """All that prevents streaming is said at once, as each remedy takes a new training."""
    passes, streams, reasons = pipeline.passes, [], []
    if pipeline.feeder:
        reasons.append("It has features_from. Train it on a frontend of its own.")
    if not isinstance(passes.decoder, Decoder):
        reasons.append(f"Its decoder waits for the whole utterance.{graph_advice(passes.head)}")
    if passes.device:
        reasons.append('Its decoder takes whole utterances to a GPU. Load it with device="cpu".')
    for part in (pipeline.frontend, passes.head):
        try:
            streams.append(part.stream())
        except Unstreamable as why:
            reasons.append(str(why))
    if reasons:
        raise SenoneError(" ".join(["This model cannot stream.", *reasons]))
    return chained(streams)
