"""How well an n-gram model predicts a text."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from senone.interfaces import Array

from .kneser_ney import numbered
from .ngram import NgramModel

Sentences = Iterable[Sequence[str]]


@dataclass(frozen=True)
class Perplexity:
    perplexity: float
    """Over the known words and the ends of sentences."""
    sentences: int
    words: int
    unknown: int


def perplexity(model: NgramModel, sentences: Sentences) -> Perplexity:
    (log_probs,), count, words = predictions([model], sentences)
    return Perplexity(math.exp(-log_probs.mean()), count, words, words + count - len(log_probs))


def predictions(models: Sequence[NgramModel], sentences: Sentences) -> tuple[Array, int, int]:
    """(models, events) log probabilities, of each end and each word that some model knows; and
    the numbers of sentences and of words. After an unknown word, a model backs off."""
    known = {word for model in models for word in model.vocabulary}
    vocabulary, text = numbered(sentences, known)
    counted = np.array([word in known for word in vocabulary])[text] & (text != 0)
    log_probs = np.array([model.widened(vocabulary).running(text)[counted] for model in models])
    count = int(np.count_nonzero(text == 0))
    return log_probs, count, len(text) - 2 * count
