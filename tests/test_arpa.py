import gzip
import itertools
import math
import random

import numpy as np
import pytest

from senone.errors import SenoneError
from senone.language.arpa import read_arpa
from senone.language.kneser_ney import estimate
from senone.language.ngram import END, START, sort_keys
from senone.language.text import Normalizer, TextOptions

ARPA = r"""\data\
ngram 1=4
ngram 2=3
ngram 3=1

\1-grams:
-99 <s> -0.5
-0.6 </s>
-0.4 a 0.1
-0.7 b -0.2

\2-grams:
-0.3 <s> a -0.15
-0.25 a b -0.05
-0.35 b </s>

\3-grams:
-0.1 <s> a b

\end\
"""


@pytest.fixture
def read(tmp_path):
    def read(text, name="lm.arpa", **options):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_arpa(path, Normalizer(TextOptions(**options)))

    return read


def log10_prob(model, sentence):
    return pytest.approx(model.log_prob(sentence.split()) / math.log(10), abs=1e-4)


def arpa_of(model):
    lines = ["\\data\\", *(f"ngram {n}={len(order)}" for n, order in enumerate(model.orders, 1))]
    for n, order in enumerate(model.orders, 1):
        lines.append(f"\\{n}-grams:")
        for words, *logs in zip(order.words, order.log_probs, order.backoffs, strict=True):
            log_prob, backoff = np.array(logs) / math.log(10)
            lines.append(f"{log_prob}\t{' '.join(model.vocabulary[w] for w in words)}\t{backoff}")
    return "\n".join([*lines, "\\end\\"])


@pytest.mark.parametrize(
    "text",
    [
        ARPA,
        "The data mark is \\data\\\nngram 1=nr\n\\1-grams:\nend: \\end\\\n" + ARPA,
        "\ufeff" + ARPA.replace("\n", " \r\n").replace(" ", "\t"),
        ARPA.replace(" a", " A").replace(" b", " B").replace("s>", "S>"),
        ARPA.replace("-99", "-inf").replace("=", " =  "),
        ARPA.replace("3=1", "3=1\nngram 4=0").replace("\\end", "\\4-grams:\n\\end"),
        ARPA.replace("3=1", "3=1\nngram 4=0"),
        ARPA.replace("1=4", "1=8").replace("-0.6", "-2 <unk>\n-2 ,\n-2 [um]\n-2 \u3000 -1\n-0.6"),
        ARPA.replace("2=3", "2=5").replace("-0.35", "-1 <s> <s>\n-1 </s> a\n-0.35"),
    ],
)
def test_sentences_are_scored_by_backing_off(read, text):
    model = read(text)
    assert model.vocabulary == (START, END, "a", "b")
    assert [len(order) for order in model.orders] == [4, 3, 1]
    assert log10_prob(model, "a b") == -0.3 - 0.1 + (-0.05 - 0.35)
    assert log10_prob(model, "b a") == (-0.5 - 0.7) + (-0.2 - 0.4) + (0.1 - 0.6)
    assert log10_prob(model, "a a") == -0.3 + (-0.15 + 0.1 - 0.4) + (0.1 - 0.6)
    assert log10_prob(model, "") == -0.5 - 0.6
    assert model.log_prob(["c"]) == -math.inf


def test_gzip_is_read(read):
    assert log10_prob(read(gzip.compress(ARPA.encode()), "lm.arpa.gz"), "a b") == -0.8


def test_unigrams_alone_need_no_sentence_marks(read):
    model = read("\\data\\\nngram 1=2\n\\1-grams:\n-0.2 yes\n-0.4 no\n\\end\\")
    assert model.vocabulary == (START, END, "yes", "no")
    assert log10_prob(model, "yes no yes") == -0.8


def test_a_missing_history_is_filled_in_by_backing_off(read):
    model = read(ARPA.replace("-0.1 <s> a b", "-0.1 b a b"))
    assert (model.find(model.orders[2].words[:, :2]) >= 0).all()
    assert log10_prob(model, "b a b") == (-0.5 - 0.7) + (-0.2 - 0.4) - 0.1 + (-0.05 - 0.35)


