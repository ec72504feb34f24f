"""A trained model, ready to turn audio into words."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from numpy.typing import ArrayLike

from senone.corpus.audio import conform, read_blocks, readable_duration
from senone.corpus.reading import whole_file
from senone.errors import Problem, SenoneError
from senone.interfaces import Audio, Floats, Hypothesis, Place, Utterance
from senone.kernels import in_threads
from senone.language.knowledge import Language

from .aligning import TRUSTED_SECONDS, align_by_anchors, align_by_force
from .loading import open_model
from .pipeline import Pipeline, Reader, Results
from .request import PathLike, Request
from .searching import Wanted
from .window import Failure


@dataclass(frozen=True)
class Recognizer:
    pipeline: Pipeline
    notes: tuple[Problem, ...] = ()
    """What had to be left out of a lexicon or LM given to `load`."""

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
        stage: str | None = None,
    ) -> Self:
        """Open a run's last stage, a name such as `hf:NAME`, or a file that `senone tune` wrote.

        `settings` are as for `--set`: `["decoder.beam=13"]`.
        """
        return cls.open(
            Request.of(model, settings, stage, lm=lm, lexicon=lexicon, rescore=rescore, graph=graph)
        )

    @classmethod
    def open(cls, request: Request) -> Self:
        notes: list[Problem] = []
        return cls(open_model(request, notes), (*dict.fromkeys(notes),))

    @property
    def language(self) -> Language:
        return self.pipeline.passes.language

    def transcribe(
        self,
        audio: PathLike | ArrayLike,
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
        nbest: int = 0,
        lattices: bool = False,
    ) -> Hypothesis:
        """One recording: a file, or samples with their rate."""
        utterance, read = self._single(audio, sample_rate, channel, None)
        return _sole(*self.pipeline.recognize([utterance], [[0]], read, Wanted(nbest, lattices)))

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
        self, recordings: Iterable[Utterance | PathLike], *, nbest: int = 0, lattices: bool = False
    ) -> Iterator[Hypothesis | Failure]:
        """A result for each, in order. A speaker's utterances are adapted to together."""
        utterances = [r if isinstance(r, Utterance) else whole_file(Path(r)) for r in recordings]
        work = partial(self.pipeline.recognize, wanted=Wanted(nbest, lattices))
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
        for numbers, speakers in self.pipeline.speaker_windows(utterances):
            results = work([utterances[number] for number in numbers], speakers, self.read)
            waiting.update(zip(numbers, results, strict=True))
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
