"""A trained model, ready to turn audio into words."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from numpy.typing import ArrayLike

from senone.corpus.audio import conform, read_blocks
from senone.corpus.features import joined
from senone.corpus.reading import whole_file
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
from senone.language.knowledge import Language
from senone.run import Run, restore_state
from senone.storage import digest, load_arrays

from . import stored
from .passes import Passes
from .pieces import cut_at_pauses
from .timing import Clock, aligned_words, recognized_words
from .window import Failure, Piece, Window

LONGEST_ALIGNED_SECONDS = 3600
PathLike = str | os.PathLike[str]
Reader = Callable[[Utterance], Iterable[Floats]]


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
            tuned, graph_key = SearchSettings(**record["weights"]), str(record["graph"])
        except (KeyError, TypeError, IndexError, ValueError) as error:
            raise SenoneError(f"This run is damaged: {error!r}.", Place(folder.folder)) from error
        if lm or lexicon:
            language = language.with_files(
                Path(lexicon) if lexicon else None, Path(lm) if lm else None, notes
            )
            graph_key = digest(record["key"], language.state())
        passes = Passes(model, decoder, language.vocabulary)
        graph_path = stored.graph_path(folder, graph_key)
        return cls(frontend, passes, language, passes.settings(tuned), graph_path, (*notes,))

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
        utterances = [r if isinstance(r, Utterance) else whole_file(Path(r)) for r in recordings]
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
            return whole_file(Path(audio), channel, text), self._read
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
        window = Window(utterances, speakers, self.frontend, lambda u: cut_at_pauses(read(u), rate))
        features, graph, passes = window.features, self.graph, self.passes
        adaptations = passes.adapt_unsupervised(features, window.speakers, graph, self.settings)

        def recognize(number: int) -> list[Word]:
            frames, clock = features[number], self._clock(window.pieces[number])
            (path,) = passes.search(frames, adaptations[number], graph, [self.settings])
            return recognized_words(path, len(frames), passes.vocabulary, clock)

        return window.results(recognize, self.language.normalizer)

    def _align(
        self, utterances: list[Utterance], speakers: list[list[int]], read: Reader
    ) -> list[Hypothesis | Failure]:
        def whole(utterance: Utterance) -> Iterator[tuple[float, Floats]]:
            if utterance.text is None:
                raise SenoneError("This recording has no transcript to align.")
            yield 0.0, joined(read(utterance), self.frontend.sample_rate, LONGEST_ALIGNED_SECONDS)

        window = Window(utterances, speakers, self.frontend, whole)
        normalizer = self.language.normalizer
        tokens = [
            normalizer.tokens(utterances[piece.utterance].text or "") for piece in window.pieces
        ]
        vocabulary = self.language.with_words(t for sentence in tokens for t in sentence).vocabulary
        passes = replace(self.passes, vocabulary=vocabulary)
        words = [*map(vocabulary.encode, tokens)]
        adaptations = passes.adapt(window.features, window.speakers, words.__getitem__)

        def align(number: int) -> list[Word]:
            piece = window.pieces[number]
            if alignment := passes.aligner.align(
                piece.features, words[number], adaptations[number]
            ):
                return aligned_words(alignment, tokens[number], vocabulary, self._clock(piece))
            if tokens[number]:
                utterance = utterances[piece.utterance]
                message = f'The transcript of "{utterance.id}" does not fit its speech.'
                window.failures[piece.utterance] = Problem(message, utterance.place)
            return []

        return window.results(align, normalizer)

    def _clock(self, piece: Piece) -> Clock:
        return Clock(piece.start, self.passes.head.units.frame_rate)


def _sole(results: list[Hypothesis | Failure]) -> Hypothesis:
    (result,) = results
    if isinstance(result, Failure):
        raise SenoneError([result.problem])
    return result
