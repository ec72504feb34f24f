"""A trained model, ready to turn audio into words."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from numpy.typing import ArrayLike

from senone.confidence.policy import Policy
from senone.corpus.audio import conform, read_blocks, readable_duration
from senone.corpus.reading import whole_file
from senone.errors import Problem, SenoneError
from senone.interfaces import Audio, Floats, Hypothesis, Place, Utterance
from senone.kernels import in_threads
from senone.language.knowledge import Language

from .aligning import TRUSTED_SECONDS, align_by_anchors, align_by_force
from .heard import Wanted
from .hotwords import Hotwords, with_hotwords
from .loading import open_model
from .pipeline import Pipeline, Reader, Results
from .request import PathLike, Request
from .streaming import USUAL_PAUSE, Stream
from .window import Failure


@dataclass(frozen=True)
class Recognizer:
    pipeline: Pipeline
    notes: tuple[Problem, ...] = ()
    """What had to be left out of a lexicon or LM given to `load`."""
    without_hotwords: Pipeline | None = None

    @classmethod
    def load(
        cls,
        model: PathLike,
        settings: Sequence[str] = (),
        *,
        lm: PathLike | None = None,
        lexicon: PathLike | None = None,
        rescore: PathLike | None = None,
        graph: PathLike | None = None,
        grammar: PathLike | None = None,
        hotwords: Hotwords | None = None,
        stage: str | None = None,
        device: str | None = None,
    ) -> Self:
        """Open a run's last stage, a name such as `hf:NAME`, or a file that `senone tune` wrote.

        `settings` are as for `--set`: `["decoder.beam=13"]`. `device` is "cpu" or "cuda".
        """
        files = {"lm": lm, "lexicon": lexicon, "rescore": rescore, "graph": graph}
        opened = cls.open(Request.of(model, settings, stage, device, grammar=grammar, **files))
        return opened if hotwords is None else opened.with_hotwords(hotwords)

    @classmethod
    def open(cls, request: Request) -> Self:
        notes: list[Problem] = []
        return cls(open_model(request, notes), (*dict.fromkeys(notes),))

    @property
    def language(self) -> Language:
        return self.pipeline.passes.language

    def with_hotwords(self, hotwords: Hotwords) -> Self:
        """Another recogniser, which favours these in place of any that this one has."""
        base = self.without_hotwords or self.pipeline
        graph = with_hotwords(base.searcher, self.language, hotwords)
        return replace(self, pipeline=replace(base, graph=lambda: graph), without_hotwords=base)

    def with_policy(self, policy: Policy) -> Self:
        """Such as the one that `senone.calibrate` found."""
        own, base = (
            p and replace(p, policy=policy) for p in (self.pipeline, self.without_hotwords)
        )
        return replace(self, pipeline=own or self.pipeline, without_hotwords=base)

    def stream(
        self, sample_rate: int | None = None, *, pause: float | None = USUAL_PAUSE, nbest: int = 0
    ) -> Stream:
        """For audio as it arrives, by default at the model's rate. An utterance ends after a pause
        of so many seconds; with None, only when it is as long as one may be."""
        return Stream(self.pipeline, sample_rate, pause, Wanted(nbest, confidence=True))

    def transcribe(
        self,
        audio: PathLike | ArrayLike,
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
        nbest: int = 0,
        lattices: bool = False,
        confidence: bool = True,
    ) -> Hypothesis:
        """One recording: a file, or samples with their rate. It is quicker without `confidence`."""
        utterance, read = self._single(audio, sample_rate, channel, None)
        wanted = Wanted(nbest, lattices, confidence)
        return _sole(*self.pipeline.recognize([utterance], [[0]], read, wanted))

    def align(
        self,
        audio: PathLike | ArrayLike,
        text: str,
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
        verify: bool | None = None,
    ) -> Hypothesis:
        """The times of the words and phones of a known transcript.

        With `verify`, which is the default for a long recording, the transcript is checked against
        the speech, and words that are not found there are left out.
        """
        utterance, read = self._single(audio, sample_rate, channel, text)
        if verify or _is_long(utterance):
            return _sole(align_by_anchors(self.pipeline, utterance, read, verify is False))
        return _sole(*align_by_force(self.pipeline, [utterance], [[0]], read))

    def transcribe_all(
        self,
        recordings: Iterable[Utterance | PathLike],
        *,
        nbest: int = 0,
        lattices: bool = False,
        confidence: bool = True,
    ) -> Iterator[Hypothesis | Failure]:
        """A result for each, in order. A speaker's utterances are adapted to together."""
        utterances = [r if isinstance(r, Utterance) else whole_file(Path(r)) for r in recordings]
        work = partial(self.pipeline.recognize, wanted=Wanted(nbest, lattices, confidence))
        return self._by_speaker(utterances, work)

    def align_all(
        self, utterances: Sequence[Utterance], *, verify: bool | None = None
    ) -> Iterator[Hypothesis | Failure]:
        words = [word for u in utterances for word in self.language.normalizer.words(u.text or "")]
        pipeline = self.pipeline.with_language(lambda language: language.with_words(words))
        long = [verify or found for found in in_threads(_is_long, utterances, together=32)]
        anchored = [one and u.text is not None for u, one in zip(utterances, long, strict=True)]
        trusted = [u for u, one in zip(utterances, anchored, strict=True) if not one]
        forced = self._by_speaker(trusted, partial(align_by_force, pipeline))
        for utterance, one in zip(utterances, anchored, strict=True):
            yield (
                align_by_anchors(pipeline, utterance, self.read, verify is False)
                if one
                else next(forced)
            )

    def read(self, utterance: Utterance) -> Iterable[Floats]:
        return read_blocks(utterance.audio, self.pipeline.frontend.sample_rate)

    def _by_speaker(
        self,
        utterances: Sequence[Utterance],
        work: Callable[[list[Utterance], list[list[int]], Reader], Results],
    ) -> Iterator[Hypothesis | Failure]:
        waiting: dict[int, Hypothesis | Failure] = {}
        given = 0

        def numbered(window: tuple[list[int], list[list[int]]]) -> dict[int, Hypothesis | Failure]:
            numbers, speakers = window
            results = work([utterances[number] for number in numbers], speakers, self.read)
            return dict(zip(numbers, results, strict=True))

        windows = self.pipeline.speaker_windows(utterances)
        # One window's audio is read while a GPU has the other's.
        overlaps = self.pipeline.passes.device
        for found in (
            in_threads(numbered, windows, 2, ahead=1) if overlaps else map(numbered, windows)
        ):
            waiting.update(found)
            while given in waiting:
                yield waiting.pop(given)
                given += 1

    def _single(
        self, audio: PathLike | ArrayLike, rate: int | None, channel: int | None, text: str | None
    ) -> tuple[Utterance, Reader]:
        if isinstance(audio, str | os.PathLike):
            return whole_file(Path(audio), channel, text), self.read
        if rate is None:
            raise SenoneError("Give the rate of these samples, as in sample_rate=16000.")
        if channel is not None:
            raise SenoneError("channel= is for files. Pass only that channel's samples.")
        own_rate = self.pipeline.frontend.sample_rate
        samples = conform(audio, rate, own_rate)

        def read(part: Utterance) -> list[Floats]:
            start, end = (
                round((time or 0) * own_rate) for time in (part.audio.start, part.audio.end)
            )
            return [samples[start:end]]

        whole = Audio(Path(), end=len(samples) / own_rate)
        return Utterance("", whole, text, None, Place("samples")), read


def _is_long(utterance: Utterance) -> bool:
    return readable_duration(utterance.audio) > TRUSTED_SECONDS


def _sole(result: Hypothesis | Failure) -> Hypothesis:
    if isinstance(result, Failure):
        raise SenoneError([result.problem])
    return result
