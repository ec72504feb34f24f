"""Networks through `train`, `check`, `decode` and `align`, on the synthetic corpus."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import torch

import senone
from senone import SenoneError
from senone.demo import SPEC
from senone.events import Measured
from senone.hmm.alignment import even_alignment, excerpt
from senone.hmm.tree import aligned_outputs
from senone.run import Run
from senone.spec import load_spec
from senone.storage import digest, load_arrays
from senone.training.batching import chunked
from senone_ctc.loss import Ctc
from test_graphs import random_units
from test_training import QUICK, notes, trained_stages

EXAMPLES = Path(__file__).parents[1] / "examples"
TDNN = "[subsample, {use: cnn, channels: 64, dilation: [1, 2, 3]}]"
TINY = "[subsample, {use: dnn, size: 16, layers: 2, window: 3}]"
SIXFOLD = "{use: subsample, factor: 6}"
FAMILIES = f"""
extends: {SPEC}
stages:
- {{name: adapted, align_with: gmm, features_from: gmm, model: {TDNN}, training: {{epochs: 6}}}}
- name: hybrid
  align_with: gmm
  model: [{{use: dnn, size: 96, layers: 2, bottleneck: 16}}]
  training: {{epochs: 6, realign_every: 4, chunk_frames: 100}}
- {{name: tandem, align_with: hybrid, features_from: hybrid, model: {QUICK}}}
- name: letters
  model: {TDNN}
  optimizer: {{lr: 0.01}}
  training: {{epochs: 15, batch_frames: 1000}}
