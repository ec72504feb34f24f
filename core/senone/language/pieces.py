"""Spelling words in a head's own characters or word pieces."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from senone.interfaces import FILLERS, WORD_MARK, Units

from .text import Normalizer


@dataclass(frozen=True)
class Pieces:
    scores: Mapping[str, float]

    @classmethod
    def of(cls, units: Units) -> "Pieces | None":
        if units.piece_scores is None:
            return None
        scored = [*zip(units.phones, units.piece_scores.tolist(), strict=True)]
        return cls(dict(scored[len(FILLERS) :]))

    @cached_property
    def longest(self) -> int:
        return max(map(len, self.scores))

    def spell(self, word: str, normalizer: Normalizer) -> tuple[str, ...] | None:
        """As written; failing that, by its graphemes, which leave out capitals and hyphens."""
        return self.split(normalizer.spelling(word)) or self.split(
            WORD_MARK + "".join(normalizer.graphemes(word))
        )

    def split(self, text: str) -> tuple[str, ...] | None:
        """The pieces with the highest sum of scores, as in Kudo's unigram model (2018)."""
        best: dict[int, tuple[float, tuple[str, ...]]] = {0: (0.0, ())}
        for end in range(1, len(text) + 1):
            ways = [
                (best[start][0] + self.scores[piece], (*best[start][1], piece))
                for start in range(max(end - self.longest, 0), end)
                if start in best and (piece := text[start:end]) in self.scores
            ]
            if ways:
                best[end] = max(ways)
        return best[len(text)][1] if len(text) in best else None
