"""Error rates over a test set, with their uncertainty."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np

from senone.language.text import Normalizer

from .batches import align_all
from .bootstrap import interval
from .edits import DELETION, INSERTION, Counts, count_character_errors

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


class Score:
    """Each figure is worked out when it is first asked for."""

    def __init__(
        self, references: Sequence[Reference], hypotheses: Mapping[str, str], normalizer: Normalizer
    ) -> None:
        self._references, self._join = tuple(references), normalizer.join
        ids = {one.id for one in references}
        self.missing = tuple(one.id for one in references if one.id not in hypotheses)
        """References without a hypothesis. Their words count as deleted."""
        self.extra = tuple(name for name in hypotheses if name not in ids)
        """Hypotheses without a reference. They are not scored."""
        self._said = [(*normalizer.words(one.text),) for one in references]
        self._heard = [(*normalizer.words(hypotheses.get(one.id, "")),) for one in references]
        self._edits = align_all(self._said, self._heard)
        self.words = Counts.of("".join(self._edits))

    @cached_property
    def characters(self) -> Counts:
        return Counts.summed(self._characters)

    @cached_property
    def word_interval(self) -> tuple[float, float]:
        """The 95% interval of `words.rate`."""
        return self._interval(self._words)

    @cached_property
    def character_interval(self) -> tuple[float, float]:
        return self._interval(self._characters)

    @property
    def resampled(self) -> Unit:
        return self._blocks[0]

    @cached_property
    def speakers(self) -> dict[str, Counts]:
        edits = defaultdict(list)
        for reference, own in zip(self._references, self._edits, strict=True):
            if reference.speaker is not None:
                edits[str(reference.speaker)].append(own)
        return {name: Counts.of("".join(edits[name])) for name in sorted(edits)}

    @cached_property
    def utterances(self) -> tuple[UtteranceScore, ...]:
        return (*map(self._utterance, range(len(self._references))),)

    def worst(self, count: int) -> list[UtteranceScore]:
        """Those with the most errors, if they have any."""
        errors = [counts.errors for counts in self._words]
        numbers = sorted(range(len(errors)), key=errors.__getitem__, reverse=True)[:count]
        return [self._utterance(number) for number in numbers if errors[number]]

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
            "utterances": len(self._references),
            "utterances_with_errors": sum(counts.errors > 0 for counts in self._words),
            "speakers": {name: _word_figures(counts) for name, counts in self.speakers.items()},
            "missing": list(self.missing),
            "extra": list(self.extra),
        }

    @cached_property
    def _words(self) -> list[Counts]:
        return [*map(cache(Counts.of), self._edits)]

    @cached_property
    def _characters(self) -> list[Counts]:
        texts = (map(self._join, side) for side in (self._said, self._heard))
        return [*map(count_character_errors, *texts)]

    @cached_property
    def _blocks(self) -> tuple[Unit, list[list[int]]]:
        return independent_blocks([reference.speaker for reference in self._references])

    def _utterance(self, number: int) -> UtteranceScore:
        own, words = self._references[number], self._words[number]
        alignment = self._said[number], self._heard[number], self._edits[number]
        return UtteranceScore(own.id, own.speaker, words, self._characters[number], *alignment)

    def _interval(self, counts: list[Counts]) -> tuple[float, float]:
        if self.resampled == "speakers":
            counts = [Counts.summed(counts[n] for n in block) for block in self._blocks[1]]
        errors, lengths = [own.errors for own in counts], [own.total for own in counts]
        return interval(np.array(errors), np.array(lengths))


def score(
    references: Sequence[Reference], hypotheses: Mapping[str, str], normalizer: Normalizer
) -> Score:
    """Compare each reference with the hypothesis that has its id, leaving out tags."""
    return Score(references, hypotheses, normalizer)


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


def _word_figures(counts: Counts) -> dict[str, Any]:
    rate = _percent(counts.rate)
    return {"wer": rate, "words": counts.total, "errors": counts.errors, **asdict(counts)}


def _percent(fraction: float) -> float:
    return round(100 * fraction, 4)
