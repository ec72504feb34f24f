from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from enumeration import alone, case, sequences
from networks import make, task, utterances
from senone.errors import SenoneError
from senone.graph.compilation import decoding_graph
from senone.interfaces import POSITIONS, LabelScorer, SearchSettings
from senone.language.kneser_ney import estimate
from senone.language.text import Normalizer
from senone.recognition.heard import Wanted
from senone.recognition.searching import Searcher
from test_graphs import PHONES, SENTENCES, language_of, sayings
from test_structured_losses import SMALL, segment_scores, whole

HEADS = {
    "ctc": ("ctc", {"units": "phones"}),
    "location": ("attention", SMALL),
    "transformer": ("attention", SMALL | {"decoder": "transformer", "heads": 2}),
    "transducer": ("transducer", SMALL),
    "stateless": ("transducer", SMALL | {"context": 2}),
    "scrf": ("scrf", SMALL | {"longest": 0.02}),
}
EXHAUSTIVE = {"size": 1000, "beam": 1e3, "end_margin": 1e3}
LM = estimate(SENTENCES, 2)


@cache
def model_of(*names):
    (use, options), *others = (HEADS[name] for name in names)
    model, _, batch = case(use, [[3]] * 2, [3, 2], sharpness=6, **options)
    for use, options in others:
        make("loss", use, **options).prepare(model, task())
    return model, [encoded.detach() for encoded in alone(model, batch)]


def log_probabilities(head, encoded, labels):
    frames, padding = whole(encoded)
    many = replace(padding, lengths=padding.lengths.expand(len(labels)))
    given = frames.expand(len(labels), -1, -1), many, [np.array(own, int) for own in labels]
    with torch.no_grad():
        return head.log_probabilities(*given).numpy()


def search(model, encoded, **options):
    with model.head.inferring():
        given = model.heads, [own.numpy() for own in encoded], SearchSettings(1.0)
        return make("decoder", "beam", **options).search(*given)


@pytest.mark.parametrize(
    "names", [*((name,) for name in HEADS), ("location", "ctc"), ("scrf", "ctc")]
)
def test_a_wide_search_ranks_every_sequence_of_labels(names):
    model, encoded = model_of(*names)
    weights = dict(zip(model.heads, (0.7, 0.4), strict=False))
    lists = search(model, encoded, weights=weights, label_penalty=0.3, **EXHAUSTIVE)
    for frames, found in zip(encoded, lists, strict=True):
        every = sequences(len(frames))
        scores = sum(
            w * log_probabilities(model.heads[name], frames, every) for name, w in weights.items()
        )
        expected = {
            own: 0.3 * len(own) - x for own, x in zip(every, scores, strict=True) if x > -500
        }
        assert {(*one.labels.tolist(),): one.cost for one in found} == pytest.approx(
            expected, abs=1e-4
        )
        assert [one.cost for one in found] == sorted(one.cost for one in found)


@pytest.mark.parametrize("name", HEADS)
def test_a_result_does_not_depend_on_the_other_utterances(name):
    model, _ = model_of(name)
    encoded = [model.encoder.encode(own).detach() for own in utterances(60, 7, 25)]
    together = search(model, encoded, size=3, label_penalty=-1)
    for frames, found in zip(encoded, together, strict=True):
        (expected,) = search(model, [frames], size=3, label_penalty=-1)
        assert [one.labels.tolist() for one in found] == [one.labels.tolist() for one in expected]
        assert found[0].spans.max(initial=0) <= len(frames)


def test_the_transducers_window_loses_nothing_over_many_frames():
    model, _, _ = case("transducer", [[3]], [3], band=200, **SMALL)
    model.head.module.output.bias.data[0] += 3
    encoded = model.encoder.encode(*utterances(130)).detach()
    ((found,),) = search(model, [encoded], size=1, label_penalty=-1)
    assert len(found.labels) > 3
    assert found.score == pytest.approx(
        *log_probabilities(model.head, encoded, [found.labels]), abs=1e-3
    )


def searcher_of(model, decoder, units, compile_lm, settings):
    graph = decoding_graph(language_of(LM), units, compile_lm)
    return Searcher(model.head, decoder, graph, Normalizer(), settings, None, model.heads)


