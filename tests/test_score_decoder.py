"""Decoding outside CTC scores, against every labelling of the frames."""

import itertools
import math

import numpy as np
import pytest
import torch

import senone
from senone import ScoreDecoder, SenoneError
from senone.language.arpa_writing import write_arpa
from senone.language.kneser_ney import estimate

LETTERS = ["<pad>", "|", "a", "b", "c"]
PIECES = ["▁", "▁a", "b", "a", "▁ab", "▁c", "<blk>"]
SENTENCES = [["a", "cab"], ["ab"], ["a", "a", "aa"], ["cab", "ab", "a"], ["c", "aab"]]
LM = estimate(SENTENCES, 3)
EXACT = {"beam": 1e4, "max_active": 10**6, "skip_margin": 1e9, "lm_weight": 1.0}


@pytest.fixture(scope="module")
def arpa(tmp_path_factory):
    path = tmp_path_factory.mktemp("lm") / "lm.arpa"
    write_arpa(LM, path)
    return path


def collapsed(labels, tokens, blank):
    pieces = (tokens[label] for label, _ in itertools.groupby(labels) if label != blank)
    return " ".join("".join(pieces).replace("|", " ").replace("▁", " ").split())


def spiky(labels, tokens, sureness=12.0):
    """Scores that say a token a frame; "_" is the blank, which is the first token."""
    scores = np.zeros((len(labels), len(tokens)), np.float32)
    scores[range(len(labels)), [0 if label == "_" else tokens.index(label) for label in labels]] = (
        sureness
    )
    return scores


@pytest.mark.parametrize(("tokens", "blank", "frames"), [(LETTERS, 0, 6), (PIECES, 6, 5)])
@pytest.mark.parametrize("seed", range(6))
def test_nbest_is_that_of_every_labelling_under_the_exact_lm(tokens, blank, frames, seed, arpa):
    scores = np.random.default_rng(seed).normal(scale=3, size=(frames, len(tokens))).astype("f4")
    costs = {}
    for labels in itertools.product(range(len(tokens)), repeat=frames):
        text, cost = collapsed(labels, tokens, blank), -scores[range(frames), labels].sum()
        costs[text] = min(cost, costs.get(text, math.inf))
    known = {text: cost for text, cost in costs.items() if LM.indices.keys() >= set(text.split())}
    expected = sorted((cost - LM.log_prob(text.split()), text) for text, cost in known.items())[:4]
    decoder = ScoreDecoder.for_ctc(
        tokens, blank, lm=arpa, vocabulary="closed", lattice_beam=40, **EXACT
    )
    (plain,), (listed,) = decoder.decode([scores]), decoder.decode([scores], nbest=4)
    assert plain.text == listed.text == expected[0][1]
    assert [(w.start, w.end) for w in plain.words] == [(w.start, w.end) for w in listed.words]
    assert [one.text for one in listed.alternatives] == [text for _, text in expected]
    gaps = [cost - expected[0][0] for cost, _ in expected]
    assert [one.cost for one in listed.alternatives] == pytest.approx(gaps, abs=0.03)


@pytest.mark.parametrize(
    ("tokens", "blank"),
    [
        (LETTERS, 0),
        (PIECES, 6),
        (["", "▁", *(f"{mark}a{n}" for n in range(600) for mark in ("", "▁"))], 0),
    ],
    ids=["letters", "pieces", "many pieces"],
)
def test_without_an_lm_it_reads_as_greedy_decoding_does(tokens, blank):
    rng, decoder = np.random.default_rng(0), ScoreDecoder.for_ctc(tokens, blank)
    for _ in range(20):
        labels = np.repeat(rng.choice([*range(len(tokens))[:5], blank], 20), rng.integers(1, 3, 20))
        scores = rng.uniform(0, 1, (len(labels), len(tokens)))
        scores[range(len(labels)), labels] = 1.01
        assert decoder.decode([scores])[0].text == collapsed(labels, tokens, blank)


def test_a_word_that_the_lm_lacks_is_spelled_unless_the_vocabulary_is_closed(arpa):
    scores = spiky("_a|__bc_ca|ab__", LETTERS)
    (found,) = ScoreDecoder.for_ctc(LETTERS, lm=arpa).decode([scores])
    assert [(w.word, w.start, w.end) for w in found.words] == [
        ("a", 0.02, 0.04),
        ("bcca", 0.1, 0.2),
        ("ab", 0.22, 0.26),
    ]
    assert ScoreDecoder.for_ctc(LETTERS, lm=arpa, mbr=True).decode([scores])[0].text == found.text
    (closed,) = ScoreDecoder.for_ctc(LETTERS, lm=arpa, vocabulary="closed").decode([scores])
    assert LM.indices.keys() >= set(closed.text.split())