def test_words_that_normalise_alike_are_merged_into_a_distribution(read):
    rng = random.Random(0)
    spellings = ["a", "A", "a.", "b", "B", "c", "d"]
    cased = estimate([rng.choices(spellings, k=rng.randint(1, 5)) for _ in range(40)])
    merged = read(arpa_of(cased))
    assert sorted(merged.vocabulary[2:]) == list("abcd")
    for history in itertools.product([0, 2, 3, 4, 5], [2, 3, 4, 5]):
        following = np.array([[*history, word] for word in range(1, 6)])
        assert np.exp(merged.conditional(following)).sum() == pytest.approx(1, abs=1e-4)
    assert merged.log_prob(["c", "d"]) == pytest.approx(cased.log_prob(["c", "d"]), abs=1e-4)
    either = np.logaddexp(cased.log_prob(["b"]), cased.log_prob(["B"]))
    assert merged.log_prob(["b"]) == pytest.approx(either, abs=0.05)


def test_restricting_drops_words_and_empty_orders(read):
    model = read(ARPA).restricted(lambda word: word == "b")
    assert model.vocabulary == (START, END, "b")
    assert [len(order) for order in model.orders] == [3, 1]
    assert log10_prob(model, "b b") == (-0.5 - 0.7) + (-0.2 - 0.7) - 0.35


@pytest.mark.parametrize("vocabulary_size", [300, 2**30])
def test_keys_sort_as_their_rows_do(vocabulary_size):
    words = np.random.default_rng(0).choice([0, 1, 255, 256], (200, 5)).astype(np.int32)
    assert words[sort_keys(words, vocabulary_size).argsort()].tolist() == sorted(words.tolist())


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (ARPA[: ARPA.index("b </s>")], 15, "cut short"),
        (ARPA.replace("\\end\\\n", ""), 19, "cut short"),
        (ARPA.replace("-0.25", "x"), 14, "Expected a log probability, 2 words"),
        (ARPA.replace("-0.25", "nan"), 14, "Expected a log probability"),
        (ARPA.replace("a b -0.05", "a"), 14, "Expected a log probability"),
        (ARPA.replace("a b -0.05", "a z"), 14, '"z" is not a 1-gram'),
        (ARPA.replace("2=3", "2=4"), 17, "ngram 2=4, but it lists 3"),
        (ARPA.replace("2=3", "2=many"), 3, "ngram 2="),
        (ARPA.replace("ngram 3=1\n", ""), 16, "no higher order"),
        ("just some text\n", None, "not an ARPA"),
        (b"mmap lm http://kheafield.com/code format version 5\n\0\xff", None, "KenLM.*ARPA"),
    ],
)
def test_a_bad_file_is_an_error_with_its_line(read, text, line, cause):
    with pytest.raises(SenoneError, match=cause) as caught:
        read(text)
    assert caught.value.problems[0].place.line == line


def test_a_real_model_agrees_with_a_plain_reader(shared_data):
    path = shared_data / "text" / "books-3gram.arpa.gz"
    sentence = ["IT", "WAS", "A", "FINE", "DAY", "FOR", "PURPLE", "KINGS"]
    known, listed = {START, END, *sentence}, {}
    with gzip.open(path, "rt") as lines:
        for log_prob, words, *backoff in (line.split("\t") for line in lines if "\t" in line):
            if known.issuperset(ngram := tuple(words.split())):
                listed[ngram] = float(log_prob), float(backoff[0]) if backoff else 0.0

    def score(ngram):
        if ngram in listed:
            return listed[ngram][0]
        return listed.get(ngram[:-1], (0, 0))[1] + score(ngram[1:])

    padded = (START, *sentence, END)
    expected = sum(score(padded[max(end - 3, 0) : end]) for end in range(2, len(padded) + 1))
    assert log10_prob(read_arpa(path, Normalizer()), " ".join(sentence).lower()) == expected
