"""Grafted words, against a graph that was compiled with them; and then on speech."""

from dataclasses import replace

import numpy as np
import pytest

import reference_search as reference
import senone
from senone import ScoreDecoder, SenoneError
from senone.graph.compilation import decoding_graph
from senone.graph.grafting import Graft, grafted
from senone.hmm.alignment import PAUSE
from senone.hmm.tree import aligned_outputs, output_phones
from senone.interfaces import Alignment, BestPath
from senone.language.arpa_writing import write_arpa
from senone.language.kneser_ney import estimate
from senone.language.lexicon import Pronunciation
from senone.language.vocabulary import Vocabulary
from senone.recognition.timing import Clock, recognized_words
from test_graphs import LEXICON, PHONES, SENTENCES, language_of, random_units
from test_score_decoder import LETTERS, PIECES, spiky
from test_score_decoder import arpa as arpa
from test_topologies import ctc_units

NEW = {word: [Pronunciation(tuple(word))] for word in ("ccab", "bbc")}


@pytest.mark.parametrize(
    "said", ["cab ccab ab", "ccab", "ab - ccab - a", "ccab ccab", "bbc ab bbc"]
)
@pytest.mark.parametrize("kind", ["triphones", "skipping", "ctc"])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_a_new_word_has_its_neighbours_as_context(said, kind, order):
    """Only the true triphones score best, and "-" is a pause. No old word starts or ends as bbc."""
    rng = np.random.default_rng(order)
    units = ctc_units(rng, False) if kind == "ctc" else random_units(rng, 2)
    units = replace(units, topology="skipping") if kind == "skipping" else units
    base = decoding_graph(language_of(estimate(SENTENCES, order)), units, compile_lm=order == 2)
    new, both = (Vocabulary.build(words, PHONES, False) for words in (NEW, LEXICON | NEW))
    graph = grafted(base, [Graft([(["ccab"], 3.0), (["bbc"], 3.0)], new, 0.0)], units)
    words = [*said.split(), "-"]
    phones = [
        [PAUSE] if w == "-" else both.phones_of(both.first_pronunciation[both.index[w]])
        for w in words
    ]
    durations = np.ones((sum(map(len, phones)), 2), np.int32)
    outputs = np.repeat(
        *aligned_outputs([Alignment(np.concatenate(phones).astype("i4"), durations)], units.tree)
    )
    scores = np.full((len(outputs), units.outputs), -1000, np.float32)
    owners = output_phones(units.tree)
    scores[:, : len(owners)][owners[outputs, None] == owners] = -100
    scores[range(len(outputs)), outputs] = 0
    cost, marks = reference.search(graph.graph, scores, lm=graph.lm)
    path = BestPath(*np.array(marks, np.int32).T.copy(), cost, True)
    heard = [word.word for word in recognized_words(path, len(scores), graph, Clock(0, 1))]
    if "bbc" in said:
        assert heard[0] == heard[-1] == "bbc"
    else:
        assert heard == [word for word in words if word != "-"] and 3 < cost < 60


@pytest.fixture(scope="module")
def lacking(demo_run, clips, tmp_path_factory):
    """Its LM has no bedroom."""
    path = tmp_path_factory.mktemp("hot") / "lm.arpa"
    write_arpa(estimate([text.split() for *_, text in clips if "bedroom" not in text], 3), path)
    return path


def test_a_word_that_the_lm_lacks_is_heard_and_others_stay(demo_run, lacking, spoken):
    plain, utterances = senone.Recognizer.load(demo_run, lm=lacking), [u for u, _ in spoken[:20]]
    hot = plain.with_hotwords(["Bedroom", "weather garage"])
    for utterance, before, after in zip(
        utterances, plain.transcribe_all(utterances), hot.transcribe_all(utterances), strict=True
    ):
        assert "bedroom" not in before.text
        assert after.text == (utterance.text if "bedroom" in utterance.text else before.text)
    samples = next(samples for u, samples in spoken if "bedroom" in u.text)
    assert "bedroom" not in hot.with_hotwords([]).transcribe(samples, 16_000).text


def test_a_new_word_comes_with_its_phones(cli, demo_run, lacking, clips, tmp_path):
    (path := tmp_path / "hot.csv").write_text("Word;Phones;Boost\nboudoir;B ɛ d ɹ uː m;1,5\n")
    out = cli("decode", demo_run, clips[0][0], "--lm", lacking, "--hotwords", path)[1]
    assert out.split("\t")[1].strip() == clips[0][2].replace("bedroom", "boudoir") != clips[0][2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("boudoir", 'cannot say "boudoir"'),
        ("boudoir\tb q", 'no phone "q"'),
        ("fan, door", "a line of its own"),
        ("fan\t500", "A boost is in nats"),
    ],
)
def test_a_bad_line_is_named(recognizer, line, message, tmp_path):
    (path := tmp_path / "hot.txt").write_text(f"door\n{line}\n")
    with pytest.raises(SenoneError, match=f"hot.txt:2 .*{message}"):
        recognizer.with_hotwords(path)


@pytest.mark.parametrize("with_lm", [True, False])
def test_outside_ctc_scores_favour_a_hotword_that_is_nearly_said(with_lm, arpa):
    scores = spiky("b_c_b_c|a_|b_c_b_c_", LETTERS)
    scores[[2, 13], LETTERS.index("a")] = 12.2
    plain = ScoreDecoder.for_ctc(LETTERS, lm=arpa if with_lm else None)
    assert "bcbc" not in plain.decode([scores])[0].text
    assert plain.with_hotwords(["BCBC"]).decode([scores], nbest=2)[0].text == "bcbc a bcbc"


def test_a_hotword_may_follow_a_word_of_one_piece(arpa):
    tokens = [PIECES[-1], *PIECES[:-1]]
    own = ScoreDecoder.for_ctc(tokens, lm=arpa, vocabulary="closed", hotwords=["cbb"])
    assert own.decode([spiky(["▁ab", "▁c", "b", "_", "b", "▁a"], tokens)])[0].text == "ab cbb a"
