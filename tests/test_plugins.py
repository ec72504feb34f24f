import subprocess
import sys
import tomllib
from collections import defaultdict
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

import pytest

from senone import SenoneError
from senone.plugins import Catalogue, installed
from senone.plugins.registry import known_plugins
from senone.spec import load_spec

ROOT = Path(__file__).parents[1]
PLUGIN = """
from senone.interfaces import *
from senone.plugins import hookimpl

@hookimpl
def {hook}():
    return [Registration("decoder", "{name}", "", "absent:Thing", needs=frozenset({{{needs}}}))]
"""


@pytest.fixture
def discover(tmp_path, monkeypatch):
    """The catalogue with one more plugin, called `stranger`."""
    monkeypatch.syspath_prepend(tmp_path)

    def discover(source):
        (tmp_path / f"{tmp_path.name}.py").write_text(source)
        point = EntryPoint("stranger", tmp_path.name, "senone")
        return Catalogue.discover([point, *entry_points(group="senone")])

    return discover


def plugin(name="theirs", hook="senone_components", needs="FRAME_SCORES"):
    return PLUGIN.format(name=name, hook=hook, needs=needs)


@pytest.mark.parametrize(
    "source", ["import not_installed", "def f(:", plugin(hook="senone_component")]
)
def test_a_broken_plugin_stops_only_what_uses_it(discover, source):
    catalogue = discover(source)
    assert [*catalogue.failures] == ["stranger"]
    assert catalogue.find("model", "gmm").plugin == "gmm"
    with pytest.raises(SenoneError, match='"stranger" failed to load'):
        catalogue.find("decoder", "theirs")


def test_code_that_fails_on_first_use_names_its_plugin(discover):
    with pytest.raises(SenoneError, match='"stranger" failed to load: ModuleNotFoundError'):
        discover(plugin()).find("decoder", "theirs").create()


def test_two_plugins_that_claim_one_name_are_both_named(discover):
    with pytest.raises(SenoneError, match='"viterbi" and "stranger" both provide'):
        discover(plugin("viterbi")).find("decoder", "viterbi")


def test_a_plugin_installed_beside_its_bundled_copy_is_no_rival():
    assert (
        Catalogue.discover([*entry_points(group="senone")] * 2).find("model", "gmm").plugin == "gmm"
    )


def test_a_missing_component_names_the_plugin_that_has_it():
    with pytest.raises(SenoneError, match=r"senone plugins install gmm"):
        Catalogue().find("model", "gmm")


def test_a_decoder_for_other_scores_is_refused_with_one_that_fits(discover, tmp_path, monkeypatch):
    catalogue = discover(plugin(needs="LABEL_SCORES"))
    for module in ("choices", "stages"):
        monkeypatch.setattr(f"senone.spec.{module}.installed", lambda: catalogue)
    (tmp_path / "spec.yaml").write_text("data: {train: .}\nmodel: gmm\ndecoder: theirs")
    with pytest.raises(SenoneError, match=r"needs scores for the next label.*Use viterbi"):
        load_spec(tmp_path / "spec.yaml")


def test_the_registry_and_the_bundle_list_what_the_plugins_provide():
    provided = defaultdict(lambda: defaultdict(list))
    for entry in sorted(installed().entries, key=lambda entry: entry.registration.name):
        provided[entry.plugin][entry.registration.kind].append(entry.registration.name)
    assert {known.name: known.provides for known in known_plugins()} == provided
    bundle = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    packages = {ROOT / path for path in bundle["targets"]["wheel"]["packages"]}
    assert packages == {ROOT / "core/senone", *ROOT.glob("plugins/*/senone_*")}


def modules_after(code):
    script = f"import sys\ntry: {code}\nfinally: print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, text=True)
    assert done.returncode == 0
    return set(done.stderr.split())


def test_registering_imports_nothing_heavy():
    modules = modules_after("from senone.plugins import installed; installed()")
    assert "senone_gmm" in modules
    assert not modules & {"numba", "torch", "av", "kaldifst"}


def test_help_loads_no_plugin():
    assert not modules_after("from senone.__main__ import main; main()") & {"senone_gmm", "numpy"}
