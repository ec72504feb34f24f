import kaldi_native_fbank as knf
import numpy as np
import pytest

from senone.context import delta_matrix, splice
from senone.errors import SenoneError
from senone.plugins import installed


def frontend(name, rate=16000, **options):
    entry = installed().find("frontend", name)
    created = entry.create(entry.registration.options(**options))
    created.configure(rate)
    return created


def features(made, *recordings):
    return [*made.finish([made.extract(samples) for samples in recordings])]


def babble(seed, rate=16000, seconds=3):
    """Coloured noise in bursts, as speech comes."""
    rng, count = np.random.default_rng(seed), int(rate * seconds)
    bursts = 0.002 + np.maximum(np.sin(np.arange(count) * 9 / rate), 0) ** 2
    return (0.05 * bursts * np.convolve(rng.normal(size=count), rng.random(5), "same")).astype("f4")


@pytest.mark.parametrize("rate", [8000, 16000, 22050])
@pytest.mark.parametrize(("name", "bins"), [("fbank", 40), ("mfcc", 23)])
def test_values_match_kaldi_native_fbank(name, bins, rate):
    samples = babble(0, rate) + np.float32(0.01)
    options = knf.FbankOptions() if name == "fbank" else knf.MfccOptions()
    options.frame_opts.dither, options.frame_opts.samp_freq = 0, rate
    options.mel_opts.num_bins, options.use_energy = bins, False
    peer = (knf.OnlineFbank if name == "fbank" else knf.OnlineMfcc)(options)
    peer.accept_waveform(rate, (samples * 32768).tolist())
    peer.input_finished()
    expected = np.array([peer.get_frame(frame) for frame in range(peer.num_frames_ready)])
    (found,) = features(frontend(name, sample_rate=rate, level=False, normalize="none"), samples)
    np.testing.assert_allclose(found, expected, atol=5e-3)


def test_deltas_are_the_slope_and_curvature_of_a_parabola():
    time = np.arange(20, dtype=np.float32)
    found = splice((3 * time**2)[:, None], 4) @ delta_matrix(1, 2, 4)
    expected = np.column_stack([3 * time**2, 6 * time, np.full(20, 6)])
    np.testing.assert_allclose(found[4:-4], expected[4:-4], atol=1e-3)


def test_splicing_repeats_edges_and_never_crosses_utterances():
    frames = np.random.default_rng(0).normal(size=(16, 2)).astype(np.float32)
    expected = [
        np.pad(part, ((2, 2), (0, 0)), "edge")[at : at + 5].ravel()
        for part in np.split(frames, [1, 4])
        for at in range(len(part))
    ]
    np.testing.assert_array_equal(splice(frames, 2, np.array([1, 0, 3, 12], np.int32)), expected)


@pytest.mark.parametrize("name", ["fbank", "mfcc"])
def test_gain_and_dc_offset_change_nothing(name):
    samples, made = babble(1), frontend(name)
    (quiet,) = features(made, samples * np.float32(10**-1.5) + np.float32(0.01))
    np.testing.assert_allclose(quiet, features(made, samples)[0], atol=0.02)


def test_a_speakers_frames_get_zero_mean_and_unit_variance():
    made = frontend("mfcc", level=False, variance=True)
    recordings = [babble(seed) * (seed + 1) for seed in range(30)]
    made.fit([*map(made.extract, recordings)])
    frames = np.concatenate(features(made, *recordings))
    np.testing.assert_allclose(frames.mean(axis=0), 0, atol=0.02)
    np.testing.assert_allclose(frames.std(axis=0), 1, atol=0.02)


def test_silence_around_speech_does_not_move_its_features():
    samples, made = babble(2), frontend("mfcc")
    (padded,) = features(made, np.pad(samples, 160_000))
    np.testing.assert_allclose(padded[1000:1298], features(made, samples)[0], atol=0.3)


@pytest.mark.parametrize(("count", "frames"), [(0, 0), (399, 0), (640, 2), (16000, 98)])
def test_short_or_silent_clips_give_finite_frames_of_the_declared_size(count, frames):
    made = frontend("mfcc", deltas=2, splice=1, variance=True)
    (found,) = features(made, np.zeros(count, np.float32))
    assert found.shape == (frames, made.size) == (frames, 117)
    assert np.isfinite(found).all()


def test_the_rate_follows_the_corpus_up_to_16_khz():
    assert [frontend("mfcc", rate).sample_rate for rate in (8000, 44100)] == [8000, 16000]


def test_a_band_above_the_audio_is_refused():
    with pytest.raises(SenoneError, match="does not fit audio at 8000 Hz"):
        frontend("fbank", 8000, high_hz=7600)
