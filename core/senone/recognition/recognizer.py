"""A trained model, ready to turn audio into words."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from senone.corpus.audio import conform, read_blocks
from senone.corpus.features import joined, unreadable
from senone.corpus.speakers import speaker_windows
from senone.errors import Problem, SenoneError
from senone.graph.compilation import decoding_graph, phone_graph
from senone.interfaces import (
    Audio,
    Floats,
    Frontend,
    Graph,
    Hypothesis,
    Place,
    SearchSettings,
    Utterance,
    Word,
)
from senone.kernels import in_threads
from senone.language.knowledge import Language
from senone.run import Run, restore_state
from senone.storage import digest, load_arrays

from . import stored
from .passes import Passes
from .pieces import cut_at_pauses
from .timing import Clock, aligned_words, recognized_words

LONGEST_ALIGNED_SECONDS = 3600
PathLike = str | os.PathLike[str]
Reader = Callable[[Utterance], Iterable[Floats]]


@dataclass(frozen=True)
class Failure:
    """A recording that could not be done. The others are not affected."""

    id: str
    problem: Problem


@dataclass(frozen=True)
class _Piece:
    utterance: int
    start: float
    seconds: float
    features: Floats


@dataclass(frozen=True)
class Recognizer:
    frontend: Frontend[Any]
    passes: Passes
    language: Language
    settings: SearchSettings
    graph_path: Path
    notes: tuple[Problem, ...] = ()
    """What had to be left out of a lexicon or LM given to `load`."""

    @classmethod
    def load(
        cls,
        run: PathLike,
        settings: Sequence[str] = (),
        *,
        lm: PathLike | None = None,
        lexicon: PathLike | None = None,
        stage: str | None = None,
    ) -> Self:
        """Open a run's last stage. `settings` are as for `--set`: `["decoder.beam=13"]`."""
        folder, notes = Run(Path(run)), list[Problem]()
        manifest = folder.manifest()
        try:
            record = stored.stage_record(manifest, stage, folder)
            choices = stored.stored_choices(record, settings, folder)
            frontend, model, decoder = (choice.create() for choice in choices.values())
            path = folder.model_path(record["name"], record["key"])
            arrays, facts = load_arrays(path)
            restore_state(arrays, facts["versions"], path, frontend=frontend, model=model)
            language = Language.load(folder.language_path(manifest["language"]))
            tuned, graph_key = record["weights"], record["graph"]
        except (KeyError, TypeError, IndexError, ValueError) as error:
            raise SenoneError(f"This run is damaged: {error!r}.", Place(folder.folder)) from error
        if lm or lexicon:
            files = (Path(file) if file else None for file in (lexicon, lm))
            language = language.with_files(*files, notes)  # type: ignore[call-arg, arg-type]
            graph_key = digest(record["key"], language.state())
        weight, penalty = decoder.fixed_weights
        search = SearchSettings(
            tuned["lm_weight"] if weight is None else weight,
            tuned["word_penalty"] if penalty is None else penalty,
        )
        passes = Passes(model, decoder, language.vocabulary)
        return cls(
            frontend, passes, language, search, stored.graph_path(folder, graph_key), (*notes,)
        )

    @cached_property
    def graph(self) -> Graph:
        def compile_graph() -> Graph:
            phones = phone_graph(self.language.lm, self.language.vocabulary)
            return decoding_graph(phones, self.passes.head.units)

        return stored.cached_graph(self.graph_path, compile_graph)

    def transcribe(
        self,
        audio: PathLike | ArrayLike,
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
    ) -> Hypothesis:
        """One recording: a file, or samples with their rate."""
        utterance, read = self._single(audio, sample_rate, channel, None)
        return _sole(self._recognize([utterance], [[0]], read))

    def align(
        self,
        audio: PathLike | ArrayLike,
        text: str,
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
    ) -> Hypothesis:
        """The times of the words and phones of a known transcript."""
        utterance, read = self._single(audio, sample_rate, channel, text)
        return _sole(self._align([utterance], [[0]], read))

    def transcribe_all(
        self, recordings: Iterable[Utterance | PathLike]
    ) -> Iterator[Hypothesis | Failure]:
        """A result for each, in order. A speaker's utterances are adapted to together."""
        utterances = [r if isinstance(r, Utterance) else _whole_file(Path(r)) for r in recordings]
        return self._by_speaker(utterances, self._recognize)

    def align_all(self, utterances: Sequence[Utterance]) -> Iterator[Hypothesis | Failure]:
        return self._by_speaker(utterances, self._align)

    def _by_speaker(
        self,
        utterances: Sequence[Utterance],
        work: Callable[[list[Utterance], list[list[int]], Reader], list[Hypothesis | Failure]],
    ) -> Iterator[Hypothesis | Failure]:
        waiting: dict[int, Hypothesis | Failure] = {}
        given = 0
        for numbers, speakers in speaker_windows(utterances):
            results = work([utterances[number] for number in numbers], speakers, self._read)
            waiting.update(zip(numbers, results, strict=True))
            while given in waiting:
                yield waiting.pop(given)
                given += 1

    def _read(self, utterance: Utterance) -> Iterable[Floats]:
        return read_blocks(utterance.audio, self.frontend.sample_rate)

    def _single(
        self, audio: PathLike | ArrayLike, rate: int | None, channel: int | None, text: str | None
    ) -> tuple[Utterance, Reader]:
        if isinstance(audio, str | os.PathLike):
            return _whole_file(Path(audio), channel, text), self._read
        if rate is None:
            raise SenoneError("Give the rate of these samples, as in sample_rate=16000.")
        if channel is not None:
            raise SenoneError("channel= is for files. Pass only that channel's samples.")
        samples = conform(audio, rate, self.frontend.sample_rate)
        return Utterance("", Audio(Path()), text, None, Place("samples")), lambda _: [samples]

    def _recognize(
        self, utterances: list[Utterance], speakers: list[list[int]], read: Reader
    ) -> list[Hypothesis | Failure]:
        rate = self.frontend.sample_rate
        pieces, groups, failures = self._features(
            utterances, speakers, lambda utterance: cut_at_pauses(read(utterance), rate)
        )
        features, graph = [piece.features for piece in pieces], self.graph
        adaptations = self.passes.adapt_unsupervised(features, groups, graph, self.settings)

        def recognize(number: int) -> list[Word]:
            frames, clock = features[number], self._clock(pieces[number])
            (path,) = self.passes.search(frames, adaptations[number], graph, [self.settings])
            return recognized_words(path, len(frames), self.language.vocabulary, clock)

        return self._results(
            utterances, pieces, [*in_threads(recognize, range(len(pieces)))], failures
        )

    def _align(
        self, utterances: list[Utterance], speakers: list[list[int]], read: Reader
    ) -> list[Hypothesis | Failure]:
        def whole(utterance: Utterance) -> Iterator[tuple[float, Floats]]:
            if utterance.text is None:
                raise SenoneError("This recording has no transcript to align.")
            yield 0.0, joined(read(utterance), self.frontend.sample_rate, LONGEST_ALIGNED_SECONDS)

        pieces, groups, failures = self._features(utterances, speakers, whole)
        tokens = [
            self.language.normalizer.tokens(utterances[p.utterance].text or "") for p in pieces
        ]
        vocabulary = self.language.with_words(t for sentence in tokens for t in sentence).vocabulary
        passes = replace(self.passes, vocabulary=vocabulary)
        features = [piece.features for piece in pieces]
        adaptations = passes.adapt(features, groups, lambda n: vocabulary.encode(tokens[n]))

        def align(number: int) -> list[Word]:
            piece, words = pieces[number], vocabulary.encode(tokens[number])
            if alignment := passes.aligner.align(piece.features, words, adaptations[number]):
                return aligned_words(alignment, tokens[number], vocabulary, self._clock(piece))
            if len(words):
                utterance = utterances[piece.utterance]
                message = f'The transcript of "{utterance.id}" does not fit its speech.'
                failures[piece.utterance] = Problem(message, utterance.place)
            return []

        return self._results(utterances, pieces, [*in_threads(align, range(len(pieces)))], failures)

    def _features(
        self,
        utterances: list[Utterance],
        speakers: list[list[int]],
        cut: Callable[[Utterance], Iterable[tuple[float, Floats]]],
    ) -> tuple[list[_Piece], list[range], dict[int, Problem]]:
        """The pieces, those of each speaker, and the problem with each unreadable utterance."""
        failures: dict[int, Problem] = {}

        def extract(number: int) -> list[_Piece]:
            utterance, rate, pieces = utterances[number], self.frontend.sample_rate, []
            try:
                for start, samples in cut(utterance):
                    sound = samples if len(samples) and np.ptp(samples) else samples[:0]
                    start, features = start + utterance.audio.start, self.frontend.extract(sound)
                    pieces.append(_Piece(number, start, len(samples) / rate, features))
            except SenoneError as error:
                failures[number] = unreadable(utterance, error)
                return []
            return pieces

        extracted = [*in_threads(extract, range(len(utterances)))]
        pieces: list[_Piece] = []
        groups = []
        for speaker in speakers:
            own = [piece for number in speaker for piece in extracted[number]]
            finished = self.frontend.finish([piece.features for piece in own])
            groups.append(range(len(pieces), len(pieces) + len(own)))
            pieces += [replace(p, features=f) for p, f in zip(own, finished, strict=True)]
        return pieces, groups, failures

    def _clock(self, piece: _Piece) -> Clock:
        return Clock(piece.start, self.passes.head.units.frame_rate)

    def _results(
        self,
        utterances: list[Utterance],
        pieces: list[_Piece],
        found: list[list[Word]],
        failures: dict[int, Problem],
    ) -> list[Hypothesis | Failure]:
        words: list[list[Word]] = [[] for _ in utterances]
        seconds = [0.0] * len(utterances)
        for piece, piece_words in zip(pieces, found, strict=True):
            words[piece.utterance] += piece_words
            seconds[piece.utterance] += piece.seconds
        join = self.language.normalizer.join
        return [
            Failure(utterance.id, failures[n])
            if n in failures
            else Hypothesis(utterance.id, join(w.word for w in words[n]), (*words[n],), seconds[n])
            for n, utterance in enumerate(utterances)
        ]


def _whole_file(path: Path, channel: int | None = None, text: str | None = None) -> Utterance:
    return Utterance(path.stem, Audio(path, channel=channel), text, None, Place(path))


def _sole(results: list[Hypothesis | Failure]) -> Hypothesis:
    (result,) = results
    if isinstance(result, Failure):
        raise SenoneError([result.problem])
    return result
