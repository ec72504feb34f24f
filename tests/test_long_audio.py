import json
import tracemalloc

import numpy as np
import pytest
import soundfile

import senone
from senone.recognition.speech import speech_pieces

RATE = 16000


@pytest.fixture(scope="module")
def talk(spoken):
    """One voice for over two minutes, with quiet gaps: its samples, and (start, end, text)s."""
    own = [(u, x) for u, x in spoken if u.speaker == spoken[0][0].speaker]
    rng, parts, sentences, at = np.random.default_rng(0), [], [], 0
    for utterance, samples in (own[n] for _ in range(4) for n in rng.permutation(len(own))):
        parts += [samples, np.zeros(rng.choice([0, 0, RATE // 2, 3 * RATE]), np.float32)]
        sentences.append((at / RATE, (at + len(samples)) / RATE, utterance.text))
        at += len(samples) + len(parts[-1])
    return np.concatenate(parts) + rng.normal(0, 1e-4, at).astype(np.float32), sentences


def pieces_of(samples, blocks=77):
    return [
        (start, len(own) / RATE)
        for start, own in speech_pieces(np.array_split(samples, blocks), RATE)
    ]


@pytest.mark.parametrize(
    ("gain", "noise"), [(1, 0), (0.01, 0), (1, 0.03)], ids=["plain", "faint", "noisy"]
)
def test_pieces_hold_the_speech_and_not_the_long_pauses(gain, noise, talk, spoken):
    speech = spoken[0][1]
    samples = np.concatenate(
        [talk[0][: 30 * RATE], np.zeros(70 * RATE), gain * speech, np.zeros(9 * RATE)]
    )
    samples = (samples + np.random.default_rng(0).normal(0, noise + 1e-5, len(samples))).astype(
        "f4"
    )
    pieces = pieces_of(samples)
    loud = 100 + np.flatnonzero(np.abs(speech) > 0.05)[[0, -1]] / RATE
    assert any(start <= loud[0] and loud[1] <= start + length for start, length in pieces)
    assert sum(length for _, length in pieces) < 36
    assert pieces[-1] == (len(samples) / RATE, 0) and pieces == pieces_of(samples, 1)


def test_sound_without_a_pause_is_cut_into_bounded_pieces_that_lose_nothing():
    rng = np.random.default_rng(0)
    samples = (
        rng.normal(size=100 * RATE + 7) * np.repeat(np.tile([1, 0.1], 126), 6400)[: 100 * RATE + 7]
    )
    starts, lengths = np.array(pieces_of(samples.astype("f4"))).T
    assert lengths.max() <= 25 and starts[1:] == pytest.approx(lengths.cumsum()[:-1])


def test_a_long_recording_is_recognised_and_its_times_do_not_drift(recognizer, talk, monkeypatch):
    monkeypatch.setattr("senone.recognition.window.SPAN_SECONDS", 30)
    samples, sentences = talk
    found = recognizer.transcribe(samples, RATE, nbest=3)
    assert found.duration == pytest.approx(len(samples) / RATE) and found.duration > 120
    assert found.text == found.alternatives[0].text == " ".join(text for *_, text in sentences)
    spans = [(start, end) for start, end, text in sentences for _ in text.split()]
    assert all(
        a - 0.05 < w.start < w.end < b + 0.05 for w, (a, b) in zip(found.words, spans, strict=True)
    )


def test_memory_does_not_grow_with_the_recording(recognizer, talk, tmp_path, monkeypatch):
    monkeypatch.setattr("senone.recognition.window.SPAN_SECONDS", 60)
    peaks = []
    for repeats in (2, 12):
        soundfile.write(tmp_path / "long.wav", np.tile(talk[0], repeats), RATE)
        tracemalloc.start()
        recognizer.transcribe(tmp_path / "long.wav")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.25 * peaks[0]


def test_a_long_perfect_transcript_has_every_word_placed(recognizer, talk):
    samples, sentences = talk
    found = recognizer.align(samples, text := " ".join(text for *_, text in sentences), RATE)
    assert (found.text, found.omitted) == (text, ()) and all(word.phones for word in found.words)


def test_an_imperfect_transcript_gives_a_corpus_of_only_what_was_said(
    cli, demo_run, talk, tmp_path
):
    samples, sentences = talk
    texts = [text for *_, text in sentences]
    texts[20] = " ".join(
        "hovercraft" if n == 1 else word for n, word in enumerate(texts[20].split())
    )
    written = ["Chapter one, which nobody read aloud at all.", *texts[:8], *texts[12:]]
    soundfile.write(tmp_path / "talk.flac", samples, RATE)
    (tmp_path / "talk.txt").write_text("\n".join(written))
    output = tmp_path / "cut/segments.jsonl"
    code, _, err = cli("align", demo_run, tmp_path / "talk.flac", "-f", "segments", "-o", output)
    assert code == 0 and "not found in its speech" in err
    truth = senone.Recognizer.load(demo_run).transcribe(samples, RATE).words
    segments = senone.read_corpus(output)
    for one in segments:
        inside = [w.word for w in truth if one.audio.start < (w.start + w.end) / 2 < one.audio.end]
        assert one.text.split() == inside and one.audio.end - one.audio.start < 15.5
    assert sum(len(one.text.split()) for one in segments) > 0.85 * len(" ".join(written).split())
    row = json.loads(cli("align", demo_run, tmp_path / "talk.flac")[1])
    assert row["omitted"][:2] == ["chapter", "one"]


def test_the_transcript_of_other_speech_is_an_error(recognizer, talk):
    with pytest.raises(senone.SenoneError, match="does not fit its speech"):
        recognizer.align(talk[0], "it was the best of times it was the worst of times", RATE)


def test_a_trusted_transcript_has_even_its_unheard_words_placed(recognizer, talk):
    texts = [text for *_, text in talk[1]]
    text = " ".join([*texts[:5], "xq " * 70, *texts[20:]])
    assert len(recognizer.align(talk[0], text, RATE).omitted) >= 70
    assert recognizer.align(talk[0], text, RATE, verify=False).text.split() == text.split()
