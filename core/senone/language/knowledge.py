"""All that a recogniser knows of its language, built from a spec and kept with the model."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from senone.errors import Problem, SenoneError, counted
from senone.grammar import Grammar
from senone.interfaces import FILLERS, Place, State, Units
from senone.spec.schema import LanguageSection
from senone.storage import load_arrays, nested, pack_strings, part_of, save_arrays, unpack_strings

from .arpa import read_arpa
from .intents import IntentClassifier
from .kneser_ney import estimate
from .lexicon import Lexicon, Pronunciation, read_lexicon, read_words
from .ngram import END, START, NgramModel, Ngrams
from .pieces import Pieces
from .text import NOISE_TAG, Normalizer
from .variants import Variants, with_variants
from .vocabulary import Vocabulary

if TYPE_CHECKING:
    from .g2p import Pronouncer

Sentences = Sequence[Sequence[str]]
BLANKS_COST = 0.01
LEAST_G2P_WORDS = 500
"""From a smaller lexicon, guesses are mostly wrong."""
FLAGS: dict[str, Any] = {"spelled": False, "closed": True, "g2p": False, "learns_variants": False}
"""Each with what it is for a run of format 1 or 2 that lacks it."""


@dataclass(frozen=True)
class Language:
    normalizer: Normalizer
    vocabulary: Vocabulary
    lm: NgramModel
    spelled: bool
    """Whether the phones are graphemes, so that any word can be pronounced."""
    pieces: Pieces | None = None
    """What spells the words, if a head brings its own units. It is stored with that head."""
    closed: bool = False
    """Whether only the LM's words may be recognised, even if others could be spelled."""
    g2p: bool | None = None
    """Whether words that the lexicon lacks get a guess. By default, if it is large enough."""
    learns_variants: bool = False
    pronouncers: list["Pronouncer"] = field(default_factory=list, compare=False, repr=False)
    """Holds the one that guesses, once it has been trained, for copies of the language too."""
    grammar: Grammar | None = None
    """If there is one, it is searched in place of the LM."""
    intents: IntentClassifier | None = None
    guesses: Path | None = field(default=None, compare=False)
    """Where the model that guesses is cached, as it takes seconds to train."""

    @property
    def spells_unknown(self) -> bool:
        return self.spelled and not (self.closed or self.grammar)

    def with_variants(self, variants: Variants) -> Self:
        return replace(self, vocabulary=with_variants(self.vocabulary, variants))

    def in_units(self, units: Units) -> Self:
        """The same words, as a head with these units says them."""
        pieces = Pieces.of(units)
        if pieces is None:  # A fine-tuned model may know more phones than its new data has.
            same = units.phones == self.vocabulary.phones
            return self if same else self._with_lexicon(self.vocabulary.lexicon(), units.phones)
        spelling = replace(self, spelled=True, pieces=pieces)
        words = filter(self.vocabulary.is_word, self.vocabulary.words)
        language = spelling._with_lexicon(spelling._spell(words), units.phones)
        return replace(language, lm=self.lm.restricted(language.vocabulary.is_word))

    def with_words(self, words: Iterable[str]) -> Self:
        """Also able to say those of the words that can be spelled or guessed."""
        new = [word for word in dict.fromkeys(words) if word not in self.vocabulary.index]
        added = self.pronounced(new)
        return self._with_lexicon(self.vocabulary.lexicon() | added) if added else self

    def pronounced(self, words: Sequence[str]) -> Lexicon:
        """Those of the words that can be spelled or guessed."""
        if self.spelled or not words:
            return self._spell(words)
        if not _guesses(self.g2p, len(self.vocabulary.words)):
            return {}
        if not self.pronouncers:
            self.pronouncers.append(_pronouncer(self.vocabulary.lexicon, self.guesses))
        return self.pronouncers[0].lexicon(words)

    def with_grammar(self, grammar: Grammar, lexicon: Path | None, notes: list[Problem]) -> Self:
        """The lexicon adds to the words that are known."""
        language = self
        if lexicon and not self.pieces:
            entries = self.vocabulary.lexicon() | self._read_lexicon(lexicon)
            language = replace(self._with_lexicon(entries), guesses=None)
        new = [word for word in grammar.words if word not in language.vocabulary.index]
        language = replace(language.with_words(new), grammar=grammar)
        grammar.require_words(language.vocabulary.index, language.remedy)
        if not self.spelled:
            notes += _guess_notes(new, language.vocabulary.spelling, Place(grammar.file))
        return language

    @property
    def remedy(self) -> str:
        """For a word that cannot be said."""
        if self.spelled:
            return "Write it as it is spoken, in letters that the training transcripts have."
        return "Write it as it is spoken, or give its phones."

    def _read_lexicon(self, path: Path) -> Lexicon:
        entries = read_lexicon(path, self.normalizer)
        if problems := _sayable(entries, self.vocabulary.phones)[1]:
            raise SenoneError(problems.values())
        return entries

    def _spell(self, words: Iterable[str]) -> Lexicon:
        if self.pieces is None:
            return _sayable(_spellings(words, self.normalizer), self.vocabulary.phones)[0]
        ways = {word: self.pieces.spell(word, self.normalizer) for word in words}
        return {word: [Pronunciation(way)] for word, way in ways.items() if way}

    def with_files(self, lexicon: Path | None, lm: Path | None, notes: list[Problem]) -> Self:
        """With another lexicon or LM for the same acoustic model."""
        if self.grammar and lm:
            return replace(self, grammar=None).with_files(lexicon, lm, notes)
        language = self
        if lexicon and self.pieces:  # It is then only a list of words.
            entries = self._spell(sorted(read_words(lexicon, self.normalizer)))
            language = self._with_lexicon(entries)
            if not lm and not _words_of(self.lm):
                return replace(language, lm=estimate((), 1, entries))
        elif lexicon:
            entries = self._read_lexicon(lexicon)
            language = replace(
                self._with_lexicon(entries), spelled=False, pronouncers=[], guesses=None
            )
        if lm:
            language = replace(language, lm=read_arpa(lm, self.normalizer))
            if language.spelled and not (lexicon and self.pieces):
                language = language.with_words(_words_of(language.lm))
            elif not (language.spelled or self.closed):
                known, language = (
                    language.vocabulary.index,
                    language.with_words(_words_of(language.lm)),
                )
                guessed = [word for word in language.vocabulary.words if word not in known]
                notes += _guess_notes(guessed, language.vocabulary.spelling, Place(lm))
        elif lexicon and (new := set(entries) - set(self.lm.vocabulary)):
            message = f"The model's LM lacks {counted(len(new), 'word')} of this lexicon, such as"
            notes.append(Problem(f'{message} "{min(new)}". Give --lm as well.', Place(lexicon)))
        place = Place(lm or lexicon or "")
        return replace(language, lm=_spoken_part(language.lm, language.vocabulary, place, notes))

    def _with_lexicon(self, lexicon: Lexicon, phones: tuple[str, ...] = ()) -> Self:
        noisy, phones = len(self.vocabulary.pause_phones) > 1, phones or self.vocabulary.phones
        vocabulary = Vocabulary.build(lexicon, phones, noisy)
        if self.pieces:  # CTC has blanks between most words, paused or not.
            vocabulary.pause_costs[0] = BLANKS_COST
        return replace(self, vocabulary=vocabulary)

    def state(self) -> State:
        ngrams = {
            f"{order}.{own.name}": getattr(ngrams, own.name)
            for order, ngrams in enumerate(self.lm.orders)
            for own in fields(Ngrams)
        }
        words = {"words": pack_strings(self.lm.vocabulary), "order": np.array(len(self.lm.orders))}
        state = nested(vocabulary=self.vocabulary.state(), lm=ngrams | words)
        if self.grammar:
            state["grammar"] = pack_strings([self.grammar.text, Path(self.grammar.file).name])
        return state | (nested(intents=self.intents.state()) if self.intents else {})

    def facts(self) -> dict[str, object]:
        flags = {name: getattr(self, name) for name in FLAGS}
        return {"text": self.normalizer.options.model_dump(mode="json"), **flags}

    def save(self, path: Path) -> None:
        save_arrays(path, self.state(), self.facts())

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.restored(*load_arrays(path, mapped=True))

    @classmethod
    def restored(cls, state: State, facts: dict[str, Any]) -> Self:
        lm = part_of(state, "lm")
        orders = tuple(Ngrams(**part_of(lm, str(order))) for order in range(lm["order"]))
        normalizer, grammar, intents = Normalizer.stored_in(facts), None, part_of(state, "intents")
        if "grammar" in state:
            text, file = unpack_strings(state["grammar"])
            grammar = Grammar(text, file, normalizer)
        return cls(
            normalizer,
            Vocabulary.from_state(part_of(state, "vocabulary")),
            NgramModel(unpack_strings(lm["words"]), orders),
            **{name: facts.get(name, before) for name, before in FLAGS.items()},
            grammar=grammar,
            intents=IntentClassifier.from_state(intents) if intents else None,
        )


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
        lexicon = _spellings([*sorted(counts), *(_words_of(lm) if lm else ())], normalizer)
    elif _guesses(section.g2p, len(lexicon)):
        listed = _words_of(lm) if lm and section.vocabulary == "open" else ()
        if lacking := [
            word for word in dict.fromkeys([*sorted(counts), *listed]) if word not in lexicon
        ]:
            guessed = _pronouncer(lexicon.copy).lexicon(lacking)
            lexicon, source = lexicon | guessed, Place(section.lexicon or "")
            notes += _guess_notes([*guessed], lambda word: guessed[word][0].phones, source)
    heard = {phone for word in counts for way in lexicon.get(word, ()) for phone in way.phones}
    if not heard:
        cause = "is in the lexicon" if counts else "is left after normalising"
        place = Place(section.lexicon) if section.lexicon else None
        raise SenoneError(f"No word of the training transcripts {cause}.", place)
    phones = (*FILLERS, *sorted(heard - set(FILLERS)))
    lexicon, unsayable = _sayable(lexicon, phones)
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
        lm = _spoken_part(lm, vocabulary, Place(section.lm or ""), notes)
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


