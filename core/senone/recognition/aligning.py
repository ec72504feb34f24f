"""Forced alignment of recordings: whole, or for a long one, between anchors."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, starmap

from senone.corpus.utterances import joined
from senone.errors import Problem, SenoneError
from senone.hmm.alignment import Transcribed
from senone.interfaces import Alignment, Floats, Hypothesis, Utterance, Word

from . import anchoring
from .heard import WORDS_ALONE, Heard, hypothesis
from .pipeline import Pipeline, Reader, Results
from .timing import Clock, aligned_words
from .window import Failure, Windows

TRUSTED_SECONDS = 60
"""A longer recording is aligned between anchors."""
LONGEST_FORCED_SECONDS, STRETCHES_AT_ONCE = 3600, 24
MOST_WORDS = 500_000


def align_by_force(
    pipeline: Pipeline, utterances: list[Utterance], speakers: Sequence[Sequence[int]], read: Reader
) -> Results:
    def whole(utterance: Utterance) -> Iterator[tuple[float, Floats]]:
        if utterance.text is None:
            raise SenoneError("This recording has no transcript to align.")
        yield 0.0, joined(read(utterance), pipeline.frontend.sample_rate, LONGEST_FORCED_SECONDS)

    windows = Windows(utterances, speakers, pipeline.frontend, whole, pipeline.passes.device)
    (window,), normalizer = windows, pipeline.normalizer
    tokens = [normalizer.tokens(utterances[piece.utterance].text or "") for piece in window.pieces]
    passes, words = pipeline.knowing(tokens)
    features, adaptations = pipeline.hear(window, tokens)
    speech = [*map(Transcribed, features, words, adaptations)]
    alignments = passes.aligner.align_each(speech.__getitem__, [*map(len, features)])

    def timed(number: int, alignment: Alignment | None) -> list[Word]:
        piece = window.pieces[number]
        if alignment:
            clock = Clock(piece.start, passes.head.units.frame_rate)
            return aligned_words(alignment, tokens[number], passes.vocabulary, clock)
        if tokens[number]:
            windows.failures[piece.utterance] = _misfit(utterances[piece.utterance])
        return []

    found = zip(window.pieces, starmap(timed, enumerate(alignments)), strict=True)
    heard = {piece.utterance: [Heard(own)] for piece, own in found}
    return [
        Failure(u.id, windows.failures[n])
        if n in windows.failures
        else hypothesis(u.id, heard[n], windows.seconds[n], normalizer, WORDS_ALONE)
        for n, u in enumerate(utterances)
    ]


def align_by_anchors(
    pipeline: Pipeline, utterance: Utterance, read: Reader, trust: bool
) -> Hypothesis | Failure:
    """With `trust`, every word is placed, or none."""
    written, audio = pipeline.normalizer.words(utterance.text or ""), utterance.audio
    if len(written) > MOST_WORDS:
        message = f"A transcript may have {MOST_WORDS:,} words. Split this recording."
        return Failure(utterance.id, Problem(message, utterance.place))
    pipeline = pipeline.expecting(lambda language: anchoring.biased(language, written))
    (heard,) = pipeline.recognize([utterance], [[0]], read, WORDS_ALONE)
    if isinstance(heard, Failure):
        return heard
    runs = anchoring.anchors(written, heard.words)
    if written and not (runs or trust):
        return Failure(utterance.id, _misfit(utterance))
    span = audio.start, audio.start + heard.duration
    stretches = [*anchoring.stretches(runs, len(written), heard.words, *span, trust)]
    placed: dict[int, Word] = {}
    for first in range(0, len(stretches), STRETCHES_AT_ONCE):
        own = stretches[first : first + STRETCHES_AT_ONCE]
        parts = [
            replace(
                utterance,
                audio=replace(audio, start=stretch.start, end=stretch.end),
                text=" ".join(written[stretch.first : stretch.last]),
            )
            for stretch in own
        ]
        results = align_by_force(pipeline, parts, [range(len(parts))], read)
        for stretch, result in zip(own, results, strict=True):
            if isinstance(result, Hypothesis):
                placed.update(enumerate(result.words, stretch.first))
    if written and len(placed) < (len(written) if trust else 1):
        return Failure(utterance.id, _misfit(utterance))
    ranks = {place: rank for rank, place in enumerate(placed)}
    verified = [
        [ranks[place] for place in places]
        for run, _ in runs
        for is_placed, places in groupby(run, placed.__contains__)
        if is_placed
    ]
    return replace(
        hypothesis(
            utterance.id,
            [Heard([*placed.values()])],
            heard.duration,
            pipeline.normalizer,
            WORDS_ALONE,
        ),
        verified=tuple((own[0], own[-1] + 1) for own in verified),
        omitted=tuple(word for place, word in enumerate(written) if place not in placed),
    )


def _misfit(utterance: Utterance) -> Problem:
    return Problem(f'The transcript of "{utterance.id}" does not fit its speech.', utterance.place)
