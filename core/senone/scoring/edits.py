"""The edits that turn a reference into a hypothesis."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

CORRECT, SUBSTITUTION, DELETION, INSERTION = EDITS = ("C", "S", "D", "I")
BITS_HELD, FEWEST_ROWS_HELD = 1 << 28, 512


@dataclass(frozen=True, slots=True)
class Counts:
    correct: int = 0
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0

    @classmethod
    def of(cls, edits: str) -> "Counts":
        return cls(*map(edits.count, EDITS))

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def total(self) -> int:
        """The length of the reference."""
        return self.correct + self.substitutions + self.deletions

    @property
    def rate(self) -> float:
        """Errors as a fraction of the reference's length, or of 1 if it is empty."""
        return self.errors / max(self.total, 1)

    @classmethod
    def summed(cls, parts: Iterable["Counts"]) -> "Counts":
        rows = ((c.correct, c.substitutions, c.deletions, c.insertions) for c in parts)
        return cls(*map(sum, zip(*rows, strict=True)))

    def __add__(self, other: "Counts") -> "Counts":
        return Counts.summed((self, other))


def count_errors(reference: Sequence[str], hypothesis: Sequence[str]) -> Counts:
    """The counts that sclite gives for these tokens."""
    return Counts.of(align(reference, hypothesis))


def count_character_errors(reference: str, hypothesis: str) -> Counts:
    """The counts of one alignment with the fewest edits (Levenshtein's distance)."""
    # The hint lets a long text be searched in a band, which widens as far as it has to.
    edits = Levenshtein.editops(reference, hypothesis, score_hint=len(reference) // 8)
    kinds = [edit[0] for edit in edits.as_list()]
    substitutions, deletions, insertions = map(kinds.count, ("replace", "delete", "insert"))
    return Counts(len(reference) - substitutions - deletions, substitutions, deletions, insertions)


def align(reference: Sequence[str], hypothesis: Sequence[str]) -> str:
    """sclite's alignment, as a letter of `EDITS` for each step.

    An insertion or deletion costs 3 and a substitution 4. The cheapest alignment is therefore the
    one with the highest gain, where a match gains 3 and a substitution 1:

        G(i, j) = max(G(i-1, j-1) + (3 if the tokens match else 1), G(i, j-1), G(i-1, j))

    Tracing back from the end, ties go to the first of those three, as in sclite.
    """
    said, heard = len(reference), len(hypothesis)
    while said and heard and reference[said - 1] == hypothesis[heard - 1]:
        said, heard = said - 1, heard - 1
    edits = [CORRECT * (len(reference) - said)]
    rows = _rows_backwards(reference[:said], hypothesis[:heard])
    gain = _gain(next(rows), said)
    for above in rows:
        while said:
            matches = reference[said - 1] == hypothesis[heard - 1]
            if matches or _gain(above, said - 1) + 1 == gain:
                edits.append(CORRECT if matches else SUBSTITUTION)
                gain -= 3 if matches else 1
                said -= 1
                break
            if _gain(above, said) == gain:
                edits.append(INSERTION)
                break
            edits.append(DELETION)
            said -= 1
        else:
            edits.append(INSERTION)
        heard -= 1
    return DELETION * said + "".join(reversed(edits))


def _gain(row: int, said: int) -> int:
    """G(said, j) from row j: the number of zeros among the first three bits per token."""
    return 3 * said - (row & ((1 << 3 * said) - 1)).bit_count()


def _rows_backwards(reference: Sequence[str], hypothesis: Sequence[str]) -> Iterator[int]:
    """G(·, j) in bits, from the last j down to 0. Only a block of rows is held at a time."""
    places = dict.fromkeys(hypothesis, 0)
    for index, token in enumerate(reference):
        if token in places:
            places[token] |= 0b110 << 3 * index
    ones = (1 << 3 * len(reference)) - 1
    size = max(BITS_HELD // (3 * len(reference) + 1), FEWEST_ROWS_HELD)
    blocks = [hypothesis[at : at + size] for at in range(0, len(hypothesis), size)]
    firsts = [ones]
    for block in blocks[:-1]:
        firsts.append(_next_rows(firsts[-1], block, places, ones)[-1])
    while blocks:
        yield from reversed(_next_rows(firsts.pop(), blocks.pop(), places, ones))
    yield ones


def _next_rows(row: int, tokens: Sequence[str], places: Mapping[str, int], ones: int) -> list[int]:
    """The row of G after each token.

    If every token t is spelled "$tt", G is the length of the longest common subsequence (Tiskin's
    blow-up). That takes a few operations on one long integer per symbol (Hyyrö's bit-parallel
    form): with U = V & (the places of the symbol), V becomes (V + U) | (V - U).
    """
    dollars = ones // 0b111
    rows = []
    for token in tokens:
        place = places[token]
        for symbol in (dollars, place, place):
            matched = row & symbol
            row = (row + matched) | (row ^ matched)  # V - U, as U is within V.
        row &= ones
        rows.append(row)
    return rows