"""


@pytest.fixture(scope="session")
def families(demo_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("families")
    (folder / "spec.yaml").write_text(FAMILIES)
    return senone.train(folder / "spec.yaml", folder / "run", borrow_from=demo_run)


def after_gmm(stage):
    return f"stages:\n- {{name: gmm, model: {QUICK}}}\n- {{name: net, {stage}}}"


def weights(run, stage="*net*"):
    (path,) = run.glob(f"stages/{stage}-*.safetensors")
    return load_arrays(path)[0]


def measured(spec, run, *settings):
    events = []
    senone.train(spec, run, settings, listener=events.append)
    return [event for event in events if isinstance(event, Measured)]


@pytest.mark.parametrize("name", ["adapted", "hybrid", "tandem", "letters"])
def test_each_family_learns_and_decodes_without_its_corpus(families, spoken, name, tmp_path):
    (stage,) = (stage for stage in families.stages if stage["name"] == name)
    assert stage["test"]["wer"] < 15
    assert ("frame_accuracy" in stage["dev"]) == (name in ("adapted", "hybrid"))
    moved = shutil.copytree(families.run, tmp_path / "run", ignore=shutil.ignore_patterns("cache"))
    recognizer, utterances = senone.Recognizer.load(moved, stage=name), [u for u, _ in spoken]
    heard = {result.id: result.text for result in recognizer.transcribe_all(utterances)}
    references = [senone.scoring.Reference(u.id, u.text) for u in utterances]
    errors = senone.scoring.score(references, heard, recognizer.language.normalizer).words.errors
    assert errors == stage["test"]["errors"]
    assert recognizer.transcribe(np.zeros(8000), 16000).text == ""
    assert recognizer.transcribe(spoken[0][1][:450], 16000).text == ""


@pytest.mark.parametrize("name", ["adapted", "hybrid", "tandem", "letters"])
def test_word_times_agree_with_the_gmms(families, recognizer, spoken, name):
    other, gaps = senone.Recognizer.load(families.run, stage=name), []
    for utterance, samples in spoken[:8]:
        ours, theirs = (
            one.align(samples, utterance.text, 16000).words for one in (other, recognizer)
        )
        gaps += [
            abs(a.start + a.end - b.start - b.end) / 2 for a, b in zip(ours, theirs, strict=True)
        ]
    assert np.median(gaps) < (0.15 if name == "letters" else 0.04)


def test_greedy_decoding_needs_no_graph_and_only_suits_spelling_units(families, spoken):
    greedy = senone.Recognizer.load(families.run, ["decoder=greedy"])
    results = [(greedy.transcribe(samples, 16000).text, u.text) for u, samples in spoken]
    assert greedy.pipeline.graph() is None
    assert np.mean([heard == said for heard, said in results]) > 0.2
    assert greedy.align(spoken[0][1], spoken[0][0].text, 16000).text == spoken[0][0].text
    with pytest.raises(SenoneError, match="have to spell words"):
        senone.Recognizer.load(families.run, ["decoder=greedy"], stage="hybrid")


def test_joint_decoding_needs_the_gmms_frame_rate(families):
    with pytest.raises(SenoneError, match="add multiframe"):
        senone.Recognizer.load(families.run, ["decoder.joint_weight=0.5"], stage="adapted")


def test_a_character_model_takes_new_words_from_an_lm(families, tmp_path):
    unigrams = "".join(f"-1 {word}\n" for word in ("<s>", "</s>", "lightest", "on", "ñ"))
    (tmp_path / "lm").write_text(f"\\data\\\nngram 1=5\n\\1-grams:\n{unigrams}\\end\\\n", "utf-8")
    recognizer = senone.Recognizer.load(families.run, lm=tmp_path / "lm")
    assert recognizer.language.vocabulary.is_word("lightest")
    assert '"ñ"' in recognizer.notes[0].message
    with pytest.raises(SenoneError, match="uses no LM"):
        senone.Recognizer.load(families.run, ["decoder=greedy"], lm=tmp_path / "lm")


def test_decoding_does_not_depend_on_order_or_threads(families, spoken, monkeypatch):
    recognizer, utterances = senone.Recognizer.load(families.run), [u for u, _ in spoken]
    threads, usual = torch.get_num_threads(), [*recognizer.transcribe_all(utterances)]
    monkeypatch.setattr("senone.kernels.core_count", lambda: 5)
    assert [*recognizer.transcribe_all(utterances[::-1])] == usual[::-1]
    assert torch.get_num_threads() == threads


def test_the_resolved_spec_is_the_same_spec(families):
    assert senone.train(families.run / "spec.yaml", families.run).already_finished


def test_weights_that_do_not_fit_the_manifest_are_an_error(families, tmp_path):
    run = shutil.copytree(families.run, tmp_path / "run")
    text = (run / "run.json").read_text()
    (run / "run.json").write_text(text.replace('"channels": 64', '"channels": 65'))
    with pytest.raises(SenoneError, match="damaged"):
        senone.Recognizer.load(run)


@pytest.mark.parametrize(
    "example",
    # The pretrained one would take minutes. Its frontend is tested on a tiny checkpoint.
    [path for path in sorted(EXAMPLES.glob("*/*.yaml")) if path.stem not in ("gmm", "pretrained")],
    ids=lambda path: path.stem,
)
def test_each_example_is_short_and_trains(example, demo_run, tmp_path):
    assert len(example.read_text().splitlines()) <= 40
    corpus = SPEC.parent / "corpus"
    settings = [
        f"data.root={corpus}",
        f"data.train={corpus}/train.tsv",
        "data.dev=",
        "data.test=",
        "language.lm=",
        "decoder.beam=5",  # A model that has barely learnt is slow to search.
    ]
    settings += [f"language.lexicon={corpus}/lexicon.txt"]
    networks = [
        stage.name for stage in load_spec(example, settings).stages if stage.model.is_network
    ]
    settings += [f"stages.{name}.augment=[specaugment]" for name in networks]  # Copies take long.
    settings += [f"stages.{name}.training.steps=12" for name in networks]
    result = senone.train(example, tmp_path, settings, borrow_from=demo_run)
    records = [json.loads(line) for line in (tmp_path / "metrics.jsonl").read_text().splitlines()]
    judged = [r for r in records if r["name"].startswith("dev ") and r["epoch"]]
    assert {r["stage"] for r in judged} == set(networks)
    outputs = next(s["size"]["outputs"] for s in result.stages if s["name"] in networks)
    assert min(r["value"] for r in judged) > -1.1 * np.log(outputs)  # No worse than guessing.
    assert senone.Recognizer.load(tmp_path).transcribe(corpus / "audio/m1.opus").duration > 10


@pytest.mark.parametrize(
    ("blocks", "rest"),
    [
        (
            "{use: lstm, size: 16}",
            "align_with: gmm, loss: {use: ctc, units: cd-phones}, optimizer: sgd",
        ),
        ("{use: conformer, size: 16, layers: 1}", "loss: {units: phones}, optimizer: adagrad"),
        ("{use: dnn, size: 16}", "loss: {units: pieces, pieces: 40}, optimizer: adadelta"),
        ("{use: dnn, size: 16}, multiframe", "align_with: gmm, augment: [volume, noise]"),
    ],
)
def test_blocks_losses_and_optimizers_combine(small_spec, clips, tmp_path, blocks, rest):
    stage = f"model: [subsample, {blocks}], {rest}, training: {{epochs: 3, batch_frames: 1000}}"
    spec = small_spec(spec=after_gmm(stage))
    curve = [e.value for e in measured(spec, tmp_path / "run") if e.name == "log-probability"]
    assert curve[0] < curve[1] < curve[2]
    recognizer, (path, _, text) = senone.Recognizer.load(tmp_path / "run"), clips[0]
    assert recognizer.align(path, text).text == text


RESUMED = after_gmm(
    f"align_with: gmm, model: {TINY}, augment: [speed, specaugment], training:"
    " {steps: 60, pretrain_epochs: 1, realign_every: 1}"
)


@pytest.fixture(scope="module")
def uninterrupted():
    return {}


@pytest.mark.parametrize(("update", "kill"), [(30, "SIGKILL"), (85, "SIGINT")])
def test_a_run_stopped_within_an_epoch_resumes_exactly(
    small_spec, tmp_path, update, kill, uninterrupted
):
    spec, run = small_spec(spec=RESUMED), tmp_path / "run"
    script = f"""
