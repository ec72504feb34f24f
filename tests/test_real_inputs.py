"""Audio and text as users bring them, all the way to the words or to the model."""

import json
import os
import shutil
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import senone
from senone.corpus.splits import read_splits
from senone.events import Measured
from senone.graph.compilation import decoding_graph
from senone.hmm import alignment
from senone.interfaces import NOISE, POSITIONS
from senone.language.kneser_ney import estimate
from senone.language.knowledge import Language
from senone.language.lexicon import read_lexicon
from senone.language.vocabulary import Vocabulary
from senone.run import Run
from senone.spec import load_spec
from senone.storage import load_arrays
from test_audio import encode
from test_training import QUICK, model_hash

RATE = 16000


def test_every_encoding_and_rate_gives_the_same_words(recognizer, spoken, tmp_path):
    utterance, samples = spoken[0]
    for subtype in ("PCM_U8", "PCM_24", "PCM_32", "FLOAT", "ULAW", "ALAW"):
        soundfile.write(tmp_path / f"{subtype}.wav", samples, RATE, subtype)
    for name, how in {
        **{f"a.{suffix}": {} for suffix in ("flac", "mp3", "ogg")},
        "a.opus": {"format": "OGG", "subtype": "OPUS"},
        "a.sph": {"format": "NIST"},
    }.items():
        soundfile.write(tmp_path / name, samples, RATE, **how)
    for rate in (22050, 32000, 44100, 48000):
        soundfile.write(tmp_path / f"{rate}.wav", soxr.resample(samples, RATE, rate), rate)
    encode(tmp_path / "a.m4a", samples, RATE, "aac")
    encode(tmp_path / "a.webm", samples, RATE, "libopus")
    soundfile.write(tmp_path / "one side.wav", np.stack([0 * samples, samples], axis=1), RATE)
    heard = {path.name: recognizer.transcribe(path).text for path in tmp_path.iterdir()}
    assert heard == dict.fromkeys(heard, utterance.text)


def test_a_channel_can_be_chosen_and_nan_samples_fail_alone(cli, demo_run, spoken, tmp_path):
    (_, left), (said, right) = spoken[:2]
    stereo = np.stack([np.resize(left, len(right)), right], axis=1)
    soundfile.write(tmp_path / "call.wav", stereo, RATE)
    soundfile.write(tmp_path / "broken.wav", stereo * np.nan, RATE, "FLOAT")
    code, out, err = cli("decode", demo_run, tmp_path, "--channel", 1)
    assert (code, out) == (1, f"call\t{said.text}\n")
    assert "broken.wav" in err and "NaN" in err


@pytest.mark.skipif(sys.platform != "linux", reason="others allow only Unicode in a file's name")
def test_file_names_in_any_form_give_ids_that_can_be_written(cli, demo_run, clips, tmp_path):
    for name in ("cafe\u0301 1.wav", os.fsdecode(b"ni\xf1o.wav")):
        shutil.copy(clips[0][0], tmp_path / name)
    assert cli("decode", demo_run, tmp_path, "-o", tmp_path / "out.tsv")[0] == 0
    lines = (tmp_path / "out.tsv").read_text("utf-8").splitlines()
    assert [line.split("\t")[0] for line in lines] == ["café 1", "ni\\udcf1o"]


