"""Calibration and thresholds on made-up evidence, and then the commands."""

import json
import math
import shutil

import numpy as np
import pytest

import senone
from senone import ScoreDecoder
from senone.confidence import measures
from senone.confidence.calibration import Calibration, Example
from senone.confidence.evidence import Evidence
from senone.confidence.threshold import best_point, operating_points, upper_bound
from test_grammars import HOME
from test_score_decoder import LETTERS, spiky


def made_up(rng, count):
    """The search's odds are far too sure, and a second value matters too."""
    for _ in range(count):
        odds, other = rng.normal(8, 6, 3), rng.normal(size=3)
        right = rng.random(3) < 1 / (1 + np.exp(other - 0.3 * odds))
        evidence = Evidence({"odds": odds, "other": other}, 0.0, 0.2, 0.2)
        yield Example(evidence, "".join(np.where(right, "C", "S")))


def test_a_confidence_of_nine_tenths_is_right_nine_times_in_ten():
    rng = np.random.default_rng(0)
    fitted, new = Calibration.fit([*made_up(rng, 1500)]), [*made_up(rng, 4000)]
    fitted = Calibration(**json.loads(fitted.model_dump_json()))
    words, wholes = zip(*(fitted.judge(one.evidence) for one in new), strict=True)
    right = np.concatenate([one.right_words for one in new])
    assert measures.calibration_error(np.concatenate(words), right) < 0.015
    assert measures.calibration_error(np.array(wholes), np.array([e.is_right for e in new])) < 0.03


def test_cross_entropy_runs_from_the_base_rate_to_certainty():
    right = np.array([True, True, True, False])
    assert measures.normalized_cross_entropy(np.full(4, 0.75), right) == pytest.approx(0)
    assert measures.normalized_cross_entropy(right * 1.0, right) == pytest.approx(1)
    assert measures.calibration_error(np.full(4, 0.95), right) == pytest.approx(0.2)


@pytest.mark.parametrize(("errors", "count"), [(0, 45), (3, 20), (40, 900)])
def test_the_bound_is_where_so_few_errors_become_unlikely(errors, count):
    rate = upper_bound(errors, count, 0.9)
    terms = (math.comb(count, k) * rate**k * (1 - rate) ** (count - k) for k in range(errors + 1))
    assert sum(terms) == pytest.approx(0.1, abs=1e-4)


@pytest.mark.parametrize("reviewers", [0, 0.02])
def test_the_target_holds_as_often_as_was_asked(reviewers):
    """Confidences are uniform and true, so a threshold t wrongly accepts (1 - t)² / 2 of all."""
    rng, kept = np.random.default_rng(0), []
    for _ in range(60):
        chances = rng.random(200).round(2)
        points = operating_points(chances, rng.random(200) < chances, [None] * 200, reviewers, 0.9)
        threshold = best_point(points[:45], 0.95).threshold
        kept.append(1 - (1 - threshold) ** 2 / 2 - reviewers * threshold >= 0.95)
    assert 0.8 <= np.mean(kept) < 1


def test_errors_that_go_by_speaker_count_for_less():
    chances, right = np.full(400, 0.9), np.arange(400) >= 20
    apart, together = (
        operating_points(chances, right, [str(name(n)) for n in range(400)], 0, 0.9)[-1].assured
        for name in (lambda n: n % 20, lambda n: n // 20)
    )
    assert together < apart - 0.05


def test_confidence_changes_no_word_and_is_low_for_noise(recognizer, spoken):
    utterances = [utterance for utterance, _ in spoken]
    rated, plain = ([*recognizer.transcribe_all(utterances, confidence=x)] for x in (True, False))
    for own, other in zip(rated, plain, strict=True):
        assert [(w.word, w.start, w.end) for w in own.words] == [
            (w.word, w.start, w.end) for w in other.words
        ]
    assert 0.9 < np.median([one.confidence for one in rated]) < 1
    noise = np.random.default_rng(0).normal(size=32_000) * (np.arange(32_000) % 9000 > 5000) / 10
    for samples in (noise, spoken[0][1][::-1], np.zeros(8000)):
        found = recognizer.transcribe(samples, 16_000)
        assert found.confidence < 0.3 and all(word.confidence < 0.7 for word in found.words)


def test_outside_ctc_scores_are_less_sure_of_a_faint_word():
    scores = spiky("_a_b|c_a_", LETTERS)
    scores[5] /= 8
    (found,) = ScoreDecoder.for_ctc(LETTERS).decode([scores], confidence=True)
    assert found.confidence < found.words[1].confidence < 0.7 < 0.95 < found.words[0].confidence


@pytest.fixture
def run(demo_run, tmp_path):
    return shutil.copytree(demo_run, tmp_path / "run")


def marks(cli, *arguments):
    code, out, err = cli("decode", *arguments, "-f", "jsonl")
    assert code == 0, err
    return [json.loads(line).get("accepted") for line in out.splitlines()], err


def test_decode_marks_results_only_for_the_setup_that_was_calibrated(cli, run, tmp_path):
    test, queue = run / "test.jsonl", tmp_path / "queue.db"
    code, _, err = cli("decode", run, test, "--queue", queue)
    assert code == 1 and "needs a threshold" in err and not queue.exists()
    code, out, _ = cli("calibrate", run, test, "--target-accuracy", "80%")
    assert code == 0 and "chosen" in out and "An oracle would reach" in out
    found, err = marks(cli, run, test, "--queue", queue)
    assert None not in found and len(senone.ReviewQueue(queue).items()) == found.count(False) < 5
    found, err = marks(cli, run, test, "--set", "decoder.beam=9")
    assert set(found) == {None} and "No threshold applies" in err
    hot = senone.Recognizer.load(run, hotwords=["the bedroom"])
    results = [*hot.transcribe_all(senone.read_corpus(test)[:10])]
    assert {one.accepted for one in results if "the bedroom" in one.text} == {False}
    assert any(one.accepted for one in results)
    manifest = json.loads((run / "run.json").read_text())
    manifest["stages"][0]["weights"]["lm_weight"] += 1
    (run / "run.json").write_text(json.dumps(manifest))
    assert senone.Recognizer.load(run).pipeline.policy.threshold is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--target-accuracy", "0.999"], "too small. Bring 2,302"),
        (["--target-accuracy", "95"], "shares below 1"),
    ],
)
def test_a_target_that_cannot_be_shown_saves_nothing(cli, run, arguments, cause):
    before = (run / "run.json").read_bytes()
    code, _, err = cli("calibrate", run, run / "test.jsonl", *arguments)
    assert code == 1 and cause in err and (run / "run.json").read_bytes() == before


def test_calibrating_a_grammar_counts_false_accepts_and_can_go_in_a_file(cli, run, tmp_path):
    (grammar := tmp_path / "home.jsgf").write_text(HOME)
    given = "--grammar", grammar, "--target-accuracy", 0.8, "--json", "-o", tmp_path / "home.yaml"
    figures = json.loads(cli("calibrate", run, run / "test.jsonl", *given)[1])["grammar"]
    assert figures["inside_accepted"] > 0.8 * figures["inside"] and figures["outside"] > 10
    assert figures["outside_accepted"] <= 1
    saved = senone.Recognizer.load(tmp_path / "home.yaml")
    assert saved.language.grammar and saved.pipeline.policy.threshold
    assert senone.Recognizer.load(run, grammar=grammar).pipeline.policy.threshold is None
