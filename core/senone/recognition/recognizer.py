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
    Array,
    Audio,
    Decoder,
    Floats,
    Frontend,
    Graph,
    Hypothesis,
    Ints,
    Place,
    SearchSettings,
    Utterance,
    Word,
)
from senone.language.knowledge import Language, Sentences
from senone.run import Run, blaming_damage
from senone.storage import digest

from . import stored
from .passes import Passes
from .pieces import cut_at_pauses
from .timing import Clock, aligned_words
from .window import Failure, Window

LONGEST_ALIGNED_SECONDS = 3600
PathLike = str | os.PathLike[str]
Reader = Callable[[Utterance], Iterable[Floats]]


@dataclass(frozen=True)
class Recognizer:
    frontend: Frontend[Any]
    passes: Passes
    settings: SearchSettings
    graph_path: Path
    feeder: "Recognizer | None" = None
    """The earlier stage whose model makes this one's features. The frontend is then its own."""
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
        with blaming_damage(folder.folder):
            record = stored.stage_record(manifest, stage, folder)
            feeder = None
            if earlier := stored.feeder_name(manifest, record):
                feeder = cls.load(run, lm=lm, lexicon=lexicon, stage=earlier)
            frontend, model, decoder = stored.restore_stage(record, settings, folder)
            language = Language.load(folder.language_path(manifest["language"]))
            tuned, graph_key = SearchSettings(**record["weights"]), str(record["graph"])
        language = language.in_units(model.head.units)
        if (lm or lexicon) and not isinstance(decoder, Decoder):
            message = "This decoder uses no LM or lexicon. Add --set decoder=viterbi."
            raise SenoneError(message, Place(Path(lm or lexicon or "")))
        if lm or lexicon:
            language = language.with_files(
                Path(lexicon) if lexicon else None, Path(lm) if lm else None, notes
            )
            graph_key = digest(record["key"], language.state())
        passes, graph_path = Passes(model, decoder, language), stored.graph_path(folder, graph_key)
        frontend = feeder.frontend if feeder else frontend
        return cls(frontend, passes, passes.settings(tuned), graph_path, feeder, (*notes,))

    @property
    def language(self) -> Language:
        return self.passes.language

    @cached_property
    def graph(self) -> Graph | None:
        def compile_graph() -> Graph:
            phones = phone_graph(self.language.lm, self.language.vocabulary)
            return decoding_graph(phones, self.passes.head.units)

        if not self.passes.uses_graph:
            return None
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
        (features, adaptations), graph, passes = self._heard(window), self.graph, self.passes

        def recognize(number: int) -> list[Word]:
            (path,) = passes.search(features[number], adaptations[number], graph, [self.settings])
            return passes.words(path, len(features[number]), window.pieces[number].start)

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
        features, adaptations = self._heard(window, tokens)
        passes, words = self._knowing(tokens)

        def align(number: int) -> list[Word]:
            piece, adaptation = window.pieces[number], adaptations[number]
            if alignment := passes.aligner.align(features[number], words[number], adaptation):
                clock = Clock(piece.start, passes.head.units.frame_rate)
                return aligned_words(alignment, tokens[number], passes.vocabulary, clock)
            if tokens[number]:
                utterance = utterances[piece.utterance]
                message = f'The transcript of "{utterance.id}" does not fit its speech.'
                window.failures[piece.utterance] = Problem(message, utterance.place)
            return []

        return window.results(align, normalizer)

    def _heard(
        self, window: Window, tokens: Sentences | None = None
    ) -> tuple[Sequence[Floats], list[Array | None]]:
        """The model's input and adaptation for each piece, by the transcripts or a first pass."""
        features, speakers = window.features, window.speakers
        if self.feeder:
            features = [*self.feeder.passes.features(*self.feeder._heard(window, tokens))]
        if tokens is None:
            graph, settings = lambda: self.graph, self.settings
            return features, self.passes.adapt_unsupervised(features, speakers, graph, settings)
        passes, words = self._knowing(tokens)
        return features, passes.adapt(features, speakers, words.__getitem__)

    def _knowing(self, tokens: Sentences) -> tuple[Passes, list[Ints]]:
        """Passes that can say whichever of the words can be spelled, and the words' numbers."""
        language = self.language.with_words(token for sentence in tokens for token in sentence)
        return replace(self.passes, language=language), [*map(language.vocabulary.encode, tokens)]


def _sole(results: list[Hypothesis | Failure]) -> Hypothesis:
    (result,) = results
    if isinstance(result, Failure):
        raise SenoneError([result.problem])
    return result
