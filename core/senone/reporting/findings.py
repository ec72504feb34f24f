"""What a run's files say, arranged for its report."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from senone.confidence import measures
from senone.corpus.audio import read_audio
from senone.errors import SenoneError
from senone.interfaces import Array, Utterance
from senone.scoring.edits import CORRECT, DELETION
from senone.scoring.rates import Score, UtteranceScore

from . import charts

Row = Mapping[str, Any]
MOST_CONFUSIONS, LONGEST_SECONDS, OUTLYING = 20, 40, 10


@dataclass(frozen=True)
class Worst:
    score: UtteranceScore
    confidence: float | None
    placed: list[tuple[str | None, str | None, str, float, float]]
    """The word that was said, the one heard, the edit, and its start and length as shares."""
    seconds: float = 0.0
    sound: str = ""
    spectrogram: str = ""


def training_charts(metrics: Sequence[Row]) -> Iterator[tuple[str, list[str]]]:
    """For each stage. Dev shares a chart with the same measure on the training data."""
    for stage in dict.fromkeys(row["stage"] for row in metrics):
        groups = defaultdict[str, dict[str, Any]](dict)
        before, step, last = 0, "", 0
        for row in (row for row in metrics if row["stage"] == stage and row["epoch"]):
            if row["step"] != step:
                before, step = last, row["step"]
            name, last = row["name"].removeprefix("dev "), before + row["epoch"]
            line = step if name == row["name"] else f"{step}, dev"
            for axis, value in zip(
                groups[name].setdefault(line, ([], [])), (last, row["value"]), strict=True
            ):
                axis.append(value)
        for epochs, values in (line for lines in groups.values() for line in lines.values()):
            if len(values) > 3 and abs(values[1] - values[0]) > OUTLYING * np.ptp(values[1:]):
                del epochs[0], values[0]  # A flat start would flatten the rest.
        yield stage, [charts.chart(lines, "Epoch", name) for name, lines in groups.items()]


def confusions(score: Score) -> list[tuple[tuple[str | None, str | None], int]]:
    pairs = (pair for one in score.utterances for pair in one.pairs if pair[0] != pair[1])
    return Counter(pairs).most_common(MOST_CONFUSIONS)


def confidence_section(score: Score, results: Mapping[str, Row]) -> Row | None:
    rated = [(u, results[u.id]) for u in score.utterances if u.id in results]
    if not (rated := [(one, row) for one, row in rated if row["confidence"] is not None]):
        return None
    whole = (
        np.array([row["confidence"] for _, row in rated]),
        np.array([not one.words.errors for one, _ in rated]),
    )
    marks = [
        (word["confidence"], edit == CORRECT)
        for one, row in rated
        if len(one.hypothesis) == len(row["words"])
        for word, edit in zip(row["words"], one.edits.replace(DELETION, ""), strict=True)
    ]
    words = np.array([x for x, _ in marks], float), np.array([x for _, x in marks], bool)
    both = {"Words": words, "Utterances": whole}
    lines = {name: (*100 * measures.reliability(*own)[:2],) for name, own in both.items()}
    return {
        "rejection": _rejection_chart(*whole),
        "calibration": charts.chart(lines, "Confidence, %", "Right, %", {"Ideal": ([0, 100],) * 2}),
        "cross_entropy": measures.normalized_cross_entropy(*words),
        "error": measures.calibration_error(*words),
    }


def worst(
    score: Score, results: Mapping[str, Row], utterances: Sequence[Utterance], count: int
) -> Iterator[Worst]:
    audio = {utterance.id: utterance.audio for utterance in utterances}
    for one in score.worst(count):
        row = results.get(one.id, {"confidence": None, "words": []})
        found = Worst(one, row["confidence"], [])
        try:
            own = audio[one.id]
            end = min(own.end or np.inf, own.start + LONGEST_SECONDS)
            samples = read_audio(replace(own, end=end), charts.RATE)
        except (KeyError, SenoneError):  # The corpus may have moved.
            samples = np.zeros(0, np.float32)
        if seconds := len(samples) / charts.RATE:
            placed = [*_placed(one, row["words"], own.start, seconds)]
            media = charts.sound(samples), charts.spectrogram(samples)
            found = Worst(one, row["confidence"], placed, seconds, *media)
        yield found


def _placed(
    one: UtteranceScore, words: Sequence[Row], start: float, seconds: float
) -> Iterator[tuple[str | None, str | None, str, float, float]]:
    """A word that was left out has no times."""
    spoken = [(*pair, edit) for pair, edit in zip(one.pairs, one.edits, strict=True) if pair[1]]
    for (said, heard, edit), word in zip(spoken, words, strict=False):
        first, last = ((word[edge] - start) / seconds for edge in ("start", "end"))
        if first < 1:
            yield said, heard, edit, first, min(last, 1) - first


def _rejection_chart(chances: Array, right: Array) -> str:
    _, accepted, wrong = 100 * measures.rejection_curve(chances, right) / len(right)
    oracle = {"Oracle": ([0, 100 - 100 * right.mean(), 100], [100 * right.mean(), 100, 100])}
    lines = {"By confidence": (100 - accepted, 100 - wrong)}
    return charts.chart(lines, "Utterances sent to a person, %", "Wholly right, %", oracle)