@pytest.fixture(scope="module")
def untidy(clips, tmp_path_factory):
    """Gives a run, its events and a twin on the rows reversed. The transcripts have capitals,
    digits, tags and a hyphen as a letter, and one recording is digital silence."""
    folder = tmp_path_factory.mktemp("untidy")
    soundfile.write(folder / "hush.wav", np.zeros(RATE), RATE)
    rows = ["hush.wav\t"]
    for number, (path, _, text) in enumerate(clips):
        if number % 4 == 0:
            cough = np.random.default_rng(number).normal(0, 0.1, RATE // 2)
            samples = np.concatenate([cough, soundfile.read(path)[0]])
            soundfile.write(path := folder / path.name, samples, RATE)
            text = f"[cough] {text}"
        rows.append(f"{path}\t{text.replace('five', '5').replace('the', 'th-e').title()}!")
    text = "{text: {keep: '-', replace: {'5': five}}}"
    events = []
    for name, order in (("forward", 1), ("backward", -1)):
        (folder / f"{name}.tsv").write_text("\n".join(rows[::order]))
        spec = f"data: {{train: {name}.tsv}}\nlanguage: {text}\nmodel: {QUICK}"
        (folder / f"{name}.yaml").write_text(spec)
        senone.train(folder / f"{name}.yaml", folder / name, listener=events.append)
    return folder / "forward", events, folder / "backward"


def test_the_order_of_the_rows_does_not_change_the_model(untidy):
    assert model_hash(untidy[0]) == model_hash(untidy[2])


def test_digital_silence_leaves_no_nan_in_the_statistics(untidy):
    run, events, _ = untidy
    arrays = load_arrays(next(run.glob("stages/gmm-*")))[0]
    assert not any(np.isnan(array).any() for array in arrays.values())
    assert np.isfinite([event.value for event in events if isinstance(event, Measured)]).all()


def test_tags_train_a_noise_that_is_not_transcribed(untidy, clips):
    recognizer = senone.Recognizer.load(untidy[0])
    assert NOISE in recognizer.language.vocabulary.pause_phones // POSITIONS
    path, _, text = clips[0]
    assert recognizer.transcribe(untidy[0].with_name(path.name)).text == text.replace("the", "th-e")


def test_a_runs_normalisation_serves_its_lm_and_scoring_and_check(cli, untidy, tmp_path):
    run = untidy[0]
    assert {"five", "th-e"} <= set(senone.Recognizer.load(run).language.lm.vocabulary)
    (said := tmp_path / "said").write_text("a Th-e 5 [noise] CAFE\u0301’S!\n", "utf-8")
    (heard := tmp_path / "heard").write_text("a th-e five café's\n", "utf-8")
    scored = json.loads(cli("score", said, heard, "--model", run, "--json")[1])
    assert (scored["words"], scored["errors"]) == (3, 0)
    assert cli("lm", "estimate", said, "-o", tmp_path / "lm", "--model", run)[0] == 0
    assert "\tth-e five café's" in (tmp_path / "lm").read_text("utf-8")
    assert [*json.loads(cli("check", run.with_suffix(".yaml"), "--json")[1])["removed"]] == ["!"]


def test_a_script_without_spaces_is_tuned_on_characters(small_spec, clips, tmp_path):
    han = {ord(letter): 0x4E00 + ord(letter) for letter in "abcdefghijklmnopqrstuvwxyz"} | {
        32: None
    }
    events, rows = [], [(path, speaker, text.translate(han)) for path, speaker, text in clips[:20]]
    senone.train(small_spec(rows), tmp_path / "run", listener=events.append)
    rates = {e.name for e in events if isinstance(e, Measured) and e.step == "tuning"}
    assert "dev CER" in rates and "dev WER" not in rates


def test_an_empty_dev_set_is_said_to_be_empty_and_recordings_are_held_out(small_spec, tmp_path):
    (tmp_path / "dev.tsv").write_text("client_id\tpath\tsentence\n")
    splits = read_splits(load_spec(small_spec(), [f"data.dev={tmp_path / 'dev.tsv'}"]), False, [])
    empty, held = map(str, splits.notes)
    assert empty.endswith("dev.tsv  This dev set is empty.")
    assert held.startswith(f"Held out for dev: {len(splits.dev)} recordings, as the corpus names")


def test_only_the_command_line_lets_a_kaldi_command_run(cli, clips, tmp_path):
    ran, rows = tmp_path / "ran", clips[:4]
    commands = (f"{path.stem} touch '{ran}'; cat '{path}' |\n" for path, *_ in rows)
    (tmp_path / "wav.scp").write_text("".join(commands))
    (tmp_path / "text").write_text("".join(f"{path.stem} {text}\n" for path, _, text in rows))
    spec = tmp_path / "spec.yaml"
    for data in ("{train: {path: ., allow_commands: true}}", "{train: .}\nallow_commands: true"):
        spec.write_text(f"model: gmm\ndata: {data}")
        assert cli("check", spec)[0] == 1
    spec.write_text("model: gmm\ndata: {train: .}")
    code, _, err = cli("train", spec, "-o", tmp_path / "run")
    assert code == 1 and "--allow-commands" in err and not ran.exists()
    assert cli("check", spec, "--allow-commands")[0] == 0 and ran.exists()


def test_check_measures_segments_and_names_one_that_starts_after_the_end(cli, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(9 * RATE), RATE)
    rows = (f"a.wav,{start},{start + 2},yes" for start in range(0, 12, 2))
    (tmp_path / "a.csv").write_text("\n".join(["audio,start,end,text", *rows]))
    (tmp_path / "spec.yaml").write_text("model: gmm\ndata: {train: a.csv}")
    report = json.loads(cli("check", tmp_path / "spec.yaml", "--json")[1])
    assert sum(part["seconds"] for part in report["data"].values()) == 9
    (error,) = report["errors"]
    assert "a.csv:7 " in error and "after the end" in error


def test_check_notes_speakers_whose_names_differ_only_in_case(cli, small_spec, clips):
    rows = [(path, "ANA" if n else "Ana", text) for n, (path, _, text) in enumerate(clips[:9])]
    code, _, err = cli("check", small_spec(rows))
    assert code == 0 and 'train.tsv:2  "ANA" and "Ana" count as two speakers' in err


def test_an_alignment_that_fails_within_the_beam_is_retried_wider(recognizer, spoken, monkeypatch):
    frontend, aligner = recognizer.pipeline.frontend, recognizer.pipeline.passes.aligner
    (features,) = frontend.finish([frontend.extract(spoken[0][1])])
    words = aligner.vocabulary.encode([*spoken[0][0].text.split(), "kitchen", "heater"])
    assert aligner.align(features, words, None)
    monkeypatch.setattr(alignment, "BEAM_SCALES", alignment.BEAM_SCALES[:1])
    assert aligner.align(features, words, None) is None


def test_an_alignment_that_always_fails_is_counted_and_named(
    small_spec, clips, tmp_path, monkeypatch
):
    rows, align = clips[:20], alignment.Aligner.align
    rows = [(*rows[0][:2], "odd"), *rows[1:]]

    def failing(self, features, words, adaptation):
        return None if len(words) == 1 else align(self, features, words, adaptation)

    monkeypatch.setattr(alignment.Aligner, "align", failing)
    run = senone.train(small_spec(rows), tmp_path / "run").run
    said = f"alignment failed even with a wide beam: 1 utterance ({rows[0][0].stem})"
    assert said in "\n".join(Run(run).manifest()["notes"])


def test_a_lexicon_compiles_in_memory_that_grows_with_its_size(recognizer, tmp_path):
    known, units = recognizer.language, recognizer.pipeline.passes.head.units
    phones, chance, costs = known.vocabulary.phones, np.random.default_rng(0), []
    for size in (10, 500, 2000):  # The first loads the kernels.
        lines = (f"w{n} {' '.join(chance.choice(phones[-20:], 6))}" for n in range(size))
        (tmp_path / "words").write_text("\n".join(lines), "utf-8")
        tracemalloc.start()
        lexicon = read_lexicon(tmp_path / "words", known.normalizer)
        vocabulary = Vocabulary.build(lexicon, phones, False)
        language = Language(known.normalizer, vocabulary, estimate((), 1, lexicon), False)
        arcs = len(decoding_graph(language, units).graph.arcs)
        costs.append(np.array([arcs, tracemalloc.get_traced_memory()[1]]) / size)
        tracemalloc.stop()
    assert (costs[2] < 1.2 * costs[1]).all()


def test_a_european_spreadsheet_needs_no_options(cli, clips, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = (f"{path.name};{speaker};¿{text}?" for path, speaker, text in clips)
    table = "\r\n".join(["Archivo;Hablante;Transcripción", *rows])
    Path("frases.csv").write_bytes(table.encode("cp1252"))
    assert 'Excel calls "CSV UTF-8"' in cli("init", "frases.csv")[2]
    Path("frases.csv").write_bytes(table.encode("utf-8-sig"))
    assert "frases.csv:2  The recordings cannot be found" in cli("init", "frases.csv")[2]
    Path("grabaciones").symlink_to(clips[0][0].parent)
    found = json.loads(cli("init", "frases.csv", "--json")[1])
    assert (found["utterances"], found["speakers"]) == (len(clips), 4)
    assert cli("check", "spec.yaml")[0] == 0
