"""Pruning an n-gram model by relative entropy (Stolcke, 1998)."""

import numpy as np

from senone.errors import SenoneError
from senone.interfaces import Array

from .ngram import END, START, NgramModel


def prune(model: NgramModel, threshold: float = 0.0, size: int | None = None) -> NgramModel:
    """Drop each n-gram whose loss alone would raise the model's own perplexity by a share less
    than `threshold`, and then the least useful until at most `size` are left.

    Unigrams stay, and so do the histories of n-grams that stay.
    """
    words = len(model.orders[0])
    if size is not None and size < words:
        raise SenoneError(
            f"Its {words:,} words always stay, so it cannot have only {size:,} n-grams."
        )
    worths = _worths(model)
    everything = np.concatenate([np.zeros(0), *worths])
    kept = everything >= np.log1p(threshold)
    if size is not None:  # A history comes before its n-grams, so it wins their ties.
        kept[np.argsort(-everything, kind="stable")[size - words :]] = False
    parts = np.split(kept, np.cumsum([*map(len, worths)], dtype=int))
    higher = (ngrams.take(part) for ngrams, part in zip(model.orders[1:], parts, strict=False))
    return NgramModel(model.vocabulary, (model.orders[0], *higher)).trimmed().with_new_backoffs()


def relative_entropies(model: NgramModel) -> list[Array]:
    """For each n-gram above the unigrams, the nats per word lost if it alone is dropped:

    P(h) [P(w | h) log(P(w | h) / (b' P(w | h'))) + (what h leaves unlisted) log(b / b')]

    b is the back-off weight of h, and b' what that then becomes.
    """
    log_joints = model.orders[0].log_probs.astype(np.float64)
    log_joints[model.indices[START]] = log_joints[model.indices[END]]  # Each end brings a start.
    losses = []
    for order, ngrams in enumerate(model.orders[1:], 2):
        histories, lower, *masses = model.unlisted_masses(order)
        left, left_below = (mass[histories] for mass in masses)
        own = np.exp(ngrams.log_probs, dtype=np.float64)
        backoff = np.log((left + own) / (left_below + lower))
        loss = own * (ngrams.log_probs - backoff - np.log(lower))
        loss += left * (np.log(left / left_below) - backoff)
        losses.append((np.exp(log_joints[histories]) * loss).clip(0))
        log_joints = log_joints[histories] + ngrams.log_probs
    return losses


def _worths(model: NgramModel) -> list[Array]:
    """A history is worth as much as the best n-gram that needs it."""
    worths = relative_entropies(model)
    for order in range(len(model.orders), 2, -1):
        histories = model.find(model.orders[order - 1].words[:, :-1])
        np.maximum.at(worths[order - 3], histories, worths[order - 2])
    return worths
