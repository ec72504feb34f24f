import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import senone
from senone.events import SILENT
from senone.tuning import command
from senone.tuning.replay import Replay
from senone.tuning.weights import smoothed_minimum


@pytest.fixture
def run(demo_run, tmp_path):
    return shutil.copytree(demo_run, tmp_path / "run")


def test_tuning_follows_a_trend_but_not_a_blip():
    assert smoothed_minimum(np.array([90, 70, 55, 45, 44]), (2,)) in ((3,), (4,))
    assert smoothed_minimum(np.array([49, 51, 50, 50, 51]), (2,)) == (2,)
    assert smoothed_minimum(np.add.outer([40, 20, 0, 20], [0, 30, 60]), (1, 1)) == (2, 0)


def test_errors_read_off_lattices_are_those_of_real_searches(recognizer, spoken, monkeypatch):
    monkeypatch.setattr("senone.tuning.replay.LATTICE_BEAM", 14.0)
    dev = command._scored(recognizer, [u for u, _ in spoken[::3]], 1e9, [], SILENT)
    usual = recognizer.pipeline.searcher
    searcher = replace(usual, settings=replace(usual.settings, lm_weight=300.0, beam_scale=2))
    points = [
        replace(searcher.settings, lm_weight=w, word_penalty=p) for w, p in ((250, 1), (400, -1))
    ]
    searched = [dev.errors(replace(searcher, settings=point))[0].errors for point in points]
    assert Replay(dev, searcher, SILENT).errors(points) == searched
    assert min(searched) > 0


def test_scores_are_computed_once_and_bad_weights_are_mended(recognizer, spoken, monkeypatch):
    pipeline, calls = recognizer.pipeline, []
    bad = senone.Recognizer(replace(pipeline, settings=replace(pipeline.settings, lm_weight=700.0)))
    scores_of = command.scores_of
    monkeypatch.setattr(command, "scores_of", lambda s, f, a: calls.extend(f) or scores_of(s, f, a))
    found = senone.tune(bad, [utterance for utterance, _ in spoken[::2]])
    assert len(calls) == len(spoken[::2]) and found.grid.errors.size >= 100
    assert found.oracle_errors <= found.chosen.errors < found.errors_before / 2


def test_a_run_keeps_the_choice_and_can_be_tuned_again(cli, run):
    code, out, _ = cli(
        "tune", run, run / "test.jsonl", "--minutes", 1, "--set", "decoder.word_penalty=2"
    )
    assert code == 0 and "chosen" in out
    pipeline = senone.Recognizer.load(run).pipeline
    assert pipeline.settings.word_penalty == 2 and pipeline.passes.decoder.options.beam < 18
    again = json.loads(cli("tune", run, run / "test.jsonl", "--minutes", 1, "--json")[1])
    assert again["beams"][0]["beam"] == 18 and len(again["grid"]["word_penalties"]) > 1


def test_a_choice_saved_in_a_file_is_a_model(cli, run, tmp_path):
    before, saved = (run / "run.json").read_text(), tmp_path / "choices/fast.yaml"
    arguments = ("--minutes", 0.5, "--set", "decoder.max_active=900", "--json", "-o", saved)
    chosen = json.loads(cli("tune", run, run / "test.jsonl", *arguments)[1])["options"]
    options = senone.Recognizer.load(saved).pipeline.passes.decoder.options
    assert (options.beam, options.max_active) == (chosen["beam"], 900)
    assert (run / "run.json").read_text() == before


def test_it_replaces_no_spec_and_takes_none_for_a_model(cli, run):
    spec = (run / "spec.yaml").read_text()
    code, _, err = cli("tune", run, run / "test.jsonl", "-o", run / "spec.yaml")
    assert code == 1 and "is there already" in err and (run / "spec.yaml").read_text() == spec
    assert "This is no model" in cli("decode", run / "spec.yaml", run / "test.jsonl")[2]


def test_an_earlier_tuning_is_not_replaced_unasked(cli, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = (run / "test.jsonl", "--minutes", 0.2, "--set", "decoder.max_active=900")
    assert cli("tune", run, *arguments)[0] == cli("tune", "tuned.yaml", *arguments)[0] == 0
    assert "earlier tuning" in cli("tune", run, *arguments)[2]
    assert "one of the inputs" in cli("decode", "tuned.yaml", arguments[0], "-o", "tuned.yaml")[2]
