"""Words in phrases short enough to read as a subtitle, or to correct as one annotation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from senone.interfaces import Hypothesis, Word

LONG_PAUSE, LONGEST_SECONDS = 0.7, 7.0
LINE_CHARACTERS = 42


@dataclass(frozen=True)
class Phrase:
    text: str
    words: Sequence[Word]

    @property
    def start(self) -> float:
        return self.words[0].start

    @property
    def end(self) -> float:
        return self.words[-1].end


def phrases(hypothesis: Hypothesis) -> Iterator[Phrase]:
    """Cut at every long pause, and within what is still too long, at its longest pause."""
    words, text, starts = hypothesis.words, hypothesis.text, [0]
    for word in words:  # The text is kept as it is, since not every script has spaces.
        starts.append(text.index(word.word, starts[-1]) + len(word.word))
    pauses = [0.0, *(after.start - before.end for before, after in pairwise(words))]
    edges = [0, *(n for n, pause in enumerate(pauses) if pause >= LONG_PAUSE), len(words)]
    spans = [*pairwise(edges)][::-1] if words else []
    while spans:
        first, last = spans.pop()
        phrase = Phrase(text[starts[first] : starts[last]].strip(), words[first:last])
        fits = (
            phrase.end - phrase.start <= LONGEST_SECONDS and len(phrase.text) <= 2 * LINE_CHARACTERS
        )
        if fits or last - first == 1:
            yield phrase
        else:
            middle = (first + last) / 2
            cut = max(range(first + 1, last), key=lambda n: (round(pauses[n], 1), -abs(n - middle)))
            spans += [(cut, last), (first, cut)]
