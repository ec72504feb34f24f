"""Words in phrases short enough to read as a subtitle, or to correct as one annotation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from senone.interfaces import Hypothesis, Word

LINE_CHARACTERS = 42


@dataclass(frozen=True)
class Limits:
    pause: float
    seconds: float
    characters: int


FOR_READING = Limits(pause=0.7, seconds=7.0, characters=2 * LINE_CHARACTERS)


@dataclass(frozen=True)
class Phrase:
    text: str
    words: Sequence[Word]
    first: int
    """The place of its first word in the hypothesis."""

    @property
    def start(self) -> float:
        return self.words[0].start

    @property
    def end(self) -> float:
        return self.words[-1].end


def phrases(
    hypothesis: Hypothesis,
    limits: Limits = FOR_READING,
    parts: Sequence[tuple[int, int]] | None = None,
) -> Iterator[Phrase]:
    """Cut at every long pause, and within what is still too long, at its longest pause. `parts` are
    the slices of the words to use; by default all."""
    words, text, starts = hypothesis.words, hypothesis.text, [0]
    for word in words:  # The text is kept as it is, since not every script has spaces.
        starts.append(text.index(word.word, starts[-1]) + len(word.word))
    pauses = [0.0, *(after.start - before.end for before, after in pairwise(words))]
    spans = [
        span
        for first, last in ([(0, len(words))] if parts is None else parts)
        for span in pairwise(
            [first, *(n for n in range(first + 1, last) if pauses[n] >= limits.pause), last]
        )
        if first < last
    ][::-1]
    while spans:
        first, last = spans.pop()
        phrase = Phrase(text[starts[first] : starts[last]].strip(), words[first:last], first)
        fits = phrase.end - phrase.start <= limits.seconds and len(phrase.text) <= limits.characters
        if fits or last - first == 1:
            yield phrase
        else:
            middle = (first + last) / 2
            cut = max(range(first + 1, last), key=lambda n: (round(pauses[n], 1), -abs(n - middle)))
            spans += [(cut, last), (first, cut)]