import itertools, signal, senone
from senone.neural.descent import Descent
from senone.training import loop
loop.CHECKPOINT_SECONDS, calls, update = 0, itertools.count(), Descent.update
def dying(*given):
    update(*given)
    if next(calls) == {update}:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.raise_signal(signal.{kill})
Descent.update = dying
senone.train({str(spec)!r}, {str(run)!r})
"""
    stopped = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert stopped.returncode == -getattr(signal, kill)
    position = load_arrays(*run.glob("stages/net-*.checkpoint"))[1]["position"]
    assert position["batch"] and position["phase"] == (1 if kill == "SIGKILL" else 2)
    senone.train(spec, run)
    whole = uninterrupted.get("run") or senone.train(spec, tmp_path / "whole").run
    uninterrupted["run"] = whole
    assert digest(weights(run)) == digest(weights(whole))
    assert (run / "metrics.jsonl").read_text() == (whole / "metrics.jsonl").read_text()


def test_pretraining_reconstructs_each_layer_and_leaves_no_decoder(small_spec, tmp_path):
    spec = small_spec(spec=f"model: {TINY}\ntraining: {{steps: 1, pretrain_epochs: 3}}")
    events = measured(spec, tmp_path / "run")
    for layer in ("pretraining 1", "pretraining 2"):
        curve = [event.value for event in events if event.step == layer]
        assert curve[0] < curve[1] < curve[2] < 0
    assert not any("decoder" in name for name in weights(tmp_path / "run"))


@pytest.mark.parametrize(
    ("limits", "most"), [("minutes: 0.01", 99), ("patience: 2, epochs: 50, realign_every: 2", 3)]
)
def test_training_stops_by_time_or_when_dev_stops_improving(small_spec, tmp_path, limits, most):
    spec = small_spec(spec=f"model: {TINY}\noptimizer: {{lr: 1e-30}}\ntraining: {{{limits}}}")
    assert 1 <= max(event.epoch or 0 for event in measured(spec, tmp_path / "run")) <= most


@pytest.mark.parametrize("poisoned", ["loss", "gradient"])
def test_divergence_names_the_batch_and_keeps_a_good_checkpoint(
    small_spec, tmp_path, monkeypatch, poisoned
):
    real, calls = Ctc.log_probability, []

    def diverging(self, head, encoded, *rest):
        calls.append(None)
        if len(calls) == 3:
            encoded.register_hook(lambda gradient: gradient * np.nan)
        return real(self, head, encoded, *rest) * (
            np.nan if len(calls) == 3 and poisoned == "loss" else 1
        )

    monkeypatch.setattr(Ctc, "log_probability", diverging)
    monkeypatch.setattr("senone.training.loop.CHECKPOINT_SECONDS", 0)
    with pytest.raises(SenoneError, match=r"became nan in the batch of .* lower optimizer\.lr"):
        senone.train(small_spec(spec=f"model: {TINY}"), tmp_path / "run")
    arrays, facts = load_arrays(*tmp_path.glob("run/stages/*.checkpoint"))
    assert facts["position"]["steps"] == 2
    assert all(np.isfinite(array).all() for array in arrays.values())


def test_fine_tuning_starts_from_a_runs_weights_and_features(families, small_spec, clips, tmp_path):
    rows = [(tmp_path / path.name, speaker, text) for path, speaker, text in clips]
    for (path, *_), (copy, *_) in zip(clips, rows, strict=True):
        soundfile.write(copy, np.repeat(soundfile.read(path)[0], 2), 32000)
    spec = small_spec(rows, f"init_from: {families.run}\nmodel: {TDNN}\ntraining: {{steps: 2}}")
    result = senone.train(spec, tmp_path / "run", ["optimizer.lr=1e-5"])
    assert result.stages[0]["dev"]["label_accuracy"] > 80
    old, new = weights(families.run, "letters"), weights(result.run)
    assert np.array_equal(old["frontend.prior"], new["frontend.prior"])


def test_a_fine_tuned_hybrid_keeps_its_tree_and_aligns_data_with_fewer_phones(
    small_spec, clips, tmp_path
):
    stage = f"model: {TDNN}, loss: cross-entropy"
    first = small_spec(spec=after_gmm(f"{stage}, align_with: gmm, training: {{epochs: 12}}"))
    (_, old), run = senone.train(first, tmp_path / "first").stages, tmp_path / "run"
    rows = [row for row in clips if "f" not in row[2]]
    gentle = f"{stage}, init_from: first, optimizer: {{lr: 1e-5}}, training: {{steps: 1}}"
    for spec in (f"stages: [{{name: net, {gentle}}}]", after_gmm(f"{gentle}, align_with: gmm")):
        new = senone.train(small_spec(rows, spec), run, overwrite=True).stages[-1]
        assert new["size"] == old["size"] and "afresh" not in notes(run)
        assert new["dev"]["frame_accuracy"] > 40
        assert senone.Recognizer.load(run).transcribe(rows[0][0]).text == rows[0][2]
    with pytest.raises(SenoneError, match="Choose another folder"):
        senone.train(tmp_path / "spec.yaml", tmp_path / "first", overwrite=True)


def test_a_last_update_that_diverges_is_an_error(small_spec, tmp_path):
    spec = small_spec(
        spec=f"model: {TINY}\noptimizer: {{lr: 1e38, warmup: 0}}\ntraining: {{steps: 1}}"
    )
    with pytest.raises(SenoneError, match="of dev became"):
        senone.train(spec, tmp_path / "run")


def test_a_dev_set_without_words_is_an_error(small_spec, clips, tmp_path):
    (tmp_path / "dev.csv").write_text(f"audio,text\n{clips[0][0]},[noise]")
    with pytest.raises(SenoneError, match="dev set has no words"):
        senone.train(small_spec(), tmp_path / "run", [f"data.dev={tmp_path / 'dev.csv'}"])


def test_a_changed_source_or_noise_retrains_what_depends_on_it(small_spec, tmp_path):
    soundfile.write(tmp_path / "fan.wav", np.random.default_rng(0).normal(0, 0.1, 8000), 8000)
    stages = f"""stages:
