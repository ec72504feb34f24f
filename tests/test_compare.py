import itertools
import json
import shutil

import numpy as np
import pytest

import senone
from senone.scoring.significance import paired_p_value

TINY = "model: [subsample, {use: dnn, size: 8, layers: 1}], training: {steps: 3}"
SPEC = f"""stages:
- {{name: gmm, model: {{use: gmm, context: monophone, transform: deltas, adapt: none}}}}
- {{name: net, align_with: gmm, {TINY}}}"""


def test_the_paired_test_matches_enumerating_every_swap():
    first, second = np.random.default_rng(0).poisson([[3.0], [4.5]], (2, 12))
    signs = np.array([*itertools.product((-1, 1), repeat=12)])
    exact = np.mean(np.abs(signs @ (second - first)) >= abs((second - first).sum()))
    assert paired_p_value(first[None], second[None]) == pytest.approx(exact, abs=0.01)
    assert paired_p_value(first[None], first[None]) == 1


def test_like_systems_are_seldom_called_different_even_when_seeds_vary():
    rng = np.random.default_rng(0)
    draws = (rng.poisson(rng.uniform(3, 9, (2, 3, 1)), (2, 3, 30)) for _ in range(60))
    assert np.mean([paired_p_value(*errors) < 0.05 for errors in draws]) <= 0.1
    assert paired_p_value(rng.poisson(3, (3, 30)), rng.poisson(6, (3, 30))) < 0.05


def test_runs_are_paired_only_on_the_same_test_set(cli, demo_run, tmp_path):
    worse, other = (shutil.copytree(demo_run, tmp_path / name) for name in ("[worse]", "other"))
    heard = [
        json.loads(line) for line in (worse / "test-hypotheses.jsonl").read_text().splitlines()
    ]
    lines = (json.dumps(row | {"text": f"{row['text']} oops"}) for row in reversed(heard))
    (worse / "test-hypotheses.jsonl").write_text("\n".join(lines))
    (other / "test.jsonl").write_text(
        "\n".join((other / "test.jsonl").read_text().splitlines()[1:])
    )
    _, same, added, unpaired = senone.compare([demo_run, demo_run, worse, other])
    words = json.loads((demo_run / "run.json").read_text())["stages"][0]["test"]["words"]
    assert (same.difference, same.p_value, unpaired.p_value) == (0, 1, None)
    assert added.difference == pytest.approx(100 * len(heard) / words, abs=0.5)
    assert added.p_value < 0.001 and added.speed > 1
    code, out, _ = cli("compare", demo_run, worse, other)
    assert code == 0
    assert "[worse] is" in out and "unlikely to be chance" in out and "test sets differ" in out


def test_seeds_differ_share_the_gmm_and_are_compared_as_one_row(cli, small_spec, tmp_path):
    train = ("train", small_spec(spec=SPEC), "--set", "data.test=20%", "-o", tmp_path / "run")
    code, out, err = cli(*train, "--seeds", 2)
    assert (code, err.count("gmm: monophones"), err.count("net: training")) == (0, 1, 2)
    assert "2 seeds" in out and "±" in out
    assert len({path.read_bytes() for path in tmp_path.glob("run/seed-*/stages/net-*")}) == 2
    (row,) = json.loads(cli("compare", tmp_path / "run", "--json")[1])["runs"]
    assert row["spread"] == pytest.approx(np.std(row["test_by_seed"], ddof=1))
    assert "not a run" in cli(*train)[2]
    cli(*train, "--seeds", 1, "--overwrite", "--set", "stages.net.training.steps=2")
    assert "different specs" in cli("compare", tmp_path / "run")[2]


def test_what_is_no_run_is_an_error(cli, tmp_path):
    code, _, err = cli("compare", tmp_path)
    assert code == 1 and "not a run" in err