def _words_of(lm: NgramModel) -> list[str]:
    return [word for word in lm.vocabulary if word not in (START, END)]


def _guesses(g2p: bool | None, words: int) -> bool:
    return words >= LEAST_G2P_WORDS if g2p is None else g2p


def _pronouncer(lexicon: Callable[[], Lexicon], cache: Path | None = None) -> "Pronouncer":
    from .g2p import Pronouncer  # It imports the kernels.

    return Pronouncer.cached(lexicon, cache) if cache else Pronouncer.fit(lexicon())


def _guess_notes(
    words: list[str], phones: Callable[[str], Sequence[str]], place: Place
) -> list[Problem]:
    if not words:
        return []
    example = f'such as "{words[0]}", said {" ".join(phones(words[0]))}'
    return [
        Problem(f"Guessed {counted(len(words), 'word')} that the lexicon lacks, {example}.", place)
    ]


def _spellings(words: Iterable[str], normalizer: Normalizer) -> Lexicon:
    return {word: [Pronunciation(normalizer.graphemes(word))] for word in words}


def _sayable(lexicon: Lexicon, phones: Sequence[str]) -> tuple[Lexicon, dict[str, Problem]]:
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


def _spoken_part(
    lm: NgramModel, vocabulary: Vocabulary, place: Place, notes: list[Problem]
) -> NgramModel:
    words = _words_of(lm)
    lacking = [word for word in words if not vocabulary.is_word(word)]
    if len(lacking) == len(words):
        raise SenoneError("No word of the language model has a pronunciation.", place)
    if lacking:
        message = f"{counted(len(lacking), 'word')} of the language model, such as"
        notes.append(Problem(f'No pronunciation for {message} "{lacking[0]}". Left out.', place))
    return lm.restricted(vocabulary.is_word)
