"""A language, from a spec's files and the training transcripts."""

from collections import Counter
from collections.abc import Iterable

from senone.errors import Problem, SenoneError, counted
from senone.interfaces import FILLERS, Place
from senone.spec.schema import LanguageSection

from .arpa import read_arpa
from .kneser_ney import estimate
from .knowledge import Language, Sentences
from .lexicon import Lexicon, read_lexicon
from .ngram import NgramModel
from .pronouncing import (
    guess_notes,
    may_guess,
    pronouncer,
    sayable,
    spellings,
    spoken_part,
    words_of,
)
from .text import NOISE_TAG, Normalizer
from .vocabulary import Vocabulary


def build_language(
    section: LanguageSection,
    normalizer: Normalizer,
    sentences: Sentences,
    lexicon: Lexicon | None,
    lm: NgramModel | None,
    notes: list[Problem],
) -> Language:
    """`sentences` are the training transcripts, as tokens. They decide which phones exist."""
    counts = Counter(token for sentence in sentences for token in sentence)
    noisy = counts.pop(NOISE_TAG, 0) > 0
    if lexicon is None:
        lexicon = spellings([*sorted(counts), *(words_of(lm) if lm else ())], normalizer)
    elif may_guess(section.g2p, len(lexicon)):
        listed = words_of(lm) if lm and section.vocabulary == "open" else ()
        if lacking := [
            word for word in dict.fromkeys([*sorted(counts), *listed]) if word not in lexicon
        ]:
            guessed = pronouncer(lexicon.copy).lexicon(lacking)
            lexicon, source = lexicon | guessed, Place(section.lexicon or "")
            notes += guess_notes([*guessed], lambda word: guessed[word][0].phones, source)
    heard = {phone for word in counts for way in lexicon.get(word, ()) for phone in way.phones}
    if not heard:
        cause = "is in the lexicon" if counts else "is left after normalising"
        place = Place(section.lexicon) if section.lexicon else None
        raise SenoneError(f"No word of the training transcripts {cause}.", place)
    phones = (*FILLERS, *sorted(heard - set(FILLERS)))
    lexicon, unsayable = sayable(lexicon, phones)
    if lm and section.lexicon and section.unheard_phones == "error":
        needed = [why for word, why in unsayable.items() if word in lm.indices]
        advice = "To leave such words out, set language.unheard_phones to skip."
        if needed:
            raise SenoneError([*needed, Problem(advice)])
    if unsayable:
        first = next(iter(unsayable.values()))
        total = counted(len(unsayable), "such word")
        notes.append(Problem(f"{first.message} Left out: {total}.", first.place))
    vocabulary = Vocabulary.build(lexicon, phones, noisy)
    if lm is None:
        lm = estimate_lm(sentences, vocabulary, section.order, vocabulary.words)
    else:
        lm = spoken_part(lm, vocabulary, Place(section.lm or ""), notes)
    flags = section.vocabulary == "closed", section.g2p, section.learn_pronunciations
    return Language(normalizer, vocabulary, lm, section.lexicon is None, None, *flags)


def estimate_lm(
    sentences: Sentences, vocabulary: Vocabulary, order: int, extra: Iterable[str]
) -> NgramModel:
    """`extra` words get a small probability even if no sentence has them."""
    words = [word for word in extra if vocabulary.is_word(word)]
    spoken = ([token for token in sentence if token != NOISE_TAG] for sentence in sentences)
    return estimate(spoken, order, words).restricted(vocabulary.is_word)


def read_language_files(
    section: LanguageSection, normalizer: Normalizer, problems: list[Problem]
) -> tuple[Lexicon | None, NgramModel | None]:
    lexicon, lm = None, None
    try:
        lexicon = read_lexicon(section.lexicon, normalizer) if section.lexicon else None
    except SenoneError as error:
        problems += error.problems
    try:
        lm = read_arpa(section.lm, normalizer) if section.lm else None
    except SenoneError as error:
        problems += error.problems
    return lexicon, lm
