import json
import math
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

import senone
from senone import SenoneError
from senone.corpus.splits import hold_out
from senone.demo import SPEC
from senone.events import Measured
from senone.interfaces import Audio, Place, Utterance
from senone.run import Run
from senone.storage import digest, load_arrays
from senone.training import fingerprints
from senone.training.batching import BATCH_FRAMES
from senone_gmm.em import ExpectationMaximization
from senone_gmm.likelihood import Likelihood

QUICK = "{use: gmm, context: monophone, transform: deltas, adapt: none}"
TWO_STAGES = f"stages:\n- {{name: a, model: {QUICK}}}\n- {{name: b, align_with: a, model: gmm}}"


def model_hash(run):
    return digest([load_arrays(path)[0] for path in sorted(run.glob("stages/gmm-*.safetensors"))])


def trained_stages(spec, run, *settings):
    events = []
    senone.train(spec, run, settings, overwrite=True, listener=events.append)
    return {event.stage for event in events if isinstance(event, Measured) and event.epoch}


def notes(run):
    return "\n".join(Run(run).manifest()["notes"])


def test_the_demo_recognises_new_voices_and_its_objective_rises(demo_run):
    assert Run(demo_run).manifest()["stages"][0]["test"]["wer"] < 5
    records = [json.loads(line) for line in (demo_run / "metrics.jsonl").read_text().splitlines()]
    curve = [r["value"] for r in records if r["step"] == "monophones" and r["epoch"]]
    assert curve == sorted(curve)
    assert {r["step"] for r in records} >= {"triphones", "LDA+MLLT", "SAT", "tuning", "test"}


def test_transitions_are_learnt(recognizer):
    loops = recognizer.pipeline.passes.head.units.loops
    assert loops[:3].max() > 0.8
    assert loops.min() < 0.5


def test_an4_reaches_its_target(shared_data, tmp_path):
    spec = Path(__file__).parents[1] / "examples/an4/gmm.yaml"
    (stage,) = senone.train(spec, tmp_path, [f"data.root={shared_data / 'an4'}"]).stages
    assert stage["test"]["words"] == 773
    assert stage["test"]["wer"] <= 6.0  # The target of 5, and a point for so small a test set.


def test_a_moved_and_finished_run_is_not_trained_again(demo_run, tmp_path):
    moved = Path(shutil.copytree(demo_run, tmp_path / "moved"))
    before = (moved / "run.json").read_bytes()
    assert senone.train(SPEC, moved).already_finished
    assert (moved / "run.json").read_bytes() == before


@pytest.mark.parametrize("change", ["audio", "transcripts", "options", "code"])
def test_a_change_is_refused_unasked_and_then_reuses_nothing_stale(
    change, small_spec, clips, tmp_path, monkeypatch
):
    rows = [(shutil.copy(path, tmp_path), *rest) for path, *rest in clips]
    spec, run, settings = small_spec(rows), tmp_path / "run", []
    senone.train(spec, run)
    before = (run / "run.json").read_bytes()
    if change == "audio":
        for path, *_ in rows[:5]:
            soundfile.write(path, soundfile.read(path)[0][::-1], 16000)
    elif change == "transcripts":
        small_spec([(path, speaker, text.replace("light", "lite")) for path, speaker, text in rows])
    elif change == "options":
        settings = ["frontend.cepstra=10"]
    else:
        real = fingerprints._source_hash
        monkeypatch.setattr(
            fingerprints, "_source_hash", lambda p: real(p) * (1 + (p == "senone_gmm"))
        )
    with pytest.raises(SenoneError, match="--overwrite"):
        senone.train(spec, run, settings)
    assert (run / "run.json").read_bytes() == before
    assert trained_stages(spec, run, *settings) == {"gmm"}
    senone.train(spec, tmp_path / "fresh", settings)
    assert model_hash(run) == model_hash(tmp_path / "fresh")


def test_only_the_stages_that_depend_on_a_change_are_trained_again(small_spec, tmp_path):
    spec, run = small_spec(spec=TWO_STAGES), tmp_path / "run"
    assert trained_stages(spec, run) == {"a", "b"}
    settings = ["stages.b.frontend.shift_ms=8"]
    assert trained_stages(spec, run, *settings) == {"b"}
    assert Run(run).manifest()["stages"][1]["dev"]["wer"] < 10
    assert trained_stages(spec, run, *settings, "decoder.lm_weight=12") == set()
    assert senone.Recognizer.load(run, stage="a").pipeline.settings.lm_weight == 12


