"""Error rates over a test set, with their uncertainty."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from sys import intern
from typing import Any, Literal

import numpy as np

from senone.language.text import Normalizer
from senone.scoring.edits import DELETION, INSERTION, Counts, align, count_character_errors

REPLICATES = 2000
ENOUGH_SPEAKERS = 10
Unit = Literal["speakers", "utterances"]


@dataclass(frozen=True, slots=True)
class Reference:
    id: str
    text: str
    speaker: str | None = None


@dataclass(frozen=True, slots=True)
class UtteranceScore:
    id: str
    speaker: str | None
    words: Counts
    characters: Counts
    reference: tuple[str, ...]
    hypothesis: tuple[str, ...]
    edits: str
    """C, S, D or I for each of `pairs`."""

    @property
    def pairs(self) -> list[tuple[str | None, str | None]]:
        """Each reference word with its hypothesis word. None stands for the one that is absent."""
        said, heard = iter(self.reference), iter(self.hypothesis)
        return [
            (None if edit == INSERTION else next(said), None if edit == DELETION else next(heard))
            for edit in self.edits
        ]


@dataclass(frozen=True)
class Score:
    words: Counts
    characters: Counts
    word_interval: tuple[float, float]
    """The 95% interval of `words.rate`."""
    character_interval: tuple[float, float]
    resampled: Unit
    speakers: dict[str, Counts]
    utterances: tuple[UtteranceScore, ...]
    missing: tuple[str, ...]
    """References without a hypothesis. Their words count as deleted."""
    extra: tuple[str, ...]
    """Hypotheses without a reference. They are not scored."""

    def summary(self) -> dict[str, Any]:
        """The figures for JSON, with rates in percent."""
        return {
            **_word_figures(self.words),
            "wer_interval": [_percent(bound) for bound in self.word_interval],
            "cer": _percent(self.characters.rate),
            "cer_interval": [_percent(bound) for bound in self.character_interval],
            "characters": self.characters.total,
            "character_errors": self.characters.errors,
            "resampled": self.resampled,
            "utterances": len(self.utterances),
            "utterances_with_errors": sum(one.words.errors > 0 for one in self.utterances),
            "speakers": {name: _word_figures(counts) for name, counts in self.speakers.items()},
            "missing": list(self.missing),
            "extra": list(self.extra),
        }


def score(
    references: Sequence[Reference], hypotheses: Mapping[str, str], normalizer: Normalizer
) -> Score:
    """Compare each reference with the hypothesis that has its id, leaving out tags."""
    utterances = tuple(_compare(one, hypotheses.get(one.id, ""), normalizer) for one in references)
    by_speaker = defaultdict(list)
    for utterance in utterances:
        by_speaker[utterance.speaker].append(utterance)
    by_speaker.pop(None, None)
    speakers = {str(name): _sum(one.words for one in own) for name, own in by_speaker.items()}
    resampled, numbers = independent_blocks([utterance.speaker for utterance in utterances])
    blocks = [[utterances[number] for number in block] for block in numbers]
    words = [_sum(one.words for one in block) for block in blocks]
    characters = [_sum(one.characters for one in block) for block in blocks]
    ids = {reference.id for reference in references}
    return Score(
        words=_sum(words),
        characters=_sum(characters),
        word_interval=_interval(words),
        character_interval=_interval(characters),
        resampled=resampled,
        speakers=dict(sorted(speakers.items())),
        utterances=utterances,
        missing=tuple(one.id for one in references if one.id not in hypotheses),
        extra=tuple(name for name in hypotheses if name not in ids),
    )


def independent_blocks(speakers: Sequence[str | None]) -> tuple[Unit, list[list[int]]]:
    """The numbers of utterances, in the blocks that statistics may treat as independent.

    One speaker's errors go together, so taking utterances singly overstates the evidence.
    """
    by_speaker = defaultdict(list)
    for number, speaker in enumerate(speakers):
        by_speaker[speaker].append(number)
    if len(by_speaker) >= ENOUGH_SPEAKERS and None not in by_speaker:
        return "speakers", [*by_speaker.values()]
    return "utterances", [[number] for number in range(len(speakers))]


def _compare(reference: Reference, hypothesis: str, normalizer: Normalizer) -> UtteranceScore:
    said = tuple(map(intern, normalizer.words(reference.text)))
    heard = tuple(map(intern, normalizer.words(hypothesis)))
    edits = align(said, heard)
    characters = count_character_errors(normalizer.join(said), normalizer.join(heard))
    return UtteranceScore(
        reference.id, reference.speaker, Counts.of(edits), characters, said, heard, edits
    )


def _sum(counts: Iterable[Counts]) -> Counts:
    rest = iter(counts)
    return sum(rest, next(rest, Counts()))


def _interval(blocks: Sequence[Counts]) -> tuple[float, float]:
    """The percentile bootstrap of Σ errors / Σ length (Bisani and Ney, 2004).

    Blocks with equal figures are drawn together, so the work hardly grows with their number.
    """
    if not blocks:
        return 0.0, 0.0
    kinds = sorted(Counter((block.errors, block.total) for block in blocks).items())
    figures = np.array([figure for figure, _ in kinds])
    shares = np.array([count for _, count in kinds]) / len(blocks)
    generator = np.random.default_rng(0)
    draws = (generator.multinomial(len(blocks), shares) @ figures for _ in range(REPLICATES))
    low, high = np.quantile([errors / max(total, 1) for errors, total in draws], [0.025, 0.975])
    return float(low), float(high)


def _word_figures(counts: Counts) -> dict[str, Any]:
    rate = _percent(counts.rate)
    return {"wer": rate, "words": counts.total, "errors": counts.errors, **asdict(counts)}


def _percent(fraction: float) -> float:
    return round(100 * fraction, 4)
