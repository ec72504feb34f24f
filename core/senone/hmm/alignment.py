"""Forced alignment: the decoder's search on a transcript's graph."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from typing import Any

import numpy as np

from senone.graph.compilation import transcript_graph
from senone.interfaces import (
    ENDS_WORD,
    EPSILON,
    NOISE,
    POSITIONS,
    SILENCE,
    Alignment,
    Array,
    BatchDecoder,
    BestPath,
    Decoder,
    Floats,
    Head,
    Ints,
    SearchSettings,
)
from senone.kernels import brief_kernel, handful, in_threads
from senone.language.vocabulary import WHOLE_WORD, Vocabulary

from .topology import fewest_frames

BEAM_SCALES = (0.7, 3.0, 30.0)  # A failure within one beam is retried with the next.
LONG_PAUSE, SHORTEST_STRETCH = 12, 150  # In frames.
FRAMES_AT_ONCE = 8000
"""Short utterances go to a thread several at a time."""
MANY_WORDS = 1 << 30
PAUSE = SILENCE * POSITIONS + WHOLE_WORD


@dataclass(frozen=True)
class Transcribed:
    features: Floats
    words: Ints
    adaptation: Array | None = None
    previous: Alignment | None = None
    """An earlier alignment, whose long pauses are to stay."""


@dataclass(frozen=True)
class Aligner:
    head: Head
    decoder: Decoder[Any]
    vocabulary: Vocabulary

    def align_each(
        self,
        speech: Callable[[int], Transcribed],
        lengths: Sequence[int],
        threads: int | None = None,
    ) -> Iterable[Alignment | None]:
        """On all cores, or in a decoder's batches. `lengths` count frames of features."""

        def align(numbers: Sequence[int]) -> list[Alignment | None]:
            return self._between_pauses([*map(speech, numbers)])

        if isinstance(self.decoder, BatchDecoder) and self.head.scores_frames:
            frames = [self.head.frames(length) for length in lengths]
            return self.decoder.in_batches(align, frames, self.head.units.outputs)
        together = handful(lengths, FRAMES_AT_ONCE)
        return in_threads(lambda n: align([n])[0], range(len(lengths)), threads, together)

    def align(self, features: Floats, words: Ints, adaptation: Array | None) -> Alignment | None:
        """None if the words do not fit the speech within the widest beam."""
        units = self.head.units
        if not self.head.scores_frames:
            return self._follow(features, self.vocabulary.shortest_phones(words))
        graph = transcript_graph(words, self.vocabulary, units)
        outputs = _renumber_inputs(graph.arcs, units.outputs)  # Only these need scores.
        for settings in self._attempts():
            search = self.decoder.start(graph, settings)
            for scores in self.head.score(features, adaptation, outputs):
                search.feed(scores)
            if found := self._alignment(search.best(), features):
                return found
        return None

    def _between_pauses(self, speech: Sequence[Transcribed]) -> list[Alignment | None]:
        """Each stretch needs scores for its own states alone, so time grows with the length of an
        utterance and not with its square. If one fails, the utterance is aligned whole."""
        stretches = [*map(self._stretches, speech)]
        parts = iter(self._wholes([part for own in stretches for part in own]))
        found = [_joined([*islice(parts, len(own))]) for own in stretches]
        rest = iter(self._wholes([one for one, own in zip(speech, found, strict=True) if not own]))
        return [own or next(rest) for own in found]

    def _stretches(self, whole: Transcribed) -> list[Transcribed]:
        features, previous = whole.features, whole.previous
        cuts = _cuts(previous.phones, previous.durations) if previous else []
        if len(cuts) <= 2 or self.head.frames(len(features)) != len(features):
            return []
        return [
            Transcribed(features[start:end], whole.words[first:last], whole.adaptation)
            for (start, first), (end, last) in pairwise(cuts)
        ]

    def _wholes(self, speech: Sequence[Transcribed]) -> list[Alignment | None]:
        head, decoder = self.head, self.decoder
        if not (speech and isinstance(decoder, BatchDecoder) and head.scores_frames):
            return [self.align(one.features, one.words, one.adaptation) for one in speech]
        graph_of = partial(transcript_graph, vocabulary=self.vocabulary, units=head.units)
        graphs = [*in_threads(graph_of, [one.words for one in speech])]
        given = [one.features for one in speech], [one.adaptation for one in speech]
        scores = head.score_all(*given, decoder.device, aligns=True)
        found: list[Alignment | None] = [None] * len(speech)
        for settings in self._attempts():
            if numbers := [number for number, own in enumerate(found) if not own]:
                own = [scores[number] for number in numbers]
                batch = (
                    [graphs[n] for n in numbers],
                    decoder.joined(own),
                    np.array([*map(len, own)]),
                )
                for n, searched in zip(numbers, decoder.search_all(*batch, settings), strict=True):
                    found[n] = self._alignment(searched.best(), speech[n].features)
        return found

    def _attempts(self) -> list[SearchSettings]:
        return [SearchSettings(self.head.lm_weight / 2, beam_scale=scale) for scale in BEAM_SCALES]

    def _alignment(self, path: BestPath, features: Floats) -> Alignment | None:
        given = path.labels, path.frames, self.head.frames(len(features)), self.head.units.states
        return Alignment(*_durations(*given)) if path.complete else None

    def _follow(self, features: Floats, phones: Ints) -> Alignment | None:
        """Each label goes where the head puts it, given those before."""
        encoded, spans = self.head.encode(features), []
        if len(encoded) < fewest_frames(phones, self.head.units):
            return None
        with self.head.inferring():
            scorer = self.head.scorer([encoded])
            for label in phones // POSITIONS:
                if scorer.scores()[0, label] == -np.inf:
                    return None
                spans.append(scorer.advance(np.zeros(1, np.int32), np.array([label]))[0])
        edges = np.maximum.accumulate(np.ravel([*spans, (len(encoded),) * 2]))[:-1]
        paused = np.full(len(edges), PAUSE, np.int32)
        paused[1::2] = phones
        return Alignment(paused, np.diff(edges, prepend=0).astype(np.int32)[:, None])