- name: a
  model: {TINY}
  augment: {{use: noise, recordings: fan.wav}}
  training: {{steps: 2}}
- name: b
  init_from: a
  model: [subsample, {{use: dnn, size: 16, layers: 1, window: 3}}, lstm]
  training: {{steps: 2}}"""
    spec, run = small_spec(spec=stages), tmp_path / "run"
    assert trained_stages(spec, run) == {"a", "b"}
    assert "Took the first 3 of 5 layers" in notes(run)
    assert trained_stages(spec, run, "stages.b.model.lstm.size=8") == {"b"}
    assert Run(run).manifest()["stages"][1]["model"][2]["size"] == 8
    soundfile.write(tmp_path / "fan.wav", np.ones(800) / 2, 8000)
    assert trained_stages(spec, run, "stages.b.model[2].size=8") == {"a", "b"}


def test_metrics_can_go_to_tensorboard(small_spec, tmp_path):
    senone.train(
        small_spec(spec=f"model: {TINY}\ntraining: {{steps: 1}}"),
        tmp_path / "run",
        tensorboard=True,
    )
    (events,) = tmp_path.glob("run/tensorboard/events.out.tfevents.*")
    assert b"network/training/dev_label_accuracy" in events.read_bytes()


@pytest.mark.parametrize(
    ("spec", "remedy"),
    [
        ("model: [{use: subsample, factor: 16}, dnn]", "a factor of 16. Subsample less, or use"),
        ("model: dnn\nloss: cross-entropy", "name it in align_with. Or use attention or ctc or"),
        ("model: dnn\nloss: {use: ctc, units: cd-phones}", "name it in align_with, or use phones"),
        ("model: dnn\nloss: {use: ctc, units: phones}\ndecoder: greedy", "Use the decoder viterbi"),
        ("model: gmm\ndecoder: greedy", "Use viterbi"),
        ("model: dnn\noptimizer: em", "Use adadelta or adagrad or adamw or"),
        ("model: gmm\nloss: ctc", "Use likelihood"),
        ("model: [dnn, gmm]", "Give it a stage of its own"),
        ("model: []", "Name one model"),
        ("model: [dnn, {use: lstm, layer: 2}]", 'model[1]: lstm has no option "layer"'),
        ("model: [dnn, multiframe]", "Put a subsample before multiframe"),
        ("model: {use: dnn, window: 10}", "Use 9 or 11"),
        ("model: gmm\ntraining: {epochs: 3}", "This is for networks"),
        ("model: dnn\ntraining: {device: 'cuda:99'}", "Use auto or cpu"),
        ("model: dnn\ninit_from: gone", "there is no run"),
        ("model: dnn\naugment: {use: noise, recordings: gone}", "relative to the spec"),
        (after_gmm("model: dnn, features_from: gmm, frontend: fbank"), "Remove one of the two"),
        (after_gmm("model: dnn, init_from: gmm, frontend: mfcc"), "Try align_with"),
        (after_gmm("model: dnn, align_with: gmm, loss: ctc"), "no use for alignments"),
        (after_gmm(f"model: {SIXFOLD}, align_with: gmm, loss: {{topology: strict}}"), "Subsample"),
        ("stages: [{model: dnn}, {model: gmm, align_with: dnn}]", "Name a gmm or a hybrid stage"),
        ("stages: [{model: dnn}, {model: lstm, init_from: dnn}]", "starts with other blocks"),
        ("stages: [{model: cnn}, {model: [{use: cnn, dilation: 2}], init_from: cnn}]", "blocks"),
        ("stages: [{model: dnn}, {model: [dnn], init_from: dnn, loss: cross-entropy}]", "tell"),
        ("stages: [{model: dnn}, {model: cnn, init_from: dnn, frontend: mfcc}]", "same frontend"),
    ],
)  # fmt: skip
def test_parts_that_do_not_fit_fail_before_training_with_a_remedy(
    cli, small_spec, tmp_path, spec, remedy
):
    path = small_spec(spec=spec)
    code, _, err = cli("check", path)
    assert code == 1 and remedy in err
    with pytest.raises(SenoneError) as error:
        senone.train(path, tmp_path / "run")
    assert remedy in str(error.value)
    assert not [*tmp_path.glob("run/stages/*")]


def test_a_gmm_is_checked_and_decoded_without_torch(demo_run):
    script = f"""
