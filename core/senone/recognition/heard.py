"""What is wanted of a search, what it finds in a piece of speech, and the pieces put together."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from senone.confidence.calibration import Example
from senone.confidence.evidence import Evidence
from senone.errors import SenoneError
from senone.interfaces import Alternative, Hypothesis, Word, WordLattice
from senone.language.text import Normalizer
from senone.lattice import lists
from senone.scoring.edits import align

MOST_ALTERNATIVES = 10_000


@dataclass(frozen=True)
class Wanted:
    """Besides the best words."""

    nbest: int = 0
    lattices: bool = False
    confidence: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.nbest <= MOST_ALTERNATIVES:
            raise SenoneError(f"An n-best list has from 1 to {MOST_ALTERNATIVES:,} entries.")


WORDS_ALONE, WITH_EVIDENCE = Wanted(), Wanted(confidence=True)


@dataclass(frozen=True)
class Heard:
    """In one piece of a recording."""

    words: list[Word]
    ranked: lists.Ranked = field(default_factory=list)
    lattice: WordLattice | None = None
    evidence: Evidence | None = None


def example(reference: Sequence[str], pieces: Sequence[Heard]) -> Example:
    edits = align(reference, [word.word for piece in pieces for word in piece.words])
    return Example(Evidence.joined(piece.evidence for piece in pieces), edits)


def hypothesis(
    name: str, pieces: Sequence[Heard], seconds: float, normalizer: Normalizer, wanted: Wanted
) -> Hypothesis:
    words = tuple(word for piece in pieces for word in piece.words)
    text = normalizer.join([word.word for word in words])
    if not (wanted.nbest or wanted.lattices):
        return Hypothesis(name, text, words, seconds)
    ranked = lists.joined([piece.ranked for piece in pieces], wanted.nbest) if wanted.nbest else []
    costs: dict[str, float] = {}
    for cost, said in ranked:
        costs.setdefault(normalizer.join(said), round(cost - ranked[0][0], 3))
    ordered = sorted(costs.items(), key=lambda pair: (pair[1], pair[0] != text))
    alternatives = tuple(Alternative(*pair) for pair in ordered)
    lattices = tuple(piece.lattice for piece in pieces if piece.lattice)
    return Hypothesis(name, text, words, seconds, None, alternatives, lattices)
