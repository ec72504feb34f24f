import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import senone
from senone import SenoneError
from senone.demo import SPEC
from senone.hmm.alignment import Transcribed
from senone.interfaces import Audio
from senone.recognition.searching import Searcher

RATE = 16000


@pytest.fixture
def run_copy(demo_run, tmp_path):
    return Path(shutil.copytree(demo_run, tmp_path / "run"))


def test_samples_and_files_give_the_transcript_with_ordered_word_times(
    recognizer, spoken, tmp_path
):
    utterance, samples = spoken[0]
    soundfile.write(tmp_path / "call.wav", samples, RATE, "FLOAT")
    found = recognizer.transcribe(tmp_path / "call.wav")
    assert (found.id, found.text, found.accepted) == ("call", utterance.text, None)
    assert recognizer.transcribe(samples, sample_rate=RATE).words == found.words
    times = [time for word in found.words for time in (word.start, word.end)]
    assert times == sorted(times)
    assert 0 < times[0] < times[-1] < found.duration


@pytest.mark.parametrize(
    "change",
    [
        lambda x: ((x * 32767).astype(np.int16), RATE),
        lambda x: (np.stack([x, -x]), RATE),
        lambda x: (x * 10**-1.5, RATE),
        lambda x: (x * 0.5 + 0.2, RATE),
        lambda x: (soxr.resample(x, RATE, 44100), 44100),
        lambda x: (np.pad(x, 3 * RATE), RATE),
    ],
    ids=["int16", "opposite phase", "30 dB quieter", "DC offset", "44.1 kHz", "digital silence"],
)
def test_the_form_of_the_audio_does_not_change_the_words(recognizer, spoken, change):
    for _, samples in spoken[::12]:
        assert (
            recognizer.transcribe(*change(samples)).text
            == recognizer.transcribe(samples, RATE).text
        )


@pytest.mark.parametrize("seconds", [0, 0.04, 2])
@pytest.mark.parametrize("noise", [0, 1e-4, 0.1])
def test_clips_without_speech_give_no_words(recognizer, seconds, noise):
    samples = np.random.default_rng(0).normal(0, noise, int(seconds * RATE))
    assert recognizer.transcribe(samples, RATE).text == ""


def test_a_short_file_keeps_the_unadapted_model_and_a_speaker_does_not(
    recognizer, spoken, monkeypatch
):
    adapted, scores = [], Searcher.scores

    def watched(self, features, adaptation):
        adapted.append(adaptation is not None)
        return scores(self, features, adaptation)

    monkeypatch.setattr(Searcher, "scores", watched)
    assert recognizer.transcribe(spoken[0][1], RATE).text == spoken[0][0].text
    assert adapted == [False]
    list(recognizer.transcribe_all([utterance for utterance, _ in spoken]))
    assert all(adapted[-10:])


def test_results_do_not_depend_on_order_company_or_threads(recognizer, spoken, monkeypatch):
    utterances = [utterance for utterance, _ in spoken]
    expected = [*recognizer.transcribe_all(utterances)]
    assert [result.id for result in expected] == [utterance.id for utterance in utterances]
    monkeypatch.setattr("senone.kernels.core_count", lambda: 1)
    monkeypatch.setattr("senone.corpus.speakers.WINDOW_UTTERANCES", 1)
    order = np.random.default_rng(0).permutation(len(utterances))
    assert [*recognizer.transcribe_all([utterances[n] for n in order])] == [
        expected[n] for n in order
    ]


def test_an_unreadable_recording_fails_alone(recognizer, spoken):
    good = spoken[0][0]
    bad = replace(good, id="gone", audio=Audio(Path("gone.wav")))
    failure, found = recognizer.transcribe_all([bad, good])
    assert "gone.wav" in str(failure.problem)
    assert found.text == good.text


def test_alignment_agrees_with_decoding_and_its_phones_tile_the_words(recognizer, spoken):
    utterance, samples = spoken[3]
    aligned = recognizer.align(samples, utterance.text.upper() + "!", RATE)
    for word, heard in zip(aligned.words, recognizer.transcribe(samples, RATE).words, strict=True):
        assert word.word == heard.word
        assert (word.start, word.end) == pytest.approx((heard.start, heard.end), abs=0.03)
        assert [p.start for p in word.phones] == [word.start] + [p.end for p in word.phones[:-1]]


def test_alignment_places_a_word_that_the_lexicon_lacks(recognizer, spoken):
    utterance, samples = spoken[3]
    words = utterance.text.split()
    aligned = recognizer.align(samples, " ".join([words[0], "123", *words[2:]]), RATE)
    assert (aligned.words[1].word, aligned.words[1].phones[0].phone) == ("123", "<unk>")


def test_a_transcript_that_cannot_fit_is_an_error(recognizer, spoken):
    with pytest.raises(SenoneError, match="does not fit its speech"):
        recognizer.align(spoken[0][1], "kitchen " * 50, RATE)