def test_a_killed_run_resumes_to_the_uninterrupted_model(demo_run, tmp_path):
    script = f"""
import os, signal, senone
from senone.training import loop
loop.CHECKPOINT_SECONDS = 0
def die(event):
    if getattr(event, "epoch", None) == 6 and event.step == "SAT":
        os.kill(os.getpid(), signal.SIGKILL)
senone.train({str(SPEC)!r}, {str(tmp_path)!r}, listener=die)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    with pytest.raises(SenoneError, match="has not finished"):
        senone.Recognizer.load(tmp_path)
    events = []
    senone.train(SPEC, tmp_path, listener=events.append)
    first = next(event for event in events if isinstance(event, Measured))
    assert (first.step, first.epoch) == ("SAT", 6)
    assert model_hash(tmp_path) == model_hash(demo_run)
    assert (tmp_path / "metrics.jsonl").read_text() == (demo_run / "metrics.jsonl").read_text()


def test_a_nan_stops_training_names_the_batch_and_keeps_the_checkpoint(
    small_spec, tmp_path, monkeypatch
):
    add = Likelihood.add

    def poisoned(self, model, epoch, batch, tally):
        add(self, model, epoch, batch, tally)
        tally.objective += math.nan if epoch.estimate == "tree" else 0

    monkeypatch.setattr(Likelihood, "add", poisoned)
    with pytest.raises(SenoneError, match=r"train.tsv:\d+ .* became nan in the batch of"):
        senone.train(small_spec(), tmp_path / "run")
    assert len([*tmp_path.glob("run/stages/*.checkpoint")]) == 1


def test_a_second_writer_and_a_folder_of_other_things_are_refused(small_spec, tmp_path):
    with Run(tmp_path / "run").writing(), pytest.raises(SenoneError, match="Another command"):
        senone.train(small_spec(), tmp_path / "run")
    with pytest.raises(SenoneError, match="not a run"):
        senone.train(small_spec(), tmp_path)


def test_bad_rows_are_named_and_the_rest_is_trained(small_spec, clips, tmp_path):
    (tmp_path / "junk.wav").write_text("not audio")
    soundfile.write(tmp_path / "short.wav", np.zeros(640), 16000)
    soundfile.write(tmp_path / "hush.wav", np.zeros(16000), 16000)
    bad = [(f"{name}.wav", "x", "lights on") for name in ("junk", "gone", "short")]
    rows = [
        *bad,
        ("hush.wav", "x", ""),
        *((p, s, f"[noise] {t}") for p, s, t in clips[:9]),
        *clips[9:],
    ]
    result = senone.train(small_spec(rows), tmp_path / "run")
    assert sorted(problem.place.line for problem in result.unreadable) == [2, 3]
    assert "too short for the transcript: 1 utterance (short)" in notes(result.run)
    assert result.stages[0]["dev"]["wer"] < 10
    again = senone.train(small_spec(rows), result.run, ["decoder.lm_weight=9"], overwrite=True)
    assert again.unreadable == result.unreadable
    assert "(short)" in notes(again.run)


def test_many_transcripts_too_long_for_their_audio_are_an_error(small_spec, clips, tmp_path):
    rows = [(path, speaker, f"{text} " * 9) for path, speaker, text in clips]
    with pytest.raises(SenoneError, match="too long for their audio"):
        senone.train(small_spec(rows), tmp_path / "run")


def test_words_outside_the_lexicon_are_trained_around_and_listed(small_spec, clips, tmp_path):
    rows = [(path, speaker, text.replace("five", "5")) for path, speaker, text in clips]
    settings = [f"language.lexicon={SPEC.parent / 'corpus/lexicon.txt'}"]
    run = senone.train(small_spec(rows), tmp_path / "run", settings).run
    assert (run / "unknown-words.txt").read_text() == f"5\t{sum('5' in row[2] for row in rows)}\n"
    assert '"5" is not in lexicon.txt' in notes(run)


def test_a_script_without_spaces_is_trained_on_characters(small_spec, clips, tmp_path):
    words = sorted({word for *_, text in clips for word in text.split()})
    han = {word: chr(0x4E00 + number) for number, word in enumerate(words)}
    rows = [(path, speaker, "".join(map(han.get, text.split()))) for path, speaker, text in clips]
    result = senone.train(small_spec(rows, "model: gmm"), tmp_path / "run")
    assert result.stages[0]["dev"]["cer"] < 40
    assert senone.Recognizer.load(result.run).transcribe(rows[0][0]).text == rows[0][2]


def utterances(speakers, each):
    return [
        Utterance(f"{s}-{n}", Audio(Path(f"{s}-{n}.wav")), "", f"s{s}", Place("x"))
        for s in range(speakers)
        for n in range(each)
    ]


def test_whole_speakers_are_held_out_whatever_the_order():
    kept, held, note = hold_out(utterances(20, 10), 20)
    assert note == "2 speakers (20 utterances)"
    assert not {u.speaker for u in kept} & {u.speaker for u in held}
    assert set(hold_out(utterances(20, 10)[::-1], 20)[1]) == set(held)


def test_with_one_speaker_recordings_are_held_out_and_with_one_recording_segments():
    _, held, note = hold_out(utterances(1, 50), 5)
    assert (len(held), note.split(".")[0]) == (
        5,
        "5 recordings, as the corpus names only 1 speaker",
    )
    one_file = [replace(u, audio=Audio(Path("a.wav"))) for u in utterances(1, 50)]
    assert hold_out(one_file, 5)[2].startswith("5 segments")


def test_corpora_that_share_ids_are_kept_apart(small_spec, clips, tmp_path):
    for name, rows in (("a", clips[::2]), ("b", clips[1::2])):
        lines = (f"{number},{path},{text}" for number, (path, _, text) in enumerate(rows))
        (tmp_path / f"{name}.csv").write_text("\n".join(["id,audio,text", *lines]))
    tables = f"data.train=[{tmp_path}/a.csv, {tmp_path}/b.csv, {tmp_path}/b.csv]"
    result = senone.train(small_spec(), tmp_path / "run", [tables, "data.test=20%"])
    assert len(senone.read_corpus(result.run / "test.jsonl")) == math.ceil(len(clips) / 5)
    assert result.stages[0]["test"]["wer"] < 10


def test_an_unreadable_dev_set_is_an_error_and_not_a_perfect_score(small_spec, tmp_path):
    (tmp_path / "dev.csv").write_text("audio,text\ngone.wav,yes")
    with pytest.raises(SenoneError, match="No recording of the dev set"):
        senone.train(small_spec(), tmp_path / "run", [f"data.dev={tmp_path / 'dev.csv'}"])


def test_a_full_disk_leaves_the_last_checkpoint_whole(small_spec, tmp_path, monkeypatch):
    write_bytes = Path.write_bytes

    def until_full(path, data):
        if not [*path.parent.glob("*.checkpoint")]:
            return write_bytes(path, data)
        write_bytes(path, data[:100])
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", until_full)
        senone.train(small_spec(), tmp_path / "run")
    resumed, fresh = (senone.train(small_spec(), tmp_path / name).run for name in ("run", "fresh"))
    assert model_hash(resumed) == model_hash(fresh)


def test_an_optimizer_may_update_after_each_batch(small_spec, tmp_path, monkeypatch):
    frames, update = [], ExpectationMaximization.update

    def counting(self, model, epoch, tally, progress):
        frames.append(tally.count)
        update(self, model, epoch, tally, progress)

    monkeypatch.setattr(ExpectationMaximization, "cadence", "batch")
    monkeypatch.setattr(ExpectationMaximization, "update", counting)
    senone.train(small_spec(), tmp_path / "run", ["parallelizer.workers=1"])
    assert 0.9 * BATCH_FRAMES < max(frames) < 1.1 * BATCH_FRAMES


@pytest.mark.parametrize(
    ("model", "frontend"),
    [
        ("context: monophone", "fbank"),
        ("transform: deltas", "{use: mfcc, variance: true, normalize: recording}"),
        ("adapt: none", "{use: mfcc, deltas: 1, level: false, sample_rate: 8000}"),
    ],
)
def test_other_options_train_a_working_model(small_spec, tmp_path, model, frontend):
    spec = small_spec(spec=f"model: {{use: gmm, {model}}}\nfrontend: {frontend}")
    assert senone.train(spec, tmp_path / "run").stages[0]["dev"]["wer"] < 10
