import pytest
from hypothesis import given
from hypothesis import strategies as st

from senone import SenoneError
from senone.spec import load_spec
from senone.spec.document import as_yaml, parse_document

DATA = "data: {train: train.tsv}\n"
TWO_STAGES = DATA + "stages:\n- {name: a, model: gmm}\n- {name: b, align_with: a, model: gmm}\n"


@pytest.fixture
def load(tmp_path):
    (tmp_path / "train.tsv").touch()

    def load(text, *settings):
        (tmp_path / "spec.yaml").write_text(text, encoding="utf-8")
        return load_spec(tmp_path / "spec.yaml", settings)

    return load


def options(spec, kind, stage=0):
    own = spec.stages[stage]
    listed = {"model": own.model, "loss": own.loss}
    return (listed[kind].parts[0] if kind in listed else own.components[kind]).options


def test_a_model_brings_the_other_components_of_its_stage(load):
    (stage,) = load(DATA + "model: gmm").resolved()["stages"]
    used = [stage[kind]["use"] for kind in ("frontend", "loss", "optimizer", "parallelizer")]
    assert (stage["name"], used) == ("gmm", ["mfcc", "likelihood", "em", "threads"])


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        (
            DATA + "model:\n  use: gmm\n  contxt: triphone",
            4,
            'no option "contxt". Did you mean "context"',
        ),
        (DATA + "model: gmn", 2, 'no model "gmn". Did you mean "gmm"'),
        (DATA + "model: {use: gmm, context: tripone}", 2, 'Did you mean "triphone"'),
        (
            DATA + "model: gmm\ndecoder:\n  beam: -1",
            4,
            "decoder.beam: This should be greater than 0",
        ),
        (DATA + "model: gmm\ndecoder:\n  beam: wide", 4, "a valid number, not 'wide'"),
        (DATA + "model: gmm\nlangauge: {}", 3, 'Did you mean "language"'),
        (DATA + "model: gmm\nlanguage:\n  text:\n    kep: x", 5, 'Did you mean "keep"'),
        (DATA + "model: gmm\nmodel: gmm", 3, "already given at"),
        (DATA + "model: gmm\nfrontend: {use: mfcc, cepstra: 30}", 3, "Raise bins"),
        (DATA + "model: !!python/object/apply:os.getcwd []", 2, "plain data"),
        (DATA + "model:\n\tuse: gmm", 3, "not tabs"),
        (DATA + "model: gmm\nextends: spec.yaml", 3, "extending itself"),
        (DATA + "stages:\n- {name: ../up, model: gmm}", 3, "will not do as a name"),
        (DATA + "stages:\n- model: gmm\n- model: gmm", 4, "its own name"),
        (TWO_STAGES.replace("align_with: a", "align_with: b"), 4, 'No earlier stage is "b"'),
        (TWO_STAGES + "frontend: mfcc", 5, "into one of the stages"),
        (DATA + "model: {use: gmm, context: }", 2, "model.context: This has no value"),
        (DATA + 'language: {lm: "C:\\Users"}', 2, "Write a path with /"),
        (DATA + 'language: {lm: "a\\0"}', 2, "This path cannot be used"),
        (DATA, 1, "Name one model. The choices are: cnn"),
        ("model: gmm", 1, '"data:" is missing'),
        ("model: gmm\ndata:\n  train: trian.tsv", 3, 'Did you mean "train.tsv"'),
    ],
)
def test_an_error_gives_the_file_the_line_and_a_remedy(load, text, line, said):
    with pytest.raises(SenoneError) as raised:
        load(text)
    assert f"spec.yaml:{line} " in str(raised.value)
    assert said in str(raised.value)


def test_every_problem_is_reported_at_once(load):
    with pytest.raises(SenoneError) as raised:
        load(
            "data: {train: no.tsv, tset: x}\nmodel: {use: gmm, state: 3}\nfrontend: mfc\ndecodr: x"
        )
    assert [problem.place.line for problem in raised.value.problems] == [1, 1, 2, 3, 4]