def test_a_run_decodes_without_its_cache(run_copy, recognizer, spoken):
    shutil.rmtree(run_copy / "cache")
    samples = spoken[0][1]
    assert senone.Recognizer.load(run_copy).transcribe(samples, RATE) == recognizer.transcribe(
        samples, RATE
    )


def test_another_lexicon_and_lm_are_compiled_in(run_copy, spoken, tmp_path):
    lexicon = (SPEC.parent / "corpus/lexicon.txt").read_text("utf-8").replace("kitchen", "galley")
    (tmp_path / "words.txt").write_text(lexicon, "utf-8")
    words = [
        "<s>",
        "</s>",
        *dict.fromkeys(line.split()[0].upper() for line in lexicon.splitlines()),
    ]
    unigrams = "".join(f"-1.6 {word}\n" for word in words)
    (tmp_path / "lm").write_text(f"\\data\\\nngram 1={len(words)}\n\\1-grams:\n{unigrams}\\end\\\n")
    loaded = senone.Recognizer.load(run_copy, lm=tmp_path / "lm", lexicon=tmp_path / "words.txt")
    samples = next(x for u, x in spoken if "kitchen" in u.text)
    assert "galley" in loaded.transcribe(samples, RATE).text


def test_a_phone_that_the_model_never_saw_is_an_error_with_its_word_and_line(demo_run, tmp_path):
    (tmp_path / "words.txt").write_text("\nzebra QQ\n")
    with pytest.raises(SenoneError, match=r'words.txt:2  "zebra" has the phone "QQ"'):
        senone.Recognizer.load(demo_run, lexicon=tmp_path / "words.txt")


def test_a_damaged_or_newer_run_gets_a_clear_error(run_copy):
    model = next(run_copy.glob("stages/gmm-*"))
    model.write_bytes(model.read_bytes()[:-100] + bytes(range(100)))
    with pytest.raises(SenoneError, match=r"gmm-\w+.safetensors .*damaged"):
        senone.Recognizer.load(run_copy)
    (run_copy / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(SenoneError, match="Upgrade Senone"):
        senone.Recognizer.load(run_copy)


def test_realigning_between_pauses_gives_the_whole_alignment(recognizer, spoken):
    own = [(u, x) for u, x in spoken if u.speaker == spoken[0][0].speaker][:8]
    frontend, aligner = recognizer.pipeline.frontend, recognizer.pipeline.passes.aligner
    (features,) = frontend.finish([frontend.extract(np.concatenate([x for _, x in own]))])
    words = aligner.vocabulary.encode(" ".join(u.text for u, _ in own).split())
    whole = aligner.align(features, words, None)
    speech = Transcribed(features, words, previous=whole)
    (refined,) = aligner.align_each(lambda _: speech, [len(features)])
    assert len(refined.phones) > len(whole.phones)  # Each cut makes two pauses of one.
    by_frame = [np.repeat(a.phones, a.durations.sum(axis=1)) for a in (whole, refined)]
    assert np.mean(by_frame[0] == by_frame[1]) > 0.99


def test_a_loud_click_does_not_drown_quiet_speech(recognizer, spoken):
    click = np.random.default_rng(0).uniform(-0.9, 0.9, 300)
    for utterance, samples in spoken[::12]:
        assert (
            utterance.text
            in recognizer.transcribe(np.concatenate([samples / 10, click]), RATE).text
        )


def test_telephone_audio_is_recognised_by_a_wideband_model(recognizer, spoken):
    heard = [recognizer.transcribe(soxr.resample(x, RATE, 8000), 8000).text for _, x in spoken]
    assert np.mean([text == u.text for text, (u, _) in zip(heard, spoken, strict=True)]) > 0.9


@pytest.mark.parametrize(
    "stored", sorted(Path(__file__).parent.glob("runs/format-*")), ids=lambda p: p.name
)
def test_a_stored_run_of_each_format_still_recognises(stored, spoken, tmp_path):
    recognizer = senone.Recognizer.load(shutil.copytree(stored, tmp_path / "run"))
    results = recognizer.transcribe_all([utterance for utterance, _ in spoken])
    wrong = sum(result.text != u.text for result, (u, _) in zip(results, spoken, strict=True))
    then = json.loads((stored / "run.json").read_text())["stages"][-1]["test"]
    assert wrong == then["utterances_with_errors"] <= 1


@pytest.mark.parametrize("stage", ["chain", "crf", "grams", "labels"])
def test_every_kind_of_stored_head_still_recognises(stage, spoken, tmp_path):
    run = shutil.copytree(Path(__file__).parent / "runs/heads-3", tmp_path / "run")
    utterances = [utterance for utterance, _ in spoken[:12]]
    results = senone.Recognizer.load(run, stage=stage).transcribe_all(utterances)
    assert sum(one.text == u.text for one, u in zip(results, utterances, strict=True)) >= 9
