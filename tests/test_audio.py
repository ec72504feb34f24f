import shlex
import struct
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
import soundfile

from senone.corpus.audio import AudioInfo, audio_suffixes, conform, probe, read_audio, read_blocks
from senone.errors import SenoneError
from senone.interfaces import Audio

RATE = 16000


def sweep(seconds=1.0, rate=RATE):
    """A rising tone, so that a shift in time shows as a difference."""
    time = np.arange(round(seconds * rate)) / rate
    return (0.4 * np.sin(2 * np.pi * (200 + 400 * time / seconds) * time)).astype(np.float32)


def noise(seconds=1.0, seed=0):
    return np.random.default_rng(seed).uniform(-0.3, 0.3, round(seconds * RATE)).astype(np.float32)


def write(path, samples, rate=RATE, **how):
    soundfile.write(path, samples, rate, **how)
    return path


def encode(path, samples, rate, codec, **options):
    with av.open(str(path), "w", options=options) as file:
        track = file.add_stream(codec, rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = rate, 0
        file.mux(track.encode(frame) + track.encode(None))
    return path


def read(path, **stretch):
    return read_audio(Audio(path, **stretch), RATE)


def difference(found, expected):
    """The error's level against the signal's."""
    return np.linalg.norm(found[: len(expected)] - expected) / np.linalg.norm(expected)


def failure(path, **stretch):
    with pytest.raises(SenoneError) as caught:
        read(path, **stretch)
    [problem] = caught.value.problems
    assert problem.place.file == path
    return problem.message


@pytest.mark.parametrize(
    ("name", "how", "tolerance"),
    [
        *[("a.wav", {"subtype": each}, 1e-3) for each in ("PCM_16", "PCM_24", "PCM_32", "FLOAT")],
        *[("a.wav", {"subtype": each}, 0.03) for each in ("PCM_U8", "ULAW", "ALAW")],
        ("a.flac", {}, 1e-3),
        ("a.sph", {"format": "NIST"}, 1e-3),
        ("a.raw", {"format": "FLAC"}, 1e-3),
        ("a.mp3", {}, 0.1),
        ("a.ogg", {}, 0.1),
        ("a.opus", {"format": "OGG", "subtype": "OPUS"}, 0.1),
    ],
)
def test_every_encoding_gives_the_same_samples(tmp_path, name, how, tolerance):
    path = write(tmp_path / name, sweep(3), **how)
    samples = read(path)
    assert (samples.dtype, samples.shape) == (np.float32, (3 * RATE,))
    assert difference(samples, sweep(3)) < tolerance
    assert difference(read(path, start=1.5, end=2.0), samples[24000:32000]) < tolerance


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.webm", "libopus")])
def test_containers_give_the_same_samples_and_segments(tmp_path, name, codec):
    path = encode(tmp_path / name, sweep(4, 48000), 48000, codec)
    assert path.suffix in audio_suffixes()
    assert probe(Audio(path)) == AudioInfo(48000, pytest.approx(4, abs=0.05))
    assert difference(read(path), sweep(4)) < 0.1
    segment = read(path, start=2.5, end=3.0)
    assert len(segment) == 8000
    # WebM counts time in milliseconds.
    assert min(difference(segment, sweep(4)[at : at + 8000]) for at in range(39984, 40017)) < 0.15
    assert "after the end" in failure(path, start=9.0)


def test_a_container_is_read_under_the_wrong_suffix(tmp_path):
    path = encode(tmp_path / "a.webm", sweep(1, 48000), 48000, "libopus")
    assert difference(read(path.rename(tmp_path / "a.wav")), sweep()) < 0.1


def test_a_playlist_does_not_open_the_files_it_lists(tmp_path):
    encode(tmp_path / "other.m4a", sweep(), RATE, "aac")
    (tmp_path / "list.m4a").write_text("ffconcat version 1.0\nfile other.m4a\n")
    assert "not audio" in failure(tmp_path / "list.m4a")


@pytest.mark.parametrize("rate", [8000, 22050, 32000, 44100, 48000])
def test_other_rates_are_resampled(tmp_path, rate):
    samples = read(write(tmp_path / "a.wav", sweep(1, rate), rate))
    assert len(samples) == RATE
    assert difference(samples, sweep()) < 0.01


def test_a_long_recording_takes_little_memory_and_does_not_drift(tmp_path):
    seconds, path = 600, tmp_path / "long.wav"
    with soundfile.SoundFile(path, "w", 22050, 1, "PCM_U8") as file:
        for _ in range(seconds):
            file.write(sweep(1, 22050))
    read(path, end=1.0)
    tracemalloc.start()
    length, last = 0, np.zeros(0)
    for block in read_blocks(Audio(path), RATE):
        length, last = length + len(block), np.concatenate([last, block])[-RATE:].copy()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert length == seconds * RATE
    assert difference(last, sweep()) < 0.03
    assert peak < 10e6


@pytest.mark.parametrize(("left", "right"), [(1, 1), (1, 0), (0, 1), (1, -1), (-0.5, 1)])
def test_stereo_is_the_mono_signal_up_to_gain(tmp_path, left, right):
    speech = np.concatenate([np.zeros(20 * RATE, np.float32), sweep()])
    stereo = np.stack([left * speech, right * speech], axis=1)
    samples = read(write(tmp_path / "a.wav", stereo, subtype="FLOAT"))
    assert np.allclose(abs(samples), abs(speech) * (abs(left) + abs(right)) / 2, atol=1e-6)


def test_an_offset_does_not_hide_opposite_phase():
    stereo = np.stack([sweep() / 10 + 0.3, 0.3 - sweep() / 10], axis=1)
    assert np.allclose(conform(stereo, RATE, RATE), sweep() / 10, atol=1e-6)


def test_a_call_keeps_both_parties_unless_a_channel_is_chosen(tmp_path):
    path = write(tmp_path / "call.wav", np.stack([sweep(), noise()], axis=1), subtype="FLOAT")
    assert np.allclose(read(path), (sweep() + noise()) / 2, atol=1e-6)
    assert np.array_equal(read(path, channel=1), noise())
    assert "has 2 channels, counted from 0" in failure(path, channel=2)


def test_a_segment_is_exact_and_stops_at_the_end_of_the_file(tmp_path):
    path = write(tmp_path / "a.wav", noise(), subtype="FLOAT")
    assert np.array_equal(read(path, start=0.25, end=0.5), noise()[4000:8000])
    assert np.array_equal(read(path, start=0.75, end=9.0), noise()[12000:])
    assert probe(Audio(path, 0.75, 9.0)) == AudioInfo(RATE, 0.25)
    assert "starts at 2 s, after the end" in failure(path, start=2.0, end=3.0)
    assert "no stretch of time" in failure(path, start=0.5, end=0.25)


def test_a_segment_is_read_from_a_codec_without_seeking(tmp_path):
    path = write(tmp_path / "a.wav", sweep(), subtype="GSM610")
    assert np.array_equal(read(path, start=0.5, end=0.75), read(path)[8000:12000])


@pytest.mark.parametrize("stated", [0, 640, 0x7FFFF000, 0xFFFFFFFF])
def test_a_wav_that_misstates_its_length_gives_all_its_samples(tmp_path, stated):
    path = write(tmp_path / "a.wav", sweep())
    expected, data = read(path), bytearray(path.read_bytes())
    struct.pack_into("<I", data, 4, min(stated + 36, 0xFFFFFFFF))
    struct.pack_into("<I", data, 40, stated)
    path.write_bytes(data)
    assert np.array_equal(read(path), expected)
    assert probe(Audio(path)).duration == 1


def test_tags_after_the_samples_are_not_taken_for_sound(tmp_path):
    path = write(tmp_path / "a.wav", sweep())
    path.write_bytes(path.read_bytes() + b"LIST" + struct.pack("<I", 40) + b"INFO" + bytes(36))
    assert len(read(path)) == RATE


def test_a_flac_that_states_no_length_gives_all_its_samples(tmp_path):
    path = write(tmp_path / "a.flac", sweep())
    expected, data = read(path), bytearray(path.read_bytes())
    data[22:26] = bytes(4)
    path.write_bytes(data)
    assert np.array_equal(read(path), expected)
    assert np.array_equal(read(path, start=0.5), expected[8000:])
    assert probe(Audio(path)).duration is None


def test_a_variable_rate_mp3_without_a_header_is_read_to_its_end(tmp_path, capfd):
    loud_then_quiet = np.concatenate([noise(), np.zeros(8 * RATE, np.float32), sweep()])
    path = write(tmp_path / "a.mp3", loud_then_quiet, bitrate_mode="VARIABLE", compression_level=0)
    data = path.read_bytes()
    path.write_bytes(data[data.index(data[:2], 4) :])
    assert soundfile.info(path).duration < 9
    samples = read(path)
    assert 10 <= len(samples) / RATE < 10.2
    assert difference(read(path, start=9.25, end=9.75), samples[148000:156000]) < 0.01
    assert capfd.readouterr().err == ""


def test_mp3_files_joined_end_to_end_are_read_whole(tmp_path):
    path = write(tmp_path / "a.mp3", noise(2))
    path.write_bytes(path.read_bytes() * 2)
    assert 4 <= len(read(path)) / RATE < 4.3


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.ogg", "a.mp3", "a.aiff"])
@pytest.mark.parametrize("share", [0.002, 0.05, 0.6])
def test_a_file_cut_short_gives_what_is_there_or_says_so(tmp_path, name, share):
    path = write(tmp_path / name, noise(4))
    whole, data = read(path), path.read_bytes()
    path.write_bytes(data[: int(len(data) * share)])
    try:
        samples = read(path)
    except SenoneError as error:
        assert "cut short" in str(error) or "not audio" in str(error)
    else:
        assert len(samples) > 0
        assert np.allclose(samples, whole[: len(samples)], atol=1e-4)


@pytest.mark.parametrize(
    ("format", "kept"), [("WAV", 44), ("AIFF", 54), ("NIST", 1024), ("OGG", 4000)]
)
def test_a_file_cut_after_its_header_is_not_an_empty_clip(tmp_path, format, kept):
    path = write(tmp_path / "a", noise(), format=format)
    path.write_bytes(path.read_bytes()[:kept])
    assert "cut short" in failure(path)


@pytest.mark.parametrize("name", ["a.wav", "a.aiff", "a.ogg"])
@pytest.mark.parametrize("length", [0, 1920])
def test_an_empty_or_tiny_clip_is_no_error(tmp_path, name, length):
    assert len(read(write(tmp_path / name, np.zeros(length), 48000))) == length // 3


def test_what_cannot_be_read_is_named_with_its_cause(tmp_path):
    (tmp_path / "page.mp3").write_text("<html>Not found</html>" * 20)
    (tmp_path / "nothing.wav").touch()
    assert "not audio" in failure(tmp_path / "page.mp3")
    assert "0 bytes" in failure(tmp_path / "nothing.wav")
    assert "No such file" in failure(tmp_path / "missing.m4a")
    assert "NaN" in failure(write(tmp_path / "nan.wav", np.array([0, np.nan]), subtype="FLOAT"))


def test_floats_beyond_full_scale_are_scaled_rather_than_clipped(tmp_path):
    path = write(tmp_path / "a.wav", sweep() * 32768, subtype="FLOAT")
    assert np.allclose(read(path), sweep())


def test_a_command_supplies_the_audio(tmp_path):
    path, listing = write(tmp_path / "a.flac", sweep()), tmp_path / "wav.scp"
    script = "import sys; sys.stdout.buffer.write(open(sys.argv[1], 'rb').read())"
    command = shlex.join([sys.executable, "-c", script, str(path)])
    assert np.array_equal(read(listing, command=command), read(path))
    assert np.array_equal(read(listing, command=command, start=0.5), read(path)[8000:])
    assert "status 3. no disk" in failure(listing, command="echo no disk >&2; exit 3")
    assert "printed nothing" in failure(listing, command="true")


def test_threads_read_what_one_thread_does(tmp_path):
    paths = [write(tmp_path / f"{n}.flac", noise(0.2, seed=n), 8000) for n in range(20)]
    with ThreadPoolExecutor(4) as pool:
        assert all(map(np.array_equal, pool.map(read, paths), map(read, paths)))


@pytest.mark.parametrize(
    "samples",
    [
        sweep().astype(np.float64),
        sweep().tolist(),
        (sweep() * 2**15).astype(np.int16),
        (sweep() * 2**15).astype(np.int16).tolist(),
        (sweep() * 2**31).astype(np.int32),
        (sweep() * 128 + 128.5).astype(np.uint8),
        sweep()[None],
        np.stack([sweep(), sweep()]),
        np.stack([sweep(), -sweep()], axis=1),
    ],
)
def test_arrays_of_any_type_and_shape_conform(samples):
    conformed = conform(samples, RATE, RATE)
    assert (conformed.dtype, conformed.shape) == (np.float32, (RATE,))
    assert difference(conformed, sweep()) < 0.01


def test_arrays_are_resampled_and_checked():
    assert difference(conform(sweep(1, 44100), 44100, RATE), sweep()) < 0.01
    assert len(conform([], 8000, RATE)) == 0
    for samples, cause in [([0, np.nan], "NaN"), (["a"], "numbers"), (np.eye(99), "channels")]:
        with pytest.raises(SenoneError, match=cause):
            conform(samples, RATE, RATE)
