"""Tuning any model on a corpus: its weights, then the beam, and keeping the choice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from senone.corpus.audio import readable_duration
from senone.corpus.speakers import by_speaker
from senone.errors import Problem, SenoneError
from senone.events import SILENT, Step
from senone.interfaces import Floats, Utterance
from senone.kernels import in_threads
from senone.recognition import stored
from senone.recognition.recognizer import Recognizer
from senone.recognition.request import Request
from senone.recognition.searching import graph_advice
from senone.run import Run

from .scored import ScoredSet, affordable, fair_sample, scores_of
from .weights import Grid, axes_of, tune_weights

USUAL_MINUTES, SPARE_SECONDS = 30, 1800
BEAM_SCALES = (1.0, 0.85, 0.72, 0.6, 0.5, 0.4)
TOLERANCE = 0.01
"""The narrowest beam is chosen that, like all wider ones, adds at most this share of errors.
With too few errors to show that share, the next wider one is."""


@dataclass(frozen=True)
class BeamPoint:
    beam: float
    errors: int
    speed: float
    """Of the search alone on one thread, in times real time."""


@dataclass(frozen=True)
class Tuning:
    options: dict[str, float]
    """The chosen options of the decoder."""
    words: int
    seconds: float
    errors_before: int
    oracle_errors: int
    grid: Grid
    beams: list[BeamPoint]
    unreadable: list[Problem]

    @property
    def chosen(self) -> BeamPoint:
        return next(point for point in self.beams if point.beam == self.options["beam"])


def tune(
    recognizer: Recognizer,
    utterances: Sequence[Utterance],
    minutes: float = USUAL_MINUTES,
    step: Step = SILENT,
) -> Tuning:
    """On at most about so many minutes of the utterances, which need transcripts."""
    searcher, problems = recognizer.pipeline.searcher, list[Problem]()
    if not searcher.graph:
        raise SenoneError(f"Without an LM there is nothing to tune.{graph_advice(searcher.head)}")
    if searcher.rescoring:
        raise SenoneError("Tune with the LM that the search uses, and rescore afterwards.")
    dev = _scored(
        recognizer, utterances, affordable(searcher, 60 * minutes), problems, step.part(0, 0.5)
    )
    if not (words := sum(map(len, dev.references))):
        raise SenoneError([*problems, Problem("There are no transcribed words to tune on.")])
    best, grid, replay = tune_weights(dev, searcher, step.part(0.5, 0.7))
    seconds, beams = int(dev.scores.lengths.sum()) / searcher.head.units.frame_rate, []
    for rank, scale in enumerate(BEAM_SCALES):
        beam = float(f"{scale * (widest := searcher.decoder.options.beam):.3g}")
        narrowed = replace(searcher, settings=replace(best, beam_scale=beam / widest))
        counts, spent = dev.errors(narrowed, step.part(*(1 - 0.3 / 2**n for n in (rank, rank + 1))))
        beams.append(BeamPoint(beam, counts.errors, seconds / max(spent, 1e-9)))
    errors = np.array([point.errors for point in beams])
    good = np.maximum.accumulate(errors) <= (1 + TOLERANCE) * errors[0]
    options = {name: best.weights[name] for name in axes_of(searcher, best)}
    options |= {"beam": beams[max(good.sum() - 1 - (errors[0] < 1 / TOLERANCE), 0)].beam}
    before = dev.errors(searcher)[0].errors if best != searcher.settings else beams[0].errors
    return Tuning(options, words, seconds, before, replay.oracle_errors(), grid, beams, problems)


def keep_in_run(request: Request, options: dict[str, float]) -> None:
    with stored.changing(Run(Path(request.model)), request.stage) as record:
        record["tuned"] = options


def _scored(
    recognizer: Recognizer,
    utterances: Sequence[Utterance],
    seconds: float,
    problems: list[Problem],
    step: Step,
) -> ScoredSet:
    pipeline = recognizer.pipeline
    utterances = [utterance for utterance in utterances if utterance.text is not None]
    lengths = np.array([*in_threads(readable_duration, [u.audio for u in utterances], together=32)])
    sample = fair_sample(by_speaker(utterances), lengths, seconds)
    if lengths[sample].sum() > seconds + SPARE_SECONDS:
        longest = utterances[max(sample, key=lengths.__getitem__)]
        remedy = "Raise --minutes, or cut it with `senone align --format segments`."
        raise SenoneError(f"This recording is longer than tuning takes. {remedy}", longest.place)
    chosen, pieces, references = [utterances[number] for number in sample], [], []

    def scores() -> Iterator[Floats]:
        counter, groups = count(), [*pipeline.speaker_windows(chosen)]
        for numbers, speakers in step.track(groups, len(groups)):
            own, places = [chosen[n] for n in numbers], [list[int]() for _ in numbers]
            for window in (windows := pipeline.windows(own, speakers, recognizer.read)):
                for piece in window.pieces:
                    places[piece.utterance].append(next(counter))
                yield from scores_of(pipeline.searcher, *pipeline.hear(window))
            problems.extend(windows.failures.values())
            for number in set(range(len(own))) - windows.failures.keys():
                pieces.append(places[number])
                references.append(pipeline.normalizer.words(own[number].text or ""))

    return ScoredSet.of(scores(), pieces, references, user_cache_path("senone"))
