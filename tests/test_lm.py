import itertools
import json
import math

import numpy as np
import pytest

from senone.language.arpa import read_arpa
from senone.language.arpa_writing import write_arpa
from senone.language.interpolation import best_weights, interpolate
from senone.language.kneser_ney import estimate
from senone.language.ngram import END, START, NgramModel
from senone.language.perplexity import perplexity
from senone.language.pruning import prune, relative_entropies


def text(seed, words="abcdé", count=40):
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.ones(len(words)))
    return [[*map(str, rng.choice([*words], rng.integers(1, 7), p=shares))] for _ in range(count)]


def prob(model, *words):
    """By the definition of back-off, with dictionaries."""
    listed = {
        tuple(model.vocabulary[word] for word in row): (log_prob, backoff)
        for ngrams in model.orders
        for row, log_prob, backoff in zip(
            ngrams.words, ngrams.log_probs, ngrams.backoffs, strict=True
        )
    }
    total = 0.0
    while words and words not in listed:
        total, words = total + listed.get(words[:-1], (0, 0))[1], words[1:]
    return math.exp(total + listed[words][0]) if words else 0.0


def assert_normalized(model):
    words = model.vocabulary[1:]
    for history in itertools.product([START, *words[1:]], words[1:]):
        assert sum(prob(model, *history, word) for word in words) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("name", ["lm.arpa", "lm.arpa.GZ", "lm.xz"])
@pytest.mark.parametrize("order", [1, 4])
def test_a_written_model_reads_back_the_same(tmp_path, monkeypatch, name, order):
    monkeypatch.setattr("senone.language.arpa_writing.LINES_AT_ONCE", 7)
    model = estimate(text(0), order)
    model.orders[0].log_probs[2], model.orders[0].backoffs[3] = -40, 0.3 * (order > 1)
    write_arpa(model, tmp_path / name)
    again = read_arpa(tmp_path / name, None)
    assert again.vocabulary == model.vocabulary
    for ours, theirs in zip(model.orders, again.orders, strict=True):
        assert np.array_equal(ours.words, theirs.words)
        assert np.allclose(
            [ours.log_probs, ours.backoffs], [theirs.log_probs, theirs.backoffs], atol=2e-5
        )


def test_perplexity_leaves_out_unknown_words_and_backs_off_after_them():
    model = estimate([*text(0), ["a", "b", "c"]], 3)
    events = [(START, "a"), ("b",), ("b", "c"), ("b", "c", END), (START, END)]
    found = perplexity(model, [["a", "zz", "b", "c"], []])
    assert found.perplexity == pytest.approx(math.prod(prob(model, *e) for e in events) ** -0.2)
    assert (found.sentences, found.words, found.unknown) == (2, 4, 1)


def test_the_loss_of_each_ngram_is_the_divergence_that_dropping_it_causes():
    model = estimate(text(1, "abc"), 3)
    top = model.orders[-1]
    for row, loss in enumerate(relative_entropies(model)[-1]):
        orders = (*model.orders[:-1], top.take(np.arange(len(top)) != row))
        without = NgramModel(model.vocabulary, orders).with_new_backoffs()
        first, second = (model.vocabulary[word] for word in top.words[row, :2])
        pairs = [
            [prob(m, first, second, w) for m in (model, without)] for w in model.vocabulary[1:]
        ]
        reach = prob(model, END if first == START else first) * prob(model, first, second)
        assert loss == pytest.approx(reach * sum(p * math.log(p / q) for p, q in pairs), abs=1e-6)


@pytest.mark.parametrize("size", [7, 20, 60])
def test_a_pruned_model_has_its_size_keeps_histories_and_sums_to_one(size):
    pruned = prune(estimate(text(2), 3), size=size)
    assert sum(map(len, pruned.orders)) == size
    assert all((pruned.find(ngrams.words[:, :-1]) >= 0).all() for ngrams in pruned.orders[1:])
    assert_normalized(pruned)


def test_a_higher_threshold_keeps_fewer_and_none_keeps_all():
    model = estimate(text(2), 3)
    sizes = [sum(map(len, prune(model, threshold).orders)) for threshold in (0, 1e-3, 1)]
    assert sum(map(len, model.orders)) == sizes[0] > sizes[1] > sizes[2] == 7