def test_the_lm_settles_what_the_scores_leave_open(arpa):
    scores = spiky("cab", LETTERS)
    scores[0, LETTERS.index("b")] = 12.2
    texts = (ScoreDecoder.for_ctc(LETTERS, lm=lm).decode([scores])[0].text for lm in (None, arpa))
    assert [*texts] == ["bab", "cab"]


def test_skipping_sure_blanks_changes_no_word_or_time(arpa):
    scores = spiky("____aa__a_bbb___|||_cc___", LETTERS, 20)
    found = [
        ScoreDecoder.for_ctc(LETTERS, lm=arpa, skip_margin=m).decode([scores]) for m in (8, 1e9)
    ]
    assert found[0] == found[1] and found[0][0].text == "aab c"


def test_every_form_of_the_scores_gives_the_same_words(arpa):
    decoder, rng = ScoreDecoder.for_ctc(LETTERS, lm=arpa), np.random.default_rng(0)
    lengths = [30, 0, 17]
    logits = torch.tensor(rng.normal(scale=4, size=(3, 30, 5)), requires_grad=True)
    expected = decoder.decode(
        [own[:n].detach().numpy() for own, n in zip(logits, lengths, strict=True)]
    )
    assert expected[0].text and not expected[1].text
    for form in (logits, logits.log_softmax(2), logits.softmax(2), logits.detach().numpy() + 100):
        assert decoder.decode(form, torch.tensor(lengths)) == expected
    assert (
        decoder.decode(logits[0]) == decoder.decode([logits[0].tolist()], threads=1) == expected[:1]
    )


@pytest.mark.parametrize(
    ("tokens", "options", "said"),
    [
        (["_", " ", "A", "B", "C"], {}, "CAB A"),
        (
            {"[PAD]": 0, "/": 1, "a": 2, "b": 3, "c": 4},
            {"separator": "/", "blank": "[PAD]"},
            "cab a",
        ),
        (["<pad>", "a", "##a", "##b", "c"], {}, "cab aa"),
    ],
)
def test_other_vocabularies(tokens, options, said, arpa):
    scores = spiky("cab|a", LETTERS)
    assert ScoreDecoder.for_ctc(tokens, lm=arpa, **options).decode([scores])[0].text == said


def test_case_and_punctuation_stay_without_an_lm_and_are_folded_for_one(arpa):
    tokens = [*LETTERS, "C", ","]
    scores = spiky("Cab,|a", tokens)
    texts = (ScoreDecoder.for_ctc(tokens, lm=lm).decode([scores])[0].text for lm in (None, arpa))
    assert [*texts] == ["Cab, a", "cab a"]


def test_a_script_without_spaces_needs_no_separator(tmp_path):
    tokens = ["<pad>", *"你好世界"]
    write_arpa(estimate(["你好", "好好世"], 2), tmp_path / "lm.arpa")
    for lm in (None, tmp_path / "lm.arpa"):
        (found,) = ScoreDecoder.for_ctc(tokens, lm=lm).decode([spiky("你你好_好世界_", tokens)])
        assert [word.word for word in found.words] == [*"你好好世界"]


def test_chinese_pieces_and_english_among_them(tmp_path):
    tokens = ["<blk>", *"你好世界式", "世界", "▁OK", "▁GO", "ING"]
    write_arpa(estimate(["你好世界", "式"], 2), tmp_path / "lm.arpa")
    scores = spiky(["你", "世界", "_", "▁OK", "▁GO", "ING", "好"], tokens, 30)
    for lm in (None, tmp_path / "lm.arpa"):
        assert ScoreDecoder.for_ctc(tokens, lm=lm).decode([scores])[0].text == "你世界OK GOING好"
    closed = ScoreDecoder.for_ctc(tokens, lm=tmp_path / "lm.arpa", vocabulary="closed")
    assert [word.word for word in closed.decode([scores[:3]], nbest=1)[0].words] == [*"你世界"]


@pytest.mark.parametrize(("tokens", "blank"), [(LETTERS, 0), (PIECES, 6)])
def test_without_an_lm_the_alternatives_are_those_of_every_labelling(tokens, blank):
    scores, costs = np.random.default_rng(0).normal(size=(4, len(tokens))), {}
    for labels in itertools.product(range(len(tokens)), repeat=4):
        text = collapsed(labels, tokens, blank)
        costs[text] = min(-scores[range(4), labels].sum(), costs.get(text, math.inf))
    (found,) = ScoreDecoder.for_ctc(tokens, **EXACT).decode([scores], nbest=30)
    assert [one.text for one in found.alternatives] == sorted(costs, key=costs.get)[:30]