import sys, senone
from senone.training.checking import check_spec
from senone.demo import SPEC
check_spec(SPEC, [], False)
senone.Recognizer.load({str(demo_run)!r}).transcribe([0.0] * 800, 8000)
sys.exit("torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("stride", [1, 3])
def test_chunks_keep_each_frames_label_and_cover_the_speech(stride):
    rng, lengths = np.random.default_rng(0), np.array([25, 400, 1001])
    head, tree = SimpleNamespace(frames=lambda n: -(-n // stride)), random_units(rng, 3).tree
    portions = chunked([0, 1, 2], lengths, 300, 100, head, rng)
    chunks = [pair for one in portions for pair in zip(one.numbers, one.spans, strict=True)]
    assert sorted(len(span) for _, span in chunks) == [25] + [100] * 14
    for number, span in chunks:
        whole = even_alignment(rng.integers(12, 24, 9), head.frames(lengths[number]), 3)
        start, end = head.frames(span.start), head.frames(span.stop)
        labels = [
            np.repeat(*aligned_outputs([a], tree)) for a in (whole, excerpt(whole, start, end))
        ]
        assert labels[1].tolist() == labels[0][start:end].tolist()
        assert len(labels[1]) == head.frames(len(span))


def test_joint_decoding_runs_from_the_networks_scores_to_the_gmms(small_spec, clips, tmp_path):
    blocks = "[subsample, {use: dnn, size: 8, layers: 1}, multiframe]"
    stage = f"align_with: gmm, features_from: gmm, model: {blocks}, training: {{steps: 2}}"
    run = senone.train(small_spec(spec=after_gmm(stage)), tmp_path / "run").run
    gmm = senone.Recognizer.load(run, stage="gmm").pipeline
    (features,) = gmm.frontend.finish(
        [gmm.frontend.extract(soundfile.read(clips[0][0], dtype="float32")[0])]
    )
    fed = gmm.passes.model.features(features, None)
    heads = [
        senone.Recognizer.load(run, [f"decoder.joint_weight={w}"]).pipeline.searcher.head
        for w in (0, 0.25)
    ]
    alone, joint = (np.concatenate([*head.score(fed)]) / head.lm_weight for head in heads)
    theirs = np.concatenate([*gmm.passes.head.score(features)]) / gmm.passes.head.lm_weight
    np.testing.assert_allclose(joint, 0.75 * alone + 0.25 * theirs, rtol=1e-4, atol=1e-4)
