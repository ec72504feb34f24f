"""Words and phrases that a search is to favour, whether or not its LM has them."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from senone.errors import Problem, SenoneError, counted, suggest
from senone.files import read_text
from senone.grammar.lists import Phrase, parse_phrases
from senone.graph.compilation import DecodingGraph
from senone.graph.grafting import Graft, grafted
from senone.interfaces import FILLERS, WORD_MARK, Place
from senone.language.knowledge import Language
from senone.language.lexicon import Lexicon, Pronunciation
from senone.language.vocabulary import Vocabulary

from .request import PathLike
from .searching import Searcher, graph_advice

Hotwords = PathLike | Iterable[str] | Mapping[str, float | str]
"""A file; phrases; or phrases, each with its boost or its phones."""
MOST_PHRASES, MOST_LETTERS, MOST_BOOST = 10_000, 200, 30
USUAL_COST, MOST_SHARE = 6.5, 0.15
"""In nats, as a unigram; but all of them together take no more than that share of the unigrams."""
HEAD_START, WITHOUT_LM = 2.0, -4.0
"""Over the word's own unigram, or the LM's typical one; and the cost where no word has any."""


def with_hotwords(searcher: Searcher, language: Language, hotwords: Hotwords) -> DecodingGraph:
    if not searcher.graph:
        raise SenoneError(f"This decoder takes no hotwords.{graph_advice(searcher.head)}")
    if language.grammar or not searcher.graph.letters:
        raise SenoneError("Hotwords add to an LM. Put them in the grammar or the graph instead.")
    if not (phrases := _read(hotwords)):
        return searcher.graph
    said = [language.normalizer.words(phrase.text) for phrase in phrases]
    lexicon, phones = _lexicon(phrases, said, language), language.vocabulary.phones
    pauses = {name: getattr(language.vocabulary, name) for name in ("pause_phones", "pause_costs")}
    costs = zip(phrases, said, _costs(said, language), strict=True)
    weighted = [(words, cost - (phrase.weight or 0)) for phrase, words, cost in costs]
    lexicons = [lexicon]
    if WORD_MARK in phones:  # Not every model marks the first word.
        lexicons.append({word: [*ways, *map(_unmarked, ways)] for word, ways in lexicon.items()})
    vocabularies = (replace(Vocabulary.build(own, phones, False), **pauses) for own in lexicons)
    penalty = searcher.settings.unknown_penalty
    grafts = [Graft(weighted, own, penalty, rank > 0) for rank, own in enumerate(vocabularies)]
    return grafted(searcher.graph, grafts, searcher.units)


def _read(hotwords: Hotwords) -> list[Phrase]:
    if isinstance(hotwords, str | os.PathLike):
        if not Path(hotwords).exists():
            message = "There is no such file. Hotwords are a file with one on each line, or a list."
            raise SenoneError(message, Place(Path(hotwords)))
        text = read_text(Path(hotwords), MOST_PHRASES * MOST_LETTERS * 2, "A file of hotwords")
        phrases = parse_phrases(text, os.fspath(hotwords), ("phones", "pronunciation"))
    else:
        given = hotwords if isinstance(hotwords, Mapping) else dict.fromkeys(hotwords, "")
        phrases = [
            Phrase(text, remark=x) if isinstance(x, str) else Phrase(text, weight=x)
            for text, x in given.items()
        ]
    if len(phrases) > MOST_PHRASES:
        message = f"There may be {MOST_PHRASES:,} hotwords. For more, make an LM that has them."
        raise SenoneError(message, phrases[MOST_PHRASES].place)
    return phrases


def _lexicon(phrases: list[Phrase], said: list[list[str]], language: Language) -> Lexicon:
    vocabulary, given, problems = language.vocabulary, Lexicon(), list[Problem]()
    for phrase, words in zip(phrases, said, strict=True):
        if fault := _fault(phrase, words, language):
            problems.append(Problem(fault, phrase.place))
        elif phrase.remark:
            given.setdefault(words[0], []).append(Pronunciation(_phones(phrase, vocabulary)))
    wanted = [*dict.fromkeys(word for words in said for word in words if word not in given)]
    lexicon = {word: vocabulary.ways(word) for word in wanted if vocabulary.is_word(word)}
    lexicon |= language.pronounced([word for word in wanted if word not in lexicon]) | given
    for phrase, words in zip(phrases, said, strict=True):
        if (lacking := [word for word in words if word not in lexicon]) and not phrase.remark:
            message = f'The model cannot say "{lacking[0]}". {language.remedy}'
            problems.append(Problem(message, phrase.place))
    if problems:
        raise SenoneError(problems)
    return lexicon


def _fault(phrase: Phrase, words: list[str], language: Language) -> str | None:
    phones = language.vocabulary.phones[len(FILLERS) :]
    if not words or len(phrase.text) > MOST_LETTERS:
        return (
            f"A hotword is a word or a phrase of up to {MOST_LETTERS} letters, alone on its line."
        )
    if any(mark in phrase.text for mark in ",;|，、；"):
        return "Put each hotword on a line of its own, with a tab before any boost or phones."
    if not abs(phrase.weight or 0) <= MOST_BOOST:
        return f"A boost is in nats, up to {MOST_BOOST}. Try 2."
    if not phrase.remark:
        _, *rest = phrase.text.split()
        is_entry = (
            len(rest) > 1
            and not language.spelled
            and {*rest} <= {*phones}
            and max(map(len, rest)) > 1
        )
        return "Put a tab between a word and its phones." if is_entry else None
    if language.pieces:
        return f'This model has no phones, so "{phrase.remark}" cannot be any. Remove it.'
    if len(words) > 1:
        return f"Phones are for one word, and this is {counted(len(words), 'word')}."
    unknown = [phone for phone in _phones(phrase, language.vocabulary) if phone not in phones]
    return f'The model has no phone "{unknown[0]}". {suggest("", phones)}' if unknown else None


def _phones(phrase: Phrase, vocabulary: Vocabulary) -> tuple[str, ...]:
    """In another case, or with CMUdict's stress digits, they are the same phones."""
    known = {phone.casefold(): phone for phone in vocabulary.phones}
    return tuple(
        phone if phone in vocabulary.phones else known.get(phone.rstrip("012").casefold(), phone)
        for phone in phrase.remark.split()
    )


def _unmarked(way: Pronunciation) -> Pronunciation:
    return replace(way, phones=way.phones[way.phones[0] == WORD_MARK :])


def _costs(said: list[list[str]], language: Language) -> list[float]:
    lm = language.lm
    if len(lm.vocabulary) <= 2:
        return [WITHOUT_LM] * len(said)
    unigrams = -lm.orders[0].log_probs
    usual = min(USUAL_COST, float(np.median(unigrams)) - HEAD_START / 2)
    usual = max(usual, math.log(len(said) / MOST_SHARE))
    own = (sum(unigrams[lm.indices[w]] if w in lm.indices else math.inf for w in ws) for ws in said)
    return [min(usual, max(float(cost) - HEAD_START, 0)) for cost in own]
