"""Giving words their phones, by spelling or guessing, and leaving out those that have none."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from senone.errors import Problem, SenoneError, counted
from senone.interfaces import Place

from .lexicon import Lexicon, Pronunciation
from .ngram import END, START, NgramModel
from .text import Normalizer
from .vocabulary import Vocabulary

if TYPE_CHECKING:
    from .g2p import Pronouncer

LEAST_G2P_WORDS = 500
"""From a smaller lexicon, guesses are mostly wrong."""


def words_of(lm: NgramModel) -> list[str]:
    return [word for word in lm.vocabulary if word not in (START, END)]


def may_guess(g2p: bool | None, words: int) -> bool:
    return words >= LEAST_G2P_WORDS if g2p is None else g2p


def pronouncer(lexicon: Callable[[], Lexicon], cache: Path | None = None) -> "Pronouncer":
    from .g2p import Pronouncer  # It imports the kernels.

    return Pronouncer.cached(lexicon, cache) if cache else Pronouncer.fit(lexicon())


def guess_notes(
    words: list[str], phones: Callable[[str], Sequence[str]], place: Place
) -> list[Problem]:
    if not words:
        return []
    example = f'such as "{words[0]}", said {" ".join(phones(words[0]))}'
    return [
        Problem(f"Guessed {counted(len(words), 'word')} that the lexicon lacks, {example}.", place)
    ]


def spellings(words: Iterable[str], normalizer: Normalizer) -> Lexicon:
    return {word: [Pronunciation(normalizer.graphemes(word))] for word in words}


def sayable(lexicon: Lexicon, phones: Sequence[str]) -> tuple[Lexicon, dict[str, Problem]]:
    """The pronunciations that use only these phones, and why each other word has none."""
    known, kept, problems = set(phones), {}, {}
    for word, ways in lexicon.items():
        if usable := [way for way in ways if known.issuperset(way.phones)]:
            kept[word] = usable
        else:
            phone = next(phone for phone in ways[0].phones if phone not in known)
            message = f'"{word}" has the phone "{phone}", which is in no word of the training data.'
            problems[word] = Problem(message, ways[0].place)
    return kept, problems


def spoken_part(
    lm: NgramModel, vocabulary: Vocabulary, place: Place, notes: list[Problem]
) -> NgramModel:
    words = words_of(lm)
    lacking = [word for word in words if not vocabulary.is_word(word)]
    if len(lacking) == len(words):
        raise SenoneError("No word of the language model has a pronunciation.", place)
    if lacking:
        message = f"{counted(len(lacking), 'word')} of the language model, such as"
        notes.append(Problem(f'No pronunciation for {message} "{lacking[0]}". Left out.', place))
    return lm.restricted(vocabulary.is_word)
