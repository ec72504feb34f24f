"""Mixing n-gram models into one."""

from collections.abc import Sequence

import numpy as np

from .ngram import END, IMPOSSIBLE, START, NgramModel, Ngrams, sort_keys
from .perplexity import Sentences, predictions

MOST_ROUNDS, TOLERANCE = 1000, 1e-6


def interpolate(models: Sequence[NgramModel], weights: Sequence[float]) -> NgramModel:
    """Each n-gram that any model lists gets Σ weight P(w | h) exactly. The others back off, which
    only comes near that. A model gives nothing to words that it lacks."""
    words = {word for model in models for word in model.vocabulary} - {START, END}
    vocabulary, shares = (START, END, *sorted(words)), np.divide(weights, sum(weights))
    models = [model.widened(vocabulary) for model in models]
    orders = []
    for order in range(max(len(model.orders) for model in models)):
        listed = np.concatenate([m.orders[order].words for m in models if order < len(m.orders)])
        listed = listed[np.unique(sort_keys(listed, len(vocabulary)), return_index=True)[1]]
        probs = np.zeros(len(listed))
        for model, share in zip(models, shares, strict=True):
            probs += share * np.exp(model.conditional(listed[:, -len(model.orders) :]))
        log_probs = np.log(probs).clip(IMPOSSIBLE, 0).astype(np.float32)
        orders.append(Ngrams(listed, log_probs, np.zeros_like(log_probs)))
    return NgramModel(vocabulary, tuple(orders)).with_new_backoffs()


def best_weights(models: Sequence[NgramModel], sentences: Sentences) -> list[float]:
    """Those that make the text likeliest, by expectation-maximisation."""
    probs = np.exp(predictions(models, sentences)[0])
    weights = np.full(len(models), 1 / len(models))
    for _ in range(MOST_ROUNDS):
        before, weights = weights, weights * (probs / (weights @ probs)).mean(axis=1)
        if np.abs(weights - before).max() < TOLERANCE:
            break
    return [*map(float, weights)]