def sentences(most_phones):
    """(words, phones, the cost of the LM, pauses and pronunciations)."""
    for items in sayings(most_phones):
        words = [word for word, *_ in items if word]
        phones = [phone // POSITIONS for _, placed, _ in items for phone in placed]
        yield words, phones, sum(cost for *_, cost in items) - LM.log_prob(words)


@pytest.mark.parametrize("name", ["ctc", "location", "transducer", "scrf"])
def test_the_lexicon_and_the_lm_are_applied_exactly(name):
    model, (encoded, _) = model_of(name)
    settings = SearchSettings(0.5, word_penalty=-0.4)
    decoder = make("decoder", "beam", **EXHAUSTIVE)
    searcher, best = searcher_of(model, decoder, model.head.units.labels, None, settings), {}
    for words, phones, cost in sentences(3):
        if phones == [0] or (phones and 0 not in phones):
            labels = tuple(phone for phone in phones if phone)
            (score,) = log_probabilities(model.head, encoded, [labels])
            best[labels] = min(
                best.get(labels, (500,)), (cost - 0.4 * len(words) - 2 * score, words)
            )
    expected = sorted(pair for pair in best.values() if pair[0] < 500)
    heard = searcher.hear([encoded.numpy()], wanted=Wanted(nbest=100))
    assert [cost for cost, _ in heard.ranked] == pytest.approx(
        [cost for cost, _ in expected], abs=5e-3
    )
    assert [*heard.ranked[0][1]] == [word.word for word in heard.words] == expected[0][1]
    assert all(
        0 < word.confidence <= 1 and 0 <= word.start <= word.end <= 0.03 for word in heard.words
    )


def test_the_graph_search_finds_the_best_segmentation_of_any_sentence():
    model, _ = model_of("scrf")
    settings, decoder = SearchSettings(0.3), make("decoder", "viterbi", beam=1e3)
    searcher = searcher_of(model, decoder, model.head.units, None, settings)
    for (features,) in (utterances(4, seed=seed) for seed in range(3)):
        with torch.no_grad():
            scored = segment_scores(model.head, model.encoder.encode(features))
        total, best = torch.stack([score for _, score in scored]).logsumexp(0), {}
        for way, score in scored:
            labels = tuple(label for *_, label in way)
            best[labels] = max(best.get(labels, -np.inf), (score - total).item())
        cost, words = min((c - best[(*p,)] / 0.3, w) for w, p, c in sentences(4) if (*p,) in best)
        assert searcher.search(searcher.scores(features)).best().cost == pytest.approx(
            cost, abs=5e-3
        )
        assert [word.word for word in searcher.hear(searcher.scores(features)).words] == words


class Repeating(LabelScorer):
    """It is all but sure of "abab...", until so many labels are out."""

    def __init__(self, count, pace):
        self.count, self.pace, self.step, self.rows = count, pace, 0, 1

    def scores(self):
        scores = np.full((self.rows, len(PHONES)), -30.0)
        scores[:, 0] = -15 if self.step == 2 else -30
        scores[:, 3 + self.step % 2 if self.step < self.count else 0] = 0
        return scores

    def advance(self, parents, labels):
        self.step, self.rows = self.step + 1, len(parents)
        return np.tile([self.step * self.pace, self.step * self.pace + 1], (self.rows, 1))


@pytest.mark.parametrize(
    ("pace", "count", "expected"), [(0, 10**6, 2), (0, 60, 2), (1, 60, 60), (1, 10**6, 2)]
)
def test_a_loop_is_dropped_but_not_a_speaker_who_repeats(monkeypatch, pace, count, expected):
    model, _ = model_of("location")
    monkeypatch.setattr(model.head, "scorer", lambda encoded: Repeating(count, pace))
    assert len(search(model, [torch.zeros(100, 6)])[0][0].labels) == expected


def test_attention_does_not_end_early_to_spare_itself_the_lm(monkeypatch):
    model, _ = model_of("location")
    monkeypatch.setattr(model.head, "scorer", lambda encoded: Repeating(20, 1))
    monkeypatch.setattr(Repeating, "is_monotonic", False)
    assert len(search(model, [torch.zeros(100, 6)], label_penalty=2)[0][0].labels) == 20


def test_heads_that_are_not_named_share_the_rest_of_the_weight():
    def weights(**given):
        return make("decoder", "beam", weights=given).weights(["attention", "ctc"])

    assert weights() == {"attention": 0.5, "ctc": 0.5}
    assert weights(ctc=0.25) == {"attention": 0.75, "ctc": 0.25}
    assert weights(ctc=0) == {"attention": 1}
    with pytest.raises(SenoneError, match='Did you mean "attention"'):
        weights(atention=1)