def test_scalars_that_yaml_1_1_mangles_are_kept(load):
    text = "language: {text: {replace: {no: on, 010: 84_121123, 7: 1.10, null: x}}}\n"
    text += "decoder: {beam: 1e1}\n"
    spec = load(DATA + "model: gmm\n" + text)
    assert spec.language.text.replace == {"no": "on", "010": "84_121123", "7": "1.10", "null": "x"}
    assert spec.decoder.options.beam == 10


@pytest.mark.parametrize("key", ["model.states", "stages.gmm.model.states"])
@pytest.mark.parametrize("stage", ["model: gmm", "stages:\n- model: {use: gmm, states: 5}"])
def test_a_setting_reaches_the_only_stage_by_either_name(load, stage, key):
    assert options(load(DATA + stage, f"{key}=99"), "model").states == 99


def test_a_setting_changes_only_its_stage(load):
    spec = load(TWO_STAGES, "stages.b.frontend={use: fbank, bins: 30}")
    assert [options(spec, "frontend", stage).bins for stage in (0, 1)] == [23, 30]
    with pytest.raises(SenoneError, match="Name the stage"):
        load(TWO_STAGES, "model.states=9")


def test_paths_in_settings_are_relative_to_the_working_directory(load, tmp_path, monkeypatch):
    (tmp_path / "here/a #1").mkdir(parents=True)
    (tmp_path / "here/a #1/train.tsv").touch()
    (tmp_path / "here/words.dic").touch()
    monkeypatch.chdir(tmp_path / "here")
    spec = load(DATA + "model: gmm", "data.root=a #1", "language.lexicon=words.dic")
    assert spec.data.train[0].path == tmp_path / "here/a #1/train.tsv"
    assert spec.language.lexicon == tmp_path / "here/words.dic"


def test_extends_merges_options_and_keeps_the_bases_paths(load, tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/train.tsv").touch()
    base = DATA + "model: {use: gmm, states: 7}\nfrontend: {use: mfcc, cepstra: 9}"
    (tmp_path / "base/base.yaml").write_text(base)
    spec = load("extends: base/base.yaml\nmodel: {gaussians: 70}\nfrontend: fbank")
    assert spec.data.train[0].path == tmp_path / "base/train.tsv"
    assert (options(spec, "model").states, options(spec, "model").gaussians) == (7, 70)
    added = load("extends: base/base.yaml\nstages:\n- {name: two, align_with: gmm, model: gmm}")
    assert [stage.name for stage in added.stages] == ["gmm", "two"]


def test_a_resolved_spec_resolves_to_itself(load):
    resolved = load(TWO_STAGES, "data.test=10%").resolved()
    assert load(as_yaml(resolved)).resolved() == resolved


def test_aliases_and_nesting_have_limits():
    doubling = "a0: &a0 [x, x]\n" + "".join(
        f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
    )
    with pytest.raises(SenoneError, match="Aliases expand"):
        parse_document(doubling, "text")
    with pytest.raises(SenoneError, match="nests at most"):
        parse_document("[" * 500 + "]" * 500, "text")


@given(st.text("[]{}:,-&*!|>'\"#? \n\tab1", max_size=30))
def test_any_text_parses_or_gets_our_own_error(text):
    try:
        node = parse_document(text, "text")
    except SenoneError as error:
        assert error.problems[0].place.file == "text"
    else:
        assert isinstance(node.plain(), dict | list | str | int | None)


def test_a_stage_with_only_alignments_is_the_usual_hybrid(tmp_path):
    stages = "[{model: gmm}, {align_with: gmm, optimizer: {lr: 0.001}}]"
    (path := tmp_path / "spec.yaml").write_text(f"data: {{train: spec.yaml}}\nstages: {stages}")
    usual = load_spec(path).stages[1].resolved()
    assert [block["use"] for block in usual["model"]] == ["subsample", "cnn", "multiframe"]
    assert (usual["loss"]["one_in"], usual["optimizer"]["lr"]) == (3, 0.001)
    assert usual["optimizer"]["weight_decay"] == 0.15
