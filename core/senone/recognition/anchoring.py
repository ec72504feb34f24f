"""Aligning a long or imperfect transcript, after Moreno et al. (1998).

The speech is recognised with an LM made of the transcript. Words that come out as written are
anchors, and the stretches between pauses at anchors are short enough to be aligned by force.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from senone.interfaces import Word
from senone.language.interpolation import interpolate
from senone.language.kneser_ney import estimate
from senone.language.knowledge import Language
from senone.language.ngram import NgramModel
from senone.scoring.edits import CORRECT, DELETION, INSERTION, align

SHORTEST_ANCHOR = 3
"""In words. Fewer may match by chance."""
LONGEST_GAP, UNEVEN_WORDS, UNEVEN_RATIO = 50, 3, 1.5
"""Between anchors, more words than this, or counts so unlike, are no mere misrecognition: the
transcript has left the speech."""
USUAL_SECONDS, MARGIN_SECONDS = 15.0, 0.25
OTHER_WORDS, OTHERS_SHARE, REPEATS = 1000, 0.1, 3


@dataclass(frozen=True)
class Stretch:
    """Speech, in seconds, that has the transcript's words from `first` up to `last`."""

    start: float
    end: float
    first: int
    last: int


def biased(language: Language, words: Sequence[str]) -> Language:
    """Expecting the transcript, but with common words to hear where the speech differs from it."""
    known = language.with_words(words)
    # A trigram that has been seen once would be discounted to almost nothing.
    models = [estimate([words] * REPEATS, 3).restricted(known.vocabulary.is_word)]
    if len(language.lm.vocabulary) > 2:
        models.append(language.lm.commonest(OTHER_WORDS))
    lm: NgramModel = (
        interpolate(models, [1 - OTHERS_SHARE, OTHERS_SHARE]) if models[1:] else models[0]
    )
    return replace(known, lm=lm, grammar=None)


def anchors(written: Sequence[str], heard: Sequence[Word]) -> list[tuple[range, range]]:
    """Runs of words that match: their places in the transcript, and among those heard."""
    found, said, noticed = [], 0, 0
    for edit, run in groupby(align(written, [word.word for word in heard])):
        count = len([*run])
        if edit == CORRECT and count >= min(SHORTEST_ANCHOR, len(written)):
            found.append((range(said, said + count), range(noticed, noticed + count)))
        said, noticed = said + count * (edit != INSERTION), noticed + count * (edit != DELETION)
    return found


def stretches(
    runs: Sequence[tuple[range, range]],
    written: int,
    heard: Sequence[Word],
    start: float,
    end: float,
    trust: bool,
) -> Iterator[Stretch]:
    """Of a recording that lasts from `start` to `end`. Without `trust`, they leave out where
    the two part ways."""

    def pause(after: int) -> tuple[float, float]:
        """Where the speech before so many heard words ends, and where the rest starts."""
        earlier = heard[after - 1].end if after else start
        later = heard[after].start if after < len(heard) else end
        margin = min(MARGIN_SECONDS, (later - earlier) / (2 if 0 < after < len(heard) else 1))
        return earlier + margin, later - margin

    # A cut is a count of written words and one of heard words, at which the two are known to agree.
    groups = [[(0, 0)]]
    for own, theirs in (*runs, (range(written, written), range(len(heard), len(heard)))):
        gaps = own.start - groups[-1][-1][0], theirs.start - groups[-1][-1][1]
        is_uneven = max(gaps) - UNEVEN_WORDS > UNEVEN_RATIO * min(gaps)
        if not trust and (max(gaps) > LONGEST_GAP or is_uneven):
            groups.append([])
        groups[-1] += [(own.start + n, theirs.start + n) for n in range(len(own) + 1)]
    for cuts in groups:
        at = 0
        while at < len(cuts) - 1:
            opens, reach = pause(cuts[at][1])[1], at + 1
            while reach < len(cuts) - 1 and pause(cuts[reach + 1][1])[0] < opens + USUAL_SECONDS:
                reach += 1
            if reach < len(cuts) - 1:
                later = range((at + reach + 1) // 2, reach + 1)
                reach = max(later, key=lambda n: _silence(heard, cuts[n][1]))
            closes = pause(cuts[reach][1])[0]
            if cuts[at][0] < cuts[reach][0] and opens < closes:
                yield Stretch(opens, closes, cuts[at][0], cuts[reach][0])
            at = reach


def _silence(heard: Sequence[Word], after: int) -> float:
    return heard[after].start - heard[after - 1].end if 0 < after < len(heard) else 0.0
