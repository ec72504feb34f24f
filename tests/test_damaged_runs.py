import json
import shutil
from pathlib import Path

import pytest

import senone
from senone.run import Run

STORED = Path(__file__).parent / "runs/format-3"


def cut(pattern, share):
    def damage(run):
        (path,) = run.glob(pattern)
        path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])

    return damage


def lose(pattern):
    return lambda run: next(run.glob(pattern)).unlink()


def edit(*keys, to):
    def damage(run):
        part = manifest = json.loads((run / "run.json").read_text())
        for key in keys[:-1]:
            part = part[key]
        part[keys[-1]] = to
        if to is None:
            del part[keys[-1]]
        (run / "run.json").write_text(json.dumps(manifest))

    return damage


DAMAGES = {
    "manifest cut": (cut("run.json", 0.5), "run.json  This file is damaged"),
    "manifest empty": (cut("run.json", 0), "run.json  This file is damaged"),
    "manifest lost": (lose("run.json"), "it has no run.json"),
    "model cut": (cut("stages/gmm-*", 0.5), ".safetensors  This file is damaged"),
    "model lost": (lose("stages/gmm-*"), ".safetensors  This file is missing"),
    "language empty": (cut("stages/language-*", 0), ".safetensors  This file is damaged"),
    "newer": (edit("format", to=99), "has format 99, and this Senone reads up to"),
    "format as text": (edit("format", to="3"), "wrong type"),
    "stages as text": (edit("stages", to="gmm"), "wrong type"),
    "no stages": (edit("stages", to=[]), "This run is damaged"),
    "key lost": (edit("stages", 0, "key", to=None), "'key' is missing"),
    "weight as text": (edit("stages", 0, "weights", "lm_weight", to="8"), "lm_weight is '8'"),
    "option as list": (edit("stages", 0, "frontend", "bins", to=[]), "frontend.bins"),
    "other features": (edit("stages", 0, "frontend", "cepstra", to=12), "not those that it was"),
    "unknown model": (edit("stages", 0, "model", "use", to="newer"), 'no model "newer"'),
}


@pytest.fixture
def run(tmp_path):
    return Path(shutil.copytree(STORED, tmp_path / "run"))


@pytest.mark.parametrize("name", DAMAGES)
def test_a_damaged_run_gets_one_clear_error_from_python_and_the_command_line(cli, run, clips, name):
    damage, said = DAMAGES[name]
    damage(run)
    with pytest.raises(senone.SenoneError) as caught:
        senone.Recognizer.load(run, stage=None if name == "no stages" else "gmm")
    assert said in str(caught.value) and str(run) in str(caught.value)
    if name in ("manifest cut", "model lost", "newer", "weight as text"):
        assert cli("decode", run, clips[0][0], "--stage", "gmm") == (
            1,
            "",
            f"error: {caught.value}\n",
        )


def test_edited_features_that_only_the_model_would_notice_are_refused(demo_run, tmp_path):
    run = Path(shutil.copytree(demo_run, tmp_path / "run", ignore=shutil.ignore_patterns("cache")))
    edit("stages", 0, "frontend", "deltas", to=1)(run)
    with pytest.raises(senone.SenoneError, match="not those that it was trained with"):
        senone.Recognizer.load(run)


def test_damaged_text_options_are_named_by_the_commands_that_borrow_them(cli, run):
    edit("text", "case", to=7)(run)
    (text := run / "text").write_text("a yes\n")
    code, _, err = cli("score", text, text, "--model", run)
    assert code == 1 and "This run is damaged: case:" in err


def test_a_line_cut_short_is_an_error_except_among_the_metrics(run):
    for name in ("test", "metrics"):
        (run / f"{name}.jsonl").write_text('{"a": 1}\n{"a": \n{"a": 3}\n')
    assert Run(run).metrics() == [{"a": 1}, {"a": 3}]
    with pytest.raises(senone.SenoneError, match=r"test\.jsonl:2  This line is damaged"):
        Run(run).listing("test")
