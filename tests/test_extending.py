"""Writing and installing plugins, the contracts that all keep, and the tools around specs."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import jsonschema
import pytest
from ruamel.yaml import YAML
from textual.widgets import DataTable

import senone
from senone import SenoneError, testing
from senone.cli.browsing import Browser
from senone.plugins import installed
from senone.plugins.installing import install_command
from senone.plugins.scaffolding import USES, write_plugin
from senone.run import Run

ROOT = Path(__file__).parents[1]
SMALL = {"fbank": {"normalize": "running"}, "lstm": {"directions": 1}}
CHECKED_ELSEWHERE = {"huggingface", "cuda-viterbi"}  # They need files, or a GPU.
OURS = [
    (own.kind, own.name)
    for own in (entry.registration for entry in installed().entries)
    if own.name not in CHECKED_ELSEWHERE
]


@pytest.mark.parametrize(("kind", "name"), OURS)
def test_every_component_of_ours_keeps_its_contract(kind, name):
    testing.check(kind, name, **SMALL.get(name, {}))


@pytest.fixture
def written(tmp_path, as_if_installed):
    """A new plugin, as if it had been installed after any edit."""

    def write(kind, old="", new=""):
        folder = write_plugin(kind, name := f"my-{kind}{len(old)}", tmp_path)
        package = folder / f"senone_{name.replace('-', '_')}"
        for path in package.glob("*.py") if old else ():
            path.write_text(path.read_text().replace(old, new))
        as_if_installed(folder)
        return folder, name

    return write


@pytest.mark.parametrize("kind", USES)
def test_a_new_plugin_passes_its_own_test_and_trains_as_its_readme_says(
    kind, written, cli, small_spec, clips, tmp_path
):
    folder, _ = written(kind)
    (test,) = folder.glob("tests/*.py")
    exec(test.read_text(), scope := {})
    scope[f"test_it_keeps_the_contract_of_a_{kind}"]()
    lines = (folder / "README.md").read_text().partition("recordings.csv}\n")[2].strip("`\n")
    lines = lines.replace("model: gmm", "model: {use: gmm, context: monophone, adapt: none}")
    spec = small_spec(clips[:12], lines + "\ntraining: {steps: 2}" * ("gmm" not in lines))
    code, _, err = cli("train", spec, "-o", tmp_path / "run")
    assert code == 0, err
    assert cli("decode", tmp_path / "run", clips[0][0])[0] == 0


def test_a_new_loss_starts_level_with_ctc(written, small_spec, clips, tmp_path):
    _, name = written("loss")
    spec = small_spec(clips[:12], "model: [subsample, {use: dnn, size: 8}]\ntraining: {steps: 2}")
    ctc, new = (
        senone.train(spec, tmp_path / loss, [f"loss={loss}", *options]).stages[0]
        for loss, options in {"ctc": [], name: ["loss.doubt=0"]}.items()
    )
    assert (new["weights"], new["dev"]) == (ctc["weights"], ctc["dev"])


@pytest.mark.parametrize(
    ("kind", "old", "new", "complaint"),
    [
        ("model", "change.tanh()", "change.mean(1, keepdim=True)", "Padding"),
        ("model", "(change.tanh() - frames)", "(change.cumsum(1) / 9 - frames)", "lookback"),
        ("loss", "- costs.sum()", "- (costs + costs.detach()).sum()", "gradient"),
        ("frontend", " + 1e-8", "", "NaN or infinity for silence"),
        ("parallelizer", "total.add(other)", "pass", "added once"),
        ("decoder", "self.outputs +=", "self.outputs =", "Chunks"),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_contract_finds_a_usual_mistake(written, kind, old, new, complaint):
    _, name = written(kind, old, new)
    with pytest.raises(AssertionError, match=complaint):
        testing.check(kind, name)


def test_a_plugin_for_another_interface_is_refused_with_the_reason(written):
    _, name = written(
        "decoder", "SENONE_INTERFACE = 1", "SENONE_INTERFACE = 2\nfrom senone.interfaces import New"
    )
    with pytest.raises(SenoneError, match=r'"\. The plugin .*version 2 of .* Upgrade Senone'):
        installed().find("decoder", name)


@pytest.mark.parametrize(
    ("name", "message"),
    [("../up", "letters a to z"), ("CTC", "installed already"), ("taken", "there already")],
)
def test_a_new_plugin_replaces_nothing(name, message, tmp_path):
    (tmp_path / "senone-taken").mkdir()
    with pytest.raises(SenoneError, match=message):
        write_plugin("loss", name, tmp_path)


def test_a_name_a_path_or_a_url_becomes_what_pip_takes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = write_plugin("loss", "mine", tmp_path)
    (registry := tmp_path / "ours.yaml").write_text("plugins: {local: {source: ./senone-mine}}")
    assert install_command("gmm")[-1] == str(ROOT / "plugins/gmm")
    assert (
        install_command("senone-mine")[-1] == install_command("local", registry)[-1] == str(folder)
    )
    assert install_command("https://example.org/a/b")[-1] == "git+https://example.org/a/b"
    assert install_command("file:///clones/b")[-1] == "git+file:///clones/b"
    for unknown in ("requests", "--index-url=x"):
        with pytest.raises(SenoneError, match="no folder, URL or name"):
            install_command(unknown)
    monkeypatch.setattr("senone.plugins.installing.find_spec", lambda name: None)
    monkeypatch.setattr(shutil, "which", lambda name: name)
    assert install_command("gmm")[:5] == ["uv", "pip", "install", "--python", sys.executable]


def test_nothing_is_installed_unasked(cli, monkeypatch):
    monkeypatch.setattr(subprocess, "run", run := mock.Mock())
    code, _, err = cli("plugins", "install", "gmm")
    assert code == 1 and "-m pip install" in err and "--yes" in err and not run.called


def test_a_plugin_that_is_not_installed_is_offered(cli, monkeypatch):
    others = [entry for entry in installed().entries if entry.plugin != "gmm"]
    monkeypatch.setattr(installed(), "entries", others)
    assert "senone plugins install gmm" in cli("plugins", "show", "em")[2]
    assert "gmm" in cli("plugins", "list")[1].partition("Not installed")[2]


def test_the_schema_fits_the_examples_and_knows_the_options(cli):
    validator = jsonschema.Draft202012Validator(json.loads(cli("schema")[1]))
    for path in ROOT.glob("examples/*/*.yaml"):
        validator.validate(YAML(typ="safe").load(path))
    for wrong in ({"model": [{"use": "lstm", "layer": 2}]}, {"stages": [{"loss": "ctcc"}]}):
        assert not validator.is_valid(wrong)


@pytest.mark.parametrize(
    ("typed", "completion"), [("senone cal", b"calibrate"), ("senone decode --format sr", b"srt")]
)
def test_the_shell_completes_a_command_and_a_format(typed, completion):
    asked = {"_SENONE_COMPLETE": "complete_bash", "COMP_WORDS": typed}
    asked["COMP_CWORD"] = str(typed.count(" "))
    done = subprocess.run(
        [sys.executable, "-m", "senone"], env=os.environ | asked, capture_output=True
    )
    assert done.stdout.split() == [completion]


def test_browse_follows_a_run_and_steps_through_its_errors(demo_run, tmp_path):
    done, going = shutil.copytree(demo_run, tmp_path / "[red]done"), tmp_path / "going"
    rows = [row | {"text": f"wrong{n}"} for n, row in enumerate(Run(done).listing("test")[:2])]
    (done / "test.jsonl").write_text("\n".join(map(json.dumps, rows)))
    going.mkdir()

    async def use(app):
        async with app.run_test(size=(140, 30)) as pilot:

            async def sees(text, *keys):
                await pilot.press(*keys)
                await pilot.pause()
                return text in app.export_screenshot().replace("&#160;", " ")

            assert await sees("[red]done") and await sees("monophones")
            assert await sees("wrong1", "e") and app.query_one(DataTable).row_count == 2
            assert await sees("Decoding", "down", "c") and await sees(
                "Nothing has been measured", "n", "t"
            )
            row = {"stage": "later", "step": "training", "name": "loss", "value": 1.25, "epoch": 1}
            (going / "metrics.jsonl").write_text(json.dumps(row) + '\n{"cut')
            app.look()
            assert await sees("1.25")

    asyncio.run(use(Browser([Run(done), Run(going)])))
