"""All that a recogniser knows of its language, as it is kept with the model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from senone.errors import Problem, SenoneError, counted
from senone.grammar import Grammar
from senone.interfaces import Place, State, Units
from senone.storage import load_arrays, nested, pack_strings, part_of, save_arrays, unpack_strings

from .arpa import read_arpa
from .intents import IntentClassifier
from .kneser_ney import estimate
from .lexicon import Lexicon, Pronunciation, read_lexicon, read_words
from .ngram import NgramModel, Ngrams
from .pieces import Pieces
from .pronouncing import (
    guess_notes,
    may_guess,
    pronouncer,
    sayable,
    spellings,
    spoken_part,
    words_of,
)
from .text import Normalizer
from .variants import Variants, with_variants
from .vocabulary import Vocabulary

if TYPE_CHECKING:
    from .g2p import Pronouncer

Sentences = Sequence[Sequence[str]]
BLANKS_COST = 0.01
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
        if not may_guess(self.g2p, len(self.vocabulary.words)):
            return {}
        if not self.pronouncers:
            self.pronouncers.append(pronouncer(self.vocabulary.lexicon, self.guesses))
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
            notes += guess_notes(new, language.vocabulary.spelling, Place(grammar.file))
        return language

    @property
    def remedy(self) -> str:
        """For a word that cannot be said."""
        if self.spelled:
            return "Write it as it is spoken, in letters that the training transcripts have."
        return "Write it as it is spoken, or give its phones."

    def _read_lexicon(self, path: Path) -> Lexicon:
        entries = read_lexicon(path, self.normalizer)
        if problems := sayable(entries, self.vocabulary.phones)[1]:
            raise SenoneError(problems.values())
        return entries

    def _spell(self, words: Iterable[str]) -> Lexicon:
        if self.pieces is None:
            return sayable(spellings(words, self.normalizer), self.vocabulary.phones)[0]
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
            if not lm and not words_of(self.lm):
                return replace(language, lm=estimate((), 1, entries))
        elif lexicon:
            entries = self._read_lexicon(lexicon)
            language = replace(
                self._with_lexicon(entries), spelled=False, pronouncers=[], guesses=None
            )
        if lm:
            language = replace(language, lm=read_arpa(lm, self.normalizer))
            if language.spelled and not (lexicon and self.pieces):
                language = language.with_words(words_of(language.lm))
            elif not (language.spelled or self.closed):
                known = language.vocabulary.index
                language = language.with_words(words_of(language.lm))
                guessed = [word for word in language.vocabulary.words if word not in known]
                notes += guess_notes(guessed, language.vocabulary.spelling, Place(lm))
        elif lexicon and (new := set(entries) - set(self.lm.vocabulary)):
            message = f"The model's LM lacks {counted(len(new), 'word')} of this lexicon, such as"
            notes.append(Problem(f'{message} "{min(new)}". Give --lm as well.', Place(lexicon)))
        place = Place(lm or lexicon or "")
        return replace(language, lm=spoken_part(language.lm, language.vocabulary, place, notes))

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
