"""What a search shows about each of its words, for a calibration to weigh."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from senone.interfaces import Array, Word
from senone.language.ngram import START, NgramModel

from .traces import Traces

FLAT_SCALE = 0.4
"""A lattice's costs are sharper than the truth, so that most posteriors are 1."""
SURE = 1e-4
MISFIT_SECONDS, NEARBY_SECONDS = 0.6, 0.25
SLACK, USUAL_CONTRAST = 15.0, 100.0
"""In nats a second: what is added to any shortfall, so that a poor contrast alone is a misfit; and
the contrast where labels have no frames."""
MOST_CONSULTED_NGRAMS = 2_000_000
"""A larger LM takes seconds to index."""
USUAL_LOG_PROB = -7.0


@dataclass(frozen=True)
class Evidence:
    words: dict[str, Array]
    """By name, a value for each word. `odds` is the search's own log odds that it is right."""
    gaps: float
    """The log of the chance that no word is missing between them."""
    misfit: float
    """How far the scores of the worst stretch fall short, as a share of the words' contrast."""
    mean_misfit: float
    """The same for all the words together."""
    complete: bool = True

    @classmethod
    def joined(cls, pieces: Iterable["Evidence | None"]) -> "Evidence":
        own = [piece for piece in pieces if piece]
        rows = [piece.words for piece in own if len(piece.words["odds"])] or [{"odds": np.zeros(0)}]
        return cls(
            {name: np.concatenate([row[name] for row in rows]) for name in rows[0]},
            sum(piece.gaps for piece in own),
            max((piece.misfit for piece in own), default=0.0),
            max((piece.mean_misfit for piece in own), default=0.0),
            all(piece.complete for piece in own),
        )


def log_odds(chances: Array) -> Array:
    chances = np.clip(chances, SURE, 1 - SURE)
    return np.asarray(np.log(chances / (1 - chances)))


def gather(
    words: Sequence[Word],
    traces: Traces,
    lm: NgramModel | None,
    flat: Array | None = None,
    complete: bool = True,
) -> Evidence:
    """The words' confidences are their posteriors. `flat` has a row of posteriors and one of
    entropies, each with the gap before every word, the word, and last the gap after them all."""
    if not words:
        return Evidence({"odds": np.zeros(0)}, 0.0, 0.0, 0.0, complete)
    spans, rate = traces.spans(words), traces.frame_rate
    chances = np.array([1.0 if w.confidence is None else w.confidence for w in words])
    if traces.sureness is not None:
        chances *= np.sqrt([traces.sureness[first:end].min() for first, end in spans.T])
    seconds, letters = (spans[1] - spans[0]) / rate, np.array([len(w.word) for w in words])
    near = traces.spans(words, NEARBY_SECONDS)
    found = {
        "odds": log_odds(chances),
        "misfit": np.log1p(rate * _means(traces.shortfalls, spans).clip(0)),
        "nearby misfit": np.log1p(rate * _means(traces.shortfalls, near).clip(0)),
        "seconds": np.log(seconds),
        "letters": np.log(letters),
    }
    if traces.rivals is not None:
        found["rivals"] = _means(np.log1p(traces.rivals), spans)
    gaps, contrast = 0.0, USUAL_CONTRAST
    if traces.contrast:
        gains = np.array([traces.contrast(*span) for span in spans.T.tolist()])
        found["contrast"] = np.arcsinh(gains / seconds / SLACK)
        contrast = max(float(gains.sum() / seconds.sum()), 1)
    if flat is not None:
        posteriors, entropies = flat
        found |= {"flat odds": log_odds(posteriors[1::2]), "entropy": entropies[1::2]}
        found["gaps"] = np.log((posteriors[:-1:2] * posteriors[2::2]).clip(0.01))
        gaps = float(np.log(posteriors[::2].clip(0.01, 1)).sum())
    if lm:
        found |= _in_language([word.word for word in words], lm)
    around = np.pad(found.get("flat odds", found["odds"]), 1, constant_values=-np.log(SURE))
    found |= {"odds before": around[:-2], "odds after": around[2:]}
    width = max(round(MISFIT_SECONDS * rate), 1)
    worst = np.convolve(traces.shortfalls, np.ones(width)).max() * rate / width
    mean = rate * _means(traces.shortfalls, spans) @ seconds / seconds.sum()
    misfits = ((max(float(own), 0) + SLACK) / contrast for own in (worst, mean))
    return Evidence(found, gaps, next(misfits), next(misfits), complete)


def _means(values: Array, spans: Array) -> Array:
    sums = np.append(0, values.cumsum(dtype=np.float64))
    return np.asarray((sums[spans[1]] - sums[spans[0]]) / (spans[1] - spans[0]))


def _in_language(words: list[str], lm: NgramModel) -> dict[str, Array]:
    """A word that the LM did not expect, or that spoils the next one's chances, is often wrong."""
    start = lm.indices[START]
    text = np.array([start, *(lm.indices.get(word, start) for word in words)], np.int32)
    listed = text[1:] != start
    alone = np.where(listed, lm.orders[0].log_probs[text[1:]].clip(-20), USUAL_LOG_PROB)
    found = {"unlisted": 1.0 - listed, "frequency": alone}
    if len(lm.orders) > 1 and sum(map(len, lm.orders)) <= MOST_CONSULTED_NGRAMS:
        gains = np.where(listed, lm.running(text)[1:].clip(-20) - alone, 0)
        found |= {"expectedness": gains, "next expectedness": np.append(gains[1:], 0)}
    return found