def _joined(parts: Sequence[Alignment | None]) -> Alignment | None:
    if not parts or len(found := [part for part in parts if part]) < len(parts):
        return None
    phones = np.concatenate([part.phones for part in found])
    return Alignment(phones, np.concatenate([part.durations for part in found]))


def even_alignment(phones: Ints, frames: int, states: int) -> Alignment:
    """The flat start: the phones, between two pauses, share the frames equally."""
    padded = np.array([PAUSE, *phones, PAUSE], np.int32)
    edges = np.linspace(0, frames, len(padded) * states + 1).round().astype(np.int32)
    return Alignment(padded, np.diff(edges).reshape(-1, states))


def excerpt(alignment: Alignment, start: int, end: int) -> Alignment:
    """The phones outside it stay, with no frames, as they are the context of those inside."""
    ends = alignment.durations.cumsum().clip(start, end)
    durations = np.diff(ends, prepend=start).astype(np.int32)
    return Alignment(alignment.phones, durations.reshape(alignment.durations.shape))


def stretched(alignment: Alignment, frames: int, states: int) -> Alignment:
    """At another frame rate. With another number of states, they share each phone equally."""
    durations = alignment.durations
    if durations.shape[1] != states:
        durations = np.repeat(durations.mean(axis=1), states)
    ends = (durations.cumsum() * (frames / durations.sum())).round()
    return Alignment(alignment.phones, np.diff(ends, prepend=0).astype("i4").reshape(-1, states))


def phone_edges(alignment: Alignment) -> tuple[Array, Array]:
    """The numbers of the phones that have frames, and the frames where those start and the last
    ends. One that subsampling left with none takes a frame of its neighbours, if there is room."""
    lengths = alignment.durations.sum(axis=1)
    heard, total = np.flatnonzero(lengths), lengths.sum()
    if (last := heard[-1]) - heard[0] < total:
        heard = np.arange(heard[0], last + 1)
    ranks = np.arange(len(heard) + 1)
    spare = np.maximum.accumulate(np.append(0, lengths[heard].cumsum()) - ranks)
    return heard, spare.clip(max=total - len(heard)) + ranks


@brief_kernel
def _cuts(phones: Ints, durations: Ints) -> list[tuple[int, int]]:
    """(frame, words so far) at both ends, and in the middle of long pauses that are far apart."""
    cuts, total = [(0, 0)], durations.sum()
    frame = words = pause = 0
    for index, placed in enumerate(phones):
        length = durations[index].sum()
        if placed == PAUSE:
            pause += length
        elif placed // POSITIONS == NOISE:
            # A tag is one of the words and a noise in a pause is not, so the count is lost here.
            break
        else:
            middle = frame - pause // 2
            if (
                pause >= LONG_PAUSE
                and min(middle - cuts[-1][0], total - middle) >= SHORTEST_STRETCH
            ):
                cuts.append((middle, words))
            pause, words = 0, words + (placed & ENDS_WORD != 0)
        frame += length
    cuts.append((total, MANY_WORDS))
    return cuts


@brief_kernel
def _durations(labels: Ints, starts: Ints, frames: int, states: int) -> tuple[Ints, Ints]:
    """States that the path skipped last no frames."""
    phones, durations = np.empty(len(labels), np.int32), np.zeros((len(labels), states), np.int32)
    count = phone = state = start = 0
    for index, label in enumerate(labels):
        if label < 0:
            durations[phone, state] += starts[index] - start
            count += ~label & 1
            phone, state, start = count - 1, (~label >> 1) % states, starts[index]
            phones[phone] = (~label >> 1) // states
    durations[phone, state] += frames - start
    return phones[:count].copy(), durations[:count].copy()


@brief_kernel
def _renumber_inputs(arcs: Array, output_count: int) -> Ints:
    """Number the outputs that the arcs use from 0, and return which they are."""
    columns, used = np.zeros(output_count, np.int32), np.empty(output_count, np.int32)
    count = 0
    for arc in arcs:
        if arc.input != EPSILON:
            if columns[arc.input] == 0:
                used[count] = arc.input
                count += 1
                columns[arc.input] = count
            arc.input = columns[arc.input] - 1
    return used[:count]
