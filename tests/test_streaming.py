"""Whatever the chunks, a stream gives what the whole recording would."""

import io
import json
import sys
import types
from unittest import mock

import numpy as np
import pytest
import soundfile
import soxr

import senone
from networks import SIZE, make, network, utterances
from senone import SenoneError
from senone.corpus.live import from_microphone
from senone.demo import SPEC
from senone.interfaces import Unstreamable
from test_blocks import STACKS
from test_grammars import HOME

BACKWARDS = {"lstm": "lstm", "rnn": "lstm", "pyramid": "lstm", "conformer": "conformer"}


def in_chunks(stream, whole, rng, most):
    cuts = np.cumsum(rng.integers(0, most, len(whole)))
    chunks = np.split(whole, cuts[cuts <= len(whole)])
    parts = [stream(chunk, False) for chunk in chunks] + [stream(whole[:0], True)]
    return np.concatenate([part for part in parts if len(part)])


STACKS = STACKS | {"early": [{"use": "subsample", "method": "skip"}, {"use": "multiframe"}]}


@pytest.mark.parametrize("name", STACKS)
def test_a_network_streams_or_names_the_block_that_cannot(name):
    encoder, rng = network(*STACKS[name]).encoder.requires_grad_(False), np.random.default_rng(0)
    if name in BACKWARDS:
        with pytest.raises(Unstreamable, match=f"Its block {BACKWARDS[name]} "):
            encoder.stream()
        return
    for features in utterances(1, 2, 47, 60):
        assert features.shape[1] == SIZE
        streamed = in_chunks(encoder.stream(), features, rng, 9)
        np.testing.assert_allclose(streamed, encoder.encode(features), atol=2e-5)


@pytest.mark.parametrize(
    "options",
    [{}, {"variance": True, "deltas": 2, "splice": 1}, {"normalize": "none", "level": False}],
)
def test_a_running_frontend_streams_at_any_level(options, spoken):
    frontend, samples = make("frontend", "mfcc", **{"normalize": "running"} | options), spoken[0][1]
    frontend.configure(16_000)
    frontend.fit([frontend.extract(samples)])
    (whole,) = frontend.finish([frontend.extract(samples)])
    quieter = samples / (32 if frontend.options.level else 1)
    streamed = in_chunks(frontend.stream(), quieter, np.random.default_rng(0), 700)
    np.testing.assert_allclose(streamed, whole, atol=0.02)


@pytest.fixture(scope="module")
def live_run(tmp_path_factory):
    settings = [
        "frontend={use: mfcc, normalize: running}",
        "model={use: gmm, adapt: none, context: monophone}",
        "data.test=",
    ]
    return senone.train(SPEC, tmp_path_factory.mktemp("live") / "run", settings).run


@pytest.fixture(scope="module")
def live(live_run):
    return senone.Recognizer.load(live_run)


def results(stream, samples, size):
    found = [
        one for at in range(0, len(samples), size) for one in stream.feed(samples[at : at + size])
    ]
    return found + stream.finish()


def talk(spoken, count):
    """Utterances with two seconds of faint noise after each."""
    hiss = np.random.default_rng(0).normal(scale=1e-4, size=32_000).astype(np.float32)
    return np.concatenate([part for _, samples in spoken[:count] for part in (samples, hiss)])


def test_a_stream_gives_the_words_of_the_whole_file_and_partial_results_first(live, spoken):
    for _, samples in spoken[:8]:
        *partials, final = results(live.stream(), samples, 333)
        whole = live.transcribe(samples, 16_000)
        assert final.final and [(w.word, w.end) for w in final.words] == [
            (w.word, w.end) for w in whole.words
        ]
        assert final.confidence == pytest.approx(whole.confidence, abs=0.01)
        assert len(partials) >= len(whole.words) - 1 and not any(one.final for one in partials)


def test_pauses_end_utterances_however_the_audio_arrives(live, spoken):
    samples = talk(spoken, 3)
    raw = (soxr.resample(samples, 16_000, 44_100) * 32767).astype("<i2").tobytes()
    expected = [utterance.text for utterance, _ in spoken[:3]]
    for rate, audio, size in (
        (16_000, samples, 160),
        (16_000, samples * 2**15, 800),
        (16_000, samples, 10**9),
        (44_100, raw, 1001),
    ):
        finals = [one for one in results(live.stream(rate), audio, size) if one.final]
        assert [one.text for one in finals] == expected
        assert finals[1].words[0].start == pytest.approx(len(spoken[0][1]) / 16_000 + 2.1, abs=0.2)
    stream = live.stream()
    assert any(one.final for one in stream.feed(samples[: len(spoken[0][1]) + 24_000]))


def test_silence_gives_nothing_and_holds_nothing(live):
    stream = live.stream()
    assert not stream.feed(np.zeros(60 * 16_000)) and stream.feeding.frames < 600
    assert not stream.finish() and not live.stream().finish()
    with pytest.raises(SenoneError, match="finished"):
        stream.feed(b"")


def test_a_stream_with_a_grammar_rejects_other_speech(live_run, spoken, tmp_path):
    (path := tmp_path / "home.jsgf").write_text(HOME)
    own, chosen = senone.Recognizer.load(live_run, grammar=path), [spoken[n] for n in (0, 4, 2)]
    hiss = talk([(None, np.zeros(0, np.float32))], 1)
    audio = talk([(u, np.append(samples, hiss)) for u, samples in chosen], 3)
    finals = [one for one in results(own.stream(), audio, 1600) if one.final]
    assert [(one.intent, one.accepted) for one in finals] == [
        ("switch", True),
        (None, False),
        ("timer", True),
    ]


def test_a_model_that_cannot_stream_says_all_that_prevents_it(recognizer):
    with pytest.raises(SenoneError, match=r"frontend .* normalize: running.* gmm .* adapt: none"):
        recognizer.stream()


@pytest.mark.parametrize("kind", ["RAW", "WAV", "FLAC"])
def test_listen_reads_stdin(cli, live_run, spoken, monkeypatch, kind):
    samples = talk(spoken, 2)
    samples = np.column_stack([samples, samples]) if kind == "WAV" else samples
    soundfile.write(file := io.BytesIO(), samples, 16_000, "PCM_16", format=kind)
    monkeypatch.setattr(
        "sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(file.getvalue())))
    )
    code, out, err = cli("listen", live_run, "--partial")
    if kind == "FLAC":
        assert code == 1 and "neither raw audio nor WAV" in err
        return
    rows = [*map(json.loads, out.splitlines())]
    assert [row["text"] for row in rows if row["final"]] == [u.text for u, _ in spoken[:2]]
    assert not rows[0]["final"]


def test_a_microphone_is_read_at_its_own_rate(monkeypatch):
    def open_stream(callback, **options):
        callback(memoryview(b"ab"), 1, None, None)
        return mock.MagicMock()

    device = {
        "query_devices": lambda *_: {"default_samplerate": 48_000.0},
        "RawInputStream": open_stream,
    }
    monkeypatch.setitem(sys.modules, "sounddevice", types.SimpleNamespace(**device))
    chunks, rate = from_microphone(None)
    assert (next(chunks), rate) == (b"ab", 48_000)
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    with pytest.raises(SenoneError, match="pip install sounddevice"):
        from_microphone(None)
