import os
import tomllib
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

import pytest
import soundfile
from hypothesis import settings

import senone
from senone.__main__ import main
from senone.corpus.audio import read_audio
from senone.demo import SPEC
from senone.plugins import Catalogue, installed

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SLOWEST = "structured_training", "neural_training", "combinations", "distributed", "docs"


def pytest_configure(config):
    """Each of `make test`'s processes gets a core of its own. Senone would otherwise give both all
    the cores, and PyTorch's threads would spend their time waiting for one another."""
    if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
        cores, count = sorted(os.sched_getaffinity(0)), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
        os.sched_setaffinity(0, cores[int(worker.removeprefix("gw")) :: count] or cores)


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that `make test`'s processes end at about the same time."""
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in SLOWEST)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Graphs of outside models would otherwise go to the user's cache."""
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        for module in ("recognition.loading", "tuning.command"):
            patch.setattr(f"senone.{module}.user_cache_path", lambda name: folder)
        yield


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the shared speech data is absent")
    return SHARED_DATA


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """A run on the synthetic corpus. Tests that change it work on a copy."""
    return senone.train(SPEC, tmp_path_factory.mktemp("demo") / "run").run


@pytest.fixture(scope="session")
def recognizer(demo_run):
    return senone.Recognizer.load(demo_run)


@pytest.fixture(scope="session")
def spoken(demo_run):
    """The synthetic test utterances, each with its samples."""
    utterances = senone.read_corpus(demo_run / "test.jsonl")
    return [(utterance, read_audio(utterance.audio, 16000)) for utterance in utterances]


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """Four synthetic voices as a WAV file for each utterance: (path, speaker, text) rows."""
    folder = tmp_path_factory.mktemp("clips")
    utterances = senone.read_corpus(SPEC.parent / "corpus/train.tsv")
    voices = sorted({utterance.speaker for utterance in utterances})[:4]
    rows = [(folder / f"{u.id}.wav", u) for u in utterances if u.speaker in voices]
    for path, utterance in rows:
        soundfile.write(path, read_audio(utterance.audio, 16000), 16000)
    return [(path, utterance.speaker, utterance.text) for path, utterance in rows]


@pytest.fixture
def small_spec(tmp_path, clips):
    """Writes a table of the clips, or of other rows, and a quick spec for it."""

    def write(
        rows=clips, spec="model: {use: gmm, context: monophone, transform: deltas, adapt: none}"
    ):
        lines = ["audio\tspeaker\ttext", *("\t".join(map(str, row)) for row in rows)]
        (tmp_path / "train.tsv").write_text("\n".join(lines), encoding="utf-8")
        (tmp_path / "spec.yaml").write_text(
            f"data: {{train: train.tsv}}\n{spec}\n", encoding="utf-8"
        )
        return tmp_path / "spec.yaml"

    return write


@pytest.fixture
def as_if_installed(monkeypatch):
    """Adds the plugin in a folder to the catalogue, for one test."""

    def add(folder):
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        points = [EntryPoint(*own, "senone") for own in project["entry-points"]["senone"].items()]
        monkeypatch.syspath_prepend(folder)
        catalogue = Catalogue.discover([*points, *entry_points(group="senone")])
        monkeypatch.setattr(installed(), "entries", catalogue.entries)
        monkeypatch.setattr(installed(), "failures", catalogue.failures)

    return add


@pytest.fixture
def cli(monkeypatch, capfd):
    """Runs the command line in this process, and returns its exit code, stdout and stderr."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["senone", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return (stop.value.code or 0, *capfd.readouterr())

    return run