def test_masked_scores_and_frames_lose_no_word(arpa):
    scores = np.where(spiky("cab__|_a", LETTERS) > 0, 0, -np.inf)
    scores = np.concatenate([scores[:4], np.full((3000, 5), -1e9), scores[4:]])
    for wanted in ({}, {"nbest": 1}):
        assert ScoreDecoder.for_ctc(LETTERS, lm=arpa).decode([scores], **wanted)[0].text == "cab a"


def test_a_long_utterances_lattice_is_judged_in_parts(arpa, monkeypatch):
    scores = spiky("cab__|_a_|_" * 30, LETTERS, 7) + np.random.default_rng(0).normal(size=(330, 5))
    decoder = ScoreDecoder.for_ctc(LETTERS, lm=arpa)
    (whole,) = decoder.decode([scores], nbest=5)
    monkeypatch.setattr("senone.lattice.words.PART_SECONDS", 0.5)
    (parted,) = decoder.decode([scores], nbest=5)
    assert parted.alternatives == whole.alternatives
    assert [w.confidence for w in parted.words] == pytest.approx(
        [w.confidence for w in whole.words], abs=0.02
    )


def test_a_list_of_words_can_stand_in_for_an_lm(tmp_path):
    (tmp_path / "words.txt").write_text("CAB\nAB\n")
    decoder = ScoreDecoder.for_ctc(LETTERS, lexicon=tmp_path / "words.txt", vocabulary="closed")
    assert decoder.decode([spiky("ccb|ab", LETTERS, 3)])[0].text == "cab ab"


def test_rescoring_equals_searching_with_that_lm(arpa, tmp_path):
    write_arpa(estimate(SENTENCES[::-1] + [["aab"]] * 9, 2), tmp_path / "first.arpa")
    scores = np.random.default_rng(1).normal(scale=2, size=(12, 8, 5))
    options = EXACT | {"lattice_beam": 25, "vocabulary": "closed"}
    first = ScoreDecoder.for_ctc(LETTERS, lm=tmp_path / "first.arpa", **options)
    rescored = ScoreDecoder.for_ctc(LETTERS, lm=tmp_path / "first.arpa", rescore=arpa, **options)
    direct = ScoreDecoder.for_ctc(LETTERS, lm=arpa, **options)
    texts = [[one.text for one in decoder.decode(scores)] for decoder in (first, rescored, direct)]
    assert texts[0] != texts[1] == texts[2]


def test_an_edited_lm_is_not_taken_from_the_cache(tmp_path):
    scores, texts = np.maximum(spiky("ab", LETTERS), spiky("cb", LETTERS)), []
    for word in ("ab", "cb"):
        write_arpa(estimate([[word]], 2), tmp_path / "lm.arpa")
        texts += [ScoreDecoder.for_ctc(LETTERS, lm=tmp_path / "lm.arpa").decode([scores])[0].text]
    assert texts == ["ab", "cb"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d.decode([np.zeros((5, 9))]), r"should have \(frames, 5\)"),
        (lambda d: d.decode([np.full((2, 5), np.nan)]), "hold nan"),
        (lambda d: d.decode(np.zeros((9, 2, 5)), [9, 9]), "Put the batch first"),
        (lambda d: d.decode(np.zeros((2, 9, 5)), [1.0, 0.5]), "count of frames"),
        (lambda d: d.decode(np.zeros((1, 9, 5)), [1.0]), "count of frames"),
        (lambda d: ScoreDecoder.for_ctc([*"ab|"]), "blank=0"),
        (lambda d: ScoreDecoder.for_ctc(["_", "a", "b"]), "separator"),
        (lambda d: ScoreDecoder.for_ctc(LETTERS, 9), "The blank is 9"),
        (lambda d: ScoreDecoder.for_ctc(LETTERS, bean=3), 'Did you mean "beam"'),
        (lambda d: ScoreDecoder.for_ctc(LETTERS, vocabulary="closed"), "needs words"),
        (lambda d: ScoreDecoder.for_ctc(LETTERS, lm="gone.arpa"), "gone.arpa"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(SenoneError, match=message):
        call(senone.ScoreDecoder.for_ctc(LETTERS))