def test_a_mixture_is_exact_for_listed_ngrams_and_sums_to_one():
    first, second = estimate(text(3, "abc"), 3), estimate(text(4, "bcd"), 2)
    mixed = interpolate([first, second], [1, 3])
    for row in (row for ngrams in mixed.orders for row in ngrams.words):
        words = [mixed.vocabulary[word] for word in row]
        expected = prob(first, *words) / 4 + 3 * prob(second, *words) / 4
        assert prob(mixed, *words) == pytest.approx(expected, abs=1e-6)
    assert_normalized(mixed)


def test_tuned_weights_beat_every_other_on_a_grid():
    models, dev = [estimate(text(seed), 1) for seed in (5, 6)], text(5)[:30] + text(6)[:10]
    grid = [[share, 1 - share] for share in np.linspace(0.01, 0.99, 25)]
    best, *others = (
        perplexity(interpolate(models, w), dev).perplexity
        for w in (best_weights(models, dev), *grid)
    )
    assert best <= min(others) + 1e-5


def test_the_commands_work_on_text_as_people_write_it(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text(
        "\ufeffTurn it on.\r\n\r\nTurn it OFF, [cough] please!\r\n", "utf-8"
    )
    (tmp_path / "b.txt").write_text("TURN LEFT\nTURN RIGHT\n")
    (tmp_path / "lexicon").write_text(";;; words\nTURN T ER N\nTURN(2) T N\nIT IH T\nUP AH P\n")

    def run(*arguments):
        code, out, err = cli("lm", *arguments, "--json")
        assert code == 0, err
        return json.loads(out)

    assert run("estimate", "a.txt", "-o", "a.gz")["ngrams"] == [7, 7, 6]
    assert run("estimate", "b.txt", "-o", "b.arpa", "--order", 2)["ngrams"] == [5, 5]
    run("estimate", "a.txt", "-o", "v.arpa", "--vocabulary", "lexicon")
    assert read_arpa(tmp_path / "v.arpa", None).vocabulary[2:] == ("<unk>", "it", "turn", "up")
    run("interpolate", "v.arpa", "v.arpa", "-o", "vv.arpa")
    assert "-99.000000\t<s>" in (tmp_path / "vv.arpa").read_text()
    assert_normalized(read_arpa(tmp_path / "vv.arpa", None))
    for written in ("打开 厨房 电灯\n关闭 厨房 电灯", "打开厨房电灯\n关闭厨房电灯"):
        (tmp_path / "zh.txt").write_text(written, "utf-8")
        run("estimate", "zh.txt", "-o", "zh.arpa")
        assert run("perplexity", "zh.arpa", "zh.txt")["unknown"] == 0
    assert sum(run("prune", "a.gz", "-o", "small.arpa", "--size", 10)["ngrams"]) == 10
    assert (
        run("interpolate", "a.gz", "b.arpa", "-o", "ab.arpa", "--tune", "b.txt")["weights"][1] > 0.9
    )
    assert [run("perplexity", lm, "b.txt")["unknown"] for lm in ("a.gz", "ab.arpa")] == [2, 0]
    assert "Perplexity" in cli("lm", "perplexity", "ab.arpa", "a.txt")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("estimate a.txt -o a.txt", "one of the inputs"),
        ("estimate a.txt -o .", "Name a file"),
        ("estimate a.txt -o empty", "no language model"),
        ("estimate a.txt empty -o out", "no words"),
        ("estimate gone -o out", "Cannot read"),
        ("estimate a.txt -o out --size 2", "always stay"),
        ("prune a.txt -o out", "how far"),
        ("prune a.txt -o out --size 9", "not an ARPA"),
        ("interpolate a.txt a.txt -o out --weight 1", "for each of the 2"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("a b c")
    (tmp_path / "empty").write_text("\n...\n")
    code, _, err = cli("lm", *arguments.split())
    assert code == 1 and message in err
    assert (tmp_path / "a.txt").read_text() == "a b c" and not (tmp_path / "out").exists()
