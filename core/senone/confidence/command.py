"""Calibrating any model on a corpus, and finding the threshold for a target of accuracy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from senone.errors import Problem, SenoneError, counted
from senone.events import SILENT, Step
from senone.interfaces import Array, Utterance
from senone.recognition import stored
from senone.recognition.heard import WITH_EVIDENCE, Heard, example
from senone.recognition.recognizer import Recognizer
from senone.recognition.request import Request
from senone.recognition.verdict import Judge
from senone.run import Run

from . import measures
from .calibration import Calibration
from .policy import Policy
from .threshold import Point, best_point, fewest_utterances, operating_points

FOLDS, USUAL_CERTAINTY = 5, 0.9


@dataclass(frozen=True)
class Trial:
    """A transcribed utterance, and what was heard in it."""

    utterance: Utterance
    reference: list[str]
    pieces: list[Heard]


@dataclass(frozen=True)
class Outcomes:
    """An entry for each utterance, or for each word."""

    chances: Array
    right: Array
    word_chances: Array
    right_words: Array


@dataclass(frozen=True)
class GrammarFigures:
    inside: int
    """How many transcripts the grammar allows."""
    inside_accepted: int
    outside: int
    outside_accepted: int


@dataclass(frozen=True)
class Calibrated:
    policy: Policy
    utterances: int
    speakers: int
    """How many are named."""
    accuracy: float
    """With nothing reviewed."""
    oracle: float
    """The share that could be accepted if confidence knew every error."""
    points: list[Point]
    chosen: Point | None
    shortfall: str | None
    """Why there is none."""
    word_cross_entropy: float | None
    word_calibration_error: float
    grammar: GrammarFigures | None
    unreadable: list[Problem]


def calibrate(
    recognizer: Recognizer,
    utterances: Sequence[Utterance],
    target_accuracy: float = 0.95,
    reviewer_error: float = 0.0,
    certainty: float = USUAL_CERTAINTY,
    step: Step = SILENT,
) -> Calibrated:
    """The utterances need transcripts, and must not have been trained on. The target is for the
    share of them that are wholly right, once those below the threshold have been reviewed."""
    if not (0 < target_accuracy < 1 and 0 <= reviewer_error < 1 and 0.5 <= certainty < 1):
        raise SenoneError(
            "The target and the reviewers' error are shares below 1, such as 0.95 and 0.01. The"
            " certainty is from 0.5 to below 1."
        )
    trials = listen(recognizer, utterances, problems := list[Problem](), step)
    if not trials:
        raise SenoneError([*problems, Problem("There are no transcripts to calibrate on.")])
    found = fit_policy(
        recognizer.pipeline.judge, trials, target_accuracy, reviewer_error, certainty
    )
    return replace(found, unreadable=problems)


def listen(
    recognizer: Recognizer, utterances: Sequence[Utterance], problems: list[Problem], step: Step
) -> list[Trial]:
    pipeline, trials = recognizer.pipeline, list[Trial]()
    utterances = [utterance for utterance in utterances if utterance.text is not None]
    groups = [*pipeline.speaker_windows(utterances)]
    for numbers, speakers in step.track(groups, len(groups)):
        windows = pipeline.windows([utterances[n] for n in numbers], speakers, recognizer.read)
        heard = zip(windows.utterances, pipeline.listen(windows, WITH_EVIDENCE), strict=True)
        trials += [
            Trial(utterance, pipeline.normalizer.words(utterance.text or ""), pieces)
            for number, (utterance, pieces) in enumerate(heard)
            if number not in windows.failures
        ]
        problems += windows.failures.values()
    return sorted(trials, key=lambda trial: trial.utterance.id)


def fit_policy(
    judge: Judge, trials: Sequence[Trial], target: float, reviewer_error: float, certainty: float
) -> Calibrated:
    """Every figure comes from calibrations that had not heard the speaker that they judged."""
    speakers, parts, order = [trial.utterance.speaker for trial in trials], [], list[int]()
    for fold in (folds := _folds(speakers)):
        others = [trials[n] for own in folds if own is not fold for n in own]
        parts.append(outcomes(_refitted(judge, others), [trials[n] for n in fold]))
        order += fold
    found = Outcomes(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))
    given = found.chances, found.right, [speakers[n] for n in order], reviewer_error, certainty
    chosen = best_point(points := operating_points(*given), target)
    threshold, grammar = chosen.threshold if chosen else None, None
    if judge.grammar:
        inside = np.array([bool(judge.grammar.interpret(trials[n].reference)) for n in order])
        accepted = (found.chances > 0) & (found.chances >= (threshold or 0))
        counts = inside, inside & accepted, ~inside, ~inside & accepted
        grammar = GrammarFigures(*(int(own.sum()) for own in counts))
    policy = _refitted(judge, trials).policy
    words, accuracy = (found.word_chances, found.right_words), float(found.right.mean())
    return Calibrated(
        policy.model_copy(update={"threshold": threshold, "target": target}),
        len(trials),
        len({*speakers} - {None}),
        accuracy,
        _oracle(accuracy, target, reviewer_error),
        points,
        chosen,
        None if chosen else _shortfall(points, len(trials), target, reviewer_error, certainty),
        measures.normalized_cross_entropy(*words),
        measures.calibration_error(*words),
        grammar,
        [],
    )


def outcomes(judge: Judge, trials: Sequence[Trial]) -> Outcomes:
    results = [judge.result("", trial.pieces, 0.0, WITH_EVIDENCE) for trial in trials]
    examples = [example(trial.reference, trial.pieces) for trial in trials]
    kept = [one for one, result in zip(examples, results, strict=True) if result.words]
    return Outcomes(
        np.array([result.confidence for result in results]),
        np.array(
            [[w.word for w in r.words] == t.reference for r, t in zip(results, trials, strict=True)]
        ),
        np.array([word.confidence for result in results for word in result.words], float),
        np.concatenate([np.zeros(0, bool), *(one.right_words for one in kept)]),
    )


def with_policy(kept: Sequence[Policy], policy: Policy) -> tuple[Policy, ...]:
    return (policy, *(own for own in kept if not own.setup.holds_for(policy.setup)))


def keep_in_run(request: Request, policy: Policy) -> None:
    with stored.changing(Run(Path(request.model)), request.stage) as record:
        kept = [Policy(**own) for own in record.get("policies", ())]
        record["policies"] = [own.stored() for own in with_policy(kept, policy)]


def _refitted(judge: Judge, trials: Sequence[Trial]) -> Judge:
    examples = [example(trial.reference, trial.pieces) for trial in trials]
    fitted = Calibration.fit(examples, judge.adapts, judge.policy.calibration.misfit_limit)
    policy = judge.policy.model_copy(update={"calibration": fitted, "threshold": None})
    return replace(judge, policy=policy, keeps_posteriors=False)


def _folds(speakers: Sequence[str | None]) -> list[list[int]]:
    """Of whole speakers, if there are enough."""
    names: Sequence[object] = [name or number for number, name in enumerate(speakers)]
    names = names if len(set(names)) >= FOLDS else range(len(speakers))
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys(names))}
    folds = ([n for n, name in enumerate(names) if ranks[name] % FOLDS == k] for k in range(FOLDS))
    return [*filter(None, folds)]


def _oracle(accuracy: float, target: float, reviewer_error: float) -> float:
    spare = 1 - target - reviewer_error * (1 - accuracy)
    return min(accuracy + spare / (1 - reviewer_error), 1) if spare >= 0 else 0.0


def _shortfall(
    points: Sequence[Point], count: int, target: float, reviewer_error: float, certainty: float
) -> str:
    cannot = f"This data cannot support an accuracy of {100 * target:g}%"
    useful = [point for point in points if point.accepted]
    if not (best := max(useful, key=lambda point: point.assured, default=None)):
        return f"{cannot}: nothing in it could be accepted."
    most = f"The most that it can show is {max(math.floor(1000 * best.assured) / 10, 0):g}%."
    if max(point.accuracy for point in useful) < target:
        cause = "the reviewers' errors and " * bool(reviewer_error)
        return f"{cannot}: {cause}the model's surest results fall short of it. {most}"
    needed = max(fewest_utterances(1 - target, certainty), 2 * count)
    size = counted(count, "utterance")
    return f"{cannot}: a sample of {size} is too small. Bring {needed:,} or more. {most}"
