import json
import shutil

import pytest
import soundfile
import soxr
from rich.console import Console

from senone.cli.training_view import TrainingView
from senone.demo import SPEC
from senone.events import Measured, Planned, Progressed

TEST_SET = SPEC.parent / "corpus/test.tsv"


def test_a_table_of_telephone_audio_and_text_becomes_a_recogniser(
    cli, clips, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    cyrillic = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопщрстувшжыз")
    rows = ["My recordings", "File;Sentence"]
    for path, _, text in clips:
        soundfile.write(
            path.name, soxr.resample(soundfile.read(path)[0], 16000, 8000), 8000, "ULAW"
        )
        rows.append(f"{path.name};{text.translate(cyrillic).capitalize()}.")
    (tmp_path / "rows.csv").write_text("\r\n".join(rows), "utf-8-sig")
    assert cli("init", "rows.csv")[0] == 0
    assert cli("init", "rows.csv")[0] == 1  # The spec is not overwritten.
    assert json.loads(cli("check", "spec.yaml", "--json")[1])["removed"] == {".": len(clips)}
    code, out, err = cli("train", "spec.yaml", "--json")
    assert code == 0
    assert json.loads(out)["stages"][0]["test"]["wer"] < 10
    assert "no speaker is named" in err
    assert "\x1b" not in err
    path, _, text = clips[0]
    assert cli("decode", "runs/spec", path)[1] == f"{path.stem}\t{text.translate(cyrillic)}\n"
    assert cli("train", "spec.yaml")[0] == 0


@pytest.mark.parametrize("format", ["text", "jsonl"])
def test_scoring_what_decode_wrote_gives_trainings_figures(cli, demo_run, tmp_path, format):
    assert cli("decode", demo_run, TEST_SET, "--format", format, "-o", tmp_path / "out")[:2] == (
        0,
        "",
    )
    trained = json.loads((demo_run / "run.json").read_text())["stages"][0]["test"]
    assert json.loads(cli("score", TEST_SET, tmp_path / "out", "--json")[1]) == trained


def test_decode_names_bad_files_does_the_rest_and_fails(cli, demo_run, clips, tmp_path):
    path, _, text = clips[0]
    (tmp_path / "[bold]junk.wav").write_text("not audio")
    inputs = tmp_path / "[bold]junk.wav", tmp_path / "gone.wav", path
    code, out, err = cli("decode", demo_run, *inputs, "--format", "jsonl")
    line = json.loads(out)
    assert (code, line["id"], line["text"]) == (1, path.stem, text) and 0.5 < line["confidence"] < 1
    assert [*line["words"][0]] == ["word", "start", "end", "confidence"]
    assert "[bold]junk.wav" in err
    assert "gone.wav" in err


@pytest.mark.parametrize("target", ["a.wav", "a.txt", "run/run.json"])
def test_output_never_replaces_an_input(cli, demo_run, clips, tmp_path, target):
    shutil.copy(clips[0][0], tmp_path / "a.wav")
    (tmp_path / "a.txt").write_text(clips[0][2])
    run, before = shutil.copytree(demo_run, tmp_path / "run"), (tmp_path / target).read_bytes()
    assert cli("align", run, tmp_path / "a.wav", "-o", tmp_path / target)[0] == 1
    assert (tmp_path / target).read_bytes() == before


@pytest.mark.parametrize(
    ("setting", "said"),
    [("frontend.low_hz=9000", "does not fit audio"), ("frontend.shift_ms=100", "too long for")],
)
def test_check_finds_what_would_stop_training(cli, small_spec, setting, said):
    code, _, err = cli("check", small_spec(), "--set", setting)
    assert (code, said in err) == (1, True)


def test_align_gives_times_within_each_segment(cli, demo_run, spoken):
    code, out, _ = cli("align", demo_run, TEST_SET)
    assert code == 0
    for line, (utterance, _) in zip(map(json.loads, out.splitlines()), spoken, strict=True):
        assert line["text"] == utterance.text
        assert utterance.audio.start <= line["words"][0]["phones"][0]["start"]
        assert line["words"][-1]["end"] <= utterance.audio.end


def test_check_reports_spec_audio_and_overlap_at_once(cli, small_spec, clips):
    spec = small_spec([("gone.wav", "x", "on"), *clips], "model: gmm\nfrontend: mfc")
    code, _, err = cli("check", spec, "--set", f"data.test={spec.with_name('train.tsv')}")
    assert code == 1
    for said in ('Did you mean "mfcc"', "train.tsv:2", "speakers of test", "recordings of test"):
        assert said in err


def test_score_shows_alignments_speakers_and_rates(cli, tmp_path):
    (tmp_path / "ref.csv").write_text("id,speaker,text\n1,[ann],turn it off\n2,bob,yes\n")
    (tmp_path / "hyp").write_text("1\tturn of\n2\tyes\n")
    code, out, _ = cli("score", tmp_path / "ref.csv", tmp_path / "hyp")
    assert code == 0
    for said in ("ref turn it off", "hyp turn ** of", "[ann]", "50.00%"):
        assert said in out


def test_plugins_are_listed_and_shown_with_their_options(cli):
    components = json.loads(cli("plugins", "list", "--json")[1])["components"]
    assert {"gmm", "viterbi", "mfcc"} <= {component["name"] for component in components}
    assert "max_active" in cli("plugins", "show", "viterbi")[1]
    assert 'Did you mean "viterbi"' in cli("plugins", "show", "viterby")[2]


def test_demo_prints_transcripts_and_a_rate(cli, demo_run):
    code, out, _ = cli("demo", "-o", demo_run)
    assert code == 0
    assert all(word in out for word in ("synthetic", "hyp", "WER"))


def test_the_live_view_shows_progress_the_curve_the_dev_rate_and_time_left():
    view = TrainingView()
    view(Planned("gmm", {"mono": 1, "tri": 3}))
    view(Progressed("gmm", "mono", 0))
    for epoch, value in enumerate([-900, -99, -97, -96], 1):
        view(Measured("gmm", "mono", "log-likelihood", value, epoch))
    view(Measured("gmm", "mono", "dev WER", 12.5))
    view(Progressed("gmm", "mono", 1))
    console = Console(width=80)
    with console.capture() as drawn:
        console.print(view)
    assert all(part in drawn.get() for part in ("▁▁▆█", "-96.0", "dev WER 12.5%", "tri", "left"))
