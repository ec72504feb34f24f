"""The words that a model knows, with their pronunciations in flat arrays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from senone.interfaces import (
    BEGINS_WORD,
    ENDS_WORD,
    FILLERS,
    NOISE,
    POSITIONS,
    SILENCE,
    UNKNOWN,
    Floats,
    Ints,
    State,
)
from senone.storage import pack_strings, unpack_strings

from .lexicon import Lexicon, Pronunciation
from .text import NOISE_TAG

FILLER_WORDS = {FILLERS[UNKNOWN]: FILLERS[UNKNOWN], NOISE_TAG: FILLERS[NOISE]}
UNKNOWN_WORD = 0
WHOLE_WORD = BEGINS_WORD + ENDS_WORD
SILENCE_COST, NOISE_COST = -math.log(0.5), -math.log(0.01)


@dataclass(frozen=True)
class Vocabulary:
    """Word `w` has the pronunciations from `first_pronunciation[w]` up to the next word's, and
    pronunciation `p` the placed phones from `first_phone[p]` up to the next one's."""

    words: tuple[str, ...]
    phones: tuple[str, ...]
    first_pronunciation: Ints
    first_phone: Ints
    placed_phones: Ints
    costs: Floats
    """Of each pronunciation, against the word's likeliest."""
    pause_phones: Ints
    """The placed phones that may come between any two words."""
    pause_costs: Floats

    @classmethod
    def build(cls, lexicon: Lexicon, phones: tuple[str, ...], noisy: bool) -> "Vocabulary":
        """`phones` starts with FILLERS and covers the lexicon. `noisy` allows noise in pauses."""
        numbers = {phone: number * POSITIONS for number, phone in enumerate(phones)}
        entries = {word: [Pronunciation((phone,))] for word, phone in FILLER_WORDS.items()}
        entries |= lexicon
        ways = [way for word_ways in entries.values() for way in word_ways]
        first_phone = _offsets([len(way.phones) for way in ways])
        placed = np.array([numbers[phone] for way in ways for phone in way.phones], np.int32)
        placed[first_phone[:-1]] += BEGINS_WORD
        placed[first_phone[1:] - 1] += ENDS_WORD
        first_way = _offsets([len(word_ways) for word_ways in entries.values()])
        costs = -np.log(np.array([max(way.probability, 1e-10) for way in ways], np.float32))
        costs -= np.repeat(np.minimum.reduceat(costs, first_way[:-1]), np.diff(first_way))
        pauses = {SILENCE: SILENCE_COST} | ({NOISE: NOISE_COST} if noisy else {})
        return cls(
            *(tuple(entries), phones, first_way, first_phone, placed, costs),
            np.array([phone * POSITIONS + WHOLE_WORD for phone in pauses], np.int32),
            np.array([*pauses.values()], np.float32),
        )

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    def is_word(self, token: str) -> bool:
        return token in self.index and token not in FILLER_WORDS

    @staticmethod
    def is_pause(placed_phone: int) -> bool:
        return placed_phone // POSITIONS in (SILENCE, NOISE)

    def encode(self, tokens: Sequence[str]) -> Ints:
        return np.array([self.index.get(token, UNKNOWN_WORD) for token in tokens], np.int32)

    def ways_of(self, word: int) -> range:
        """The numbers of a word's pronunciations."""
        return range(self.first_pronunciation.item(word), self.first_pronunciation.item(word + 1))

    def phones_of(self, way: int) -> Ints:
        """The placed phones of a pronunciation."""
        return self.placed_phones[self.first_phone.item(way) : self.first_phone.item(way + 1)]

    def named(self, placed_phones: Ints) -> list[str]:
        return [self.phones[phone // POSITIONS] for phone in placed_phones.tolist()]

    def spelling(self, word: str) -> list[str]:
        """The phones of its first pronunciation."""
        return self.named(self.phones_of(self.ways_of(self.index[word])[0]))

    def ways(self, word: str) -> list[Pronunciation]:
        return [
            Pronunciation((*self.named(self.phones_of(way)),), math.exp(-self.costs.item(way)))
            for way in self.ways_of(self.index[word])
        ]

    def lexicon(self) -> Lexicon:
        return {word: self.ways(word) for word in self.words if word not in FILLER_WORDS}

    def shortest_phones(self, words: Ints) -> Ints:
        """The placed phones of the quickest way to say the words."""
        spans = map(self.phones_of, self._shortest_ways[words].tolist())
        return np.concatenate([np.empty(0, np.int32), *spans])

    @cached_property
    def _shortest_ways(self) -> Ints:
        """For each word, the first of its shortest pronunciations."""
        owners = np.repeat(np.arange(len(self.words)), np.diff(self.first_pronunciation))
        by_length = np.lexsort((np.diff(self.first_phone), owners)).astype(np.int32)
        return by_length[self.first_pronunciation[:-1]]

    def state(self) -> State:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return arrays | {"words": pack_strings(self.words), "phones": pack_strings(self.phones)}

    @classmethod
    def from_state(cls, state: State) -> "Vocabulary":
        names = (unpack_strings(state["words"]), unpack_strings(state["phones"]))
        return cls(*names, *(state[field.name] for field in fields(cls)[2:]))


def _offsets(sizes: Sequence[int]) -> Ints:
    return np.cumsum([0, *sizes], dtype=np.int32)
