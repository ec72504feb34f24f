"""Reading all that a spec names, apart from the audio."""

from collections import Counter
from dataclasses import dataclass, replace

from senone.corpus.splits import Splits
from senone.errors import Problem, SenoneError, counted
from senone.grammar import Grammar
from senone.interfaces import Utterance
from senone.language.building import build_language, estimate_lm, read_language_files
from senone.language.intents import IntentClassifier
from senone.language.knowledge import Language
from senone.language.ngram import NgramModel
from senone.language.text import Normalizer
from senone.spec import Spec
from senone.storage import digest


@dataclass(frozen=True)
class Preparation:
    splits: Splits
    language: Language
    tuning_lm: NgramModel
    """The language's LM, or one like it that has not seen a held-out dev set."""
    unknown_words: Counter[str]
    notes: list[Problem]
    words_key: str
    """A hash of what training needs of the language. A grammar's new words are no part of it."""


def prepare(spec: Spec, splits: Splits, problems: list[Problem]) -> Preparation:
    """`problems` are those of reading the splits. They are raised with the language's own."""
    learnt = splits.train + (splits.dev if splits.dev_held_out else [])
    normalizer = Normalizer.fit(spec.language.text, (u.text or "" for u in learnt))
    sentences = [normalizer.tokens(utterance.text or "") for utterance in learnt]
    lexicon, lm = read_language_files(spec.language, normalizer, problems)
    if problems or not splits.train:
        raise SenoneError(problems)
    notes = [*splits.notes]
    language = build_language(spec.language, normalizer, sentences, lexicon, lm, notes)
    if labelled := [(normalizer.words(u.text or ""), u.intent) for u in learnt if u.intent]:
        language = replace(language, intents=IntentClassifier.fit(*zip(*labelled, strict=True)))
    if not any(normalizer.words(utterance.text or "") for utterance in splits.dev):
        message = (
            "The dev set has no words, so nothing can be tuned on it. Give another in data.dev."
        )
        raise SenoneError(message, spec.place("data", "dev"))
    tuning_lm = language.lm
    if lm is None and splits.dev_held_out:
        trained = sentences[: len(splits.train)]
        vocabulary = language.vocabulary
        # Spelled words that only dev has would not be known, had dev been new speech.
        extra = () if language.spelled else vocabulary.words
        tuning_lm = estimate_lm(trained, vocabulary, spec.language.order, extra)
    unknown = _unknown_words(learnt, sentences, language, spec, notes)
    words = digest(language.vocabulary.state(), language.facts() | {"closed": None})
    if path := spec.language.grammar:
        language = language.with_grammar(Grammar.read(path, normalizer), None, notes)
    return Preparation(splits, language, tuning_lm, unknown, notes, words)


def _unknown_words(
    utterances: list[Utterance],
    sentences: list[list[str]],
    language: Language,
    spec: Spec,
    notes: list[Problem],
) -> Counter[str]:
    known = language.vocabulary.index
    affected = [
        (utterance, lacking)
        for utterance, tokens in zip(utterances, sentences, strict=True)
        if (lacking := [token for token in tokens if token not in known])
    ]
    unknown = Counter(word for _, lacking in affected for word in lacking)
    if affected and spec.language.lexicon:
        first, (word, *_) = affected[0]
        notes.append(
            Problem(
                f'"{word}" is not in {spec.language.lexicon.name} ({counted(len(unknown), "word")}'
                f" in {counted(len(affected), 'utterance')}). Training works around such words,"
                " and lists them in the run's unknown-words.txt.",
                first.place,
            )
        )
    return unknown
