from pathlib import Path

import numpy as np
import pytest
import soundfile

from networks import make
from senone import SenoneError
from senone.corpus.perturbation import Perturbation
from senone.corpus.speakers import by_speaker
from senone.interfaces import Audio, Place, Utterance

RATE = 8000
TONE = (0.1 * np.sin(2 * np.pi * 500 * np.arange(RATE) / RATE)).astype(np.float32)


def perturbed(name, copy, samples=TONE, seed=0, **options):
    chance = np.random.default_rng(seed)
    return make("augmentation", name, **options).perturb(samples, RATE, copy, chance)


def pitch(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)


def decibels(samples, reference):
    return 10 * np.log10(samples.var() / reference.var())


@pytest.mark.parametrize(("copy", "factor"), [(0, 1), (1, 0.9), (2, 1.1), (4, 0.9)])
def test_speed_changes_length_and_pitch_together(copy, factor):
    changed = perturbed("speed", copy)
    assert len(changed) == pytest.approx(RATE / factor, abs=1)
    assert pitch(changed) == pytest.approx(500 * factor, abs=1)


def test_volume_spans_its_range_and_clips():
    gains = [
        decibels(perturbed("volume", 0, seed=seed, gain_db=(3, -12)), TONE) for seed in range(50)
    ]
    assert -12 <= min(gains) < -10 and 1 < max(gains) <= 3
    assert np.abs(perturbed("volume", 0, gain_db=(40, 40))).max() == 1


def test_noise_is_added_at_the_ratio_asked_for_but_not_to_the_first_copy():
    assert decibels(TONE, perturbed("noise", 1, snr_db=(15, 15)) - TONE) == pytest.approx(
        15, abs=0.01
    )
    assert np.array_equal(perturbed("noise", 0), TONE)
    assert not perturbed("noise", 1, 0 * TONE).any()


@pytest.mark.parametrize("seconds", [0.3, 5])
def test_recorded_noise_is_resampled_and_fitted_to_the_utterance(tmp_path, seconds):
    hum = np.sin(2 * np.pi * 1200 * np.arange(int(seconds * 44100)) / 44100)
    soundfile.write(tmp_path / "Hum.WAV", 0.5 * hum, 44100)
    (tmp_path / "notes.txt").write_text("a fan")
    added = perturbed("noise", 1, recordings=tmp_path, snr_db=(6, 6)) - TONE
    assert (pitch(added), decibels(TONE, added)) == pytest.approx((1200, 6), abs=0.1)


def test_a_folder_without_noise_is_an_error(tmp_path):
    with pytest.raises(SenoneError, match="no audio in this folder"):
        make("augmentation", "noise", recordings=tmp_path)


@pytest.mark.parametrize("frames", [1, 7, 300])
def test_specaugment_masks_whole_bands_and_stretches_with_the_mean(frames):
    widths = set()
    for seed in range(30):
        chance = np.random.default_rng(seed)
        features = chance.normal(size=(frames, 40)).astype("f4")
        masked = features.copy()
        make("augmentation", "specaugment", bands=1).distort(masked, 100, chance)
        is_mean = masked == features.mean(axis=0)
        bands, gaps = is_mean.all(axis=0), is_mean.all(axis=1)
        assert np.array_equal(masked[~gaps][:, ~bands], features[~gaps][:, ~bands])
        widths.add(bands.sum())
    assert frames < 300 or (max(widths) == 8 and gaps.sum() <= 30)


@pytest.mark.parametrize("speaker", ["s", None])
def test_each_copy_of_a_voice_is_its_own_speaker_and_repeats_by_seed(speaker):
    originals = [
        Utterance(n, Audio(Path(n)), "", speaker and n[0], Place("x")) for n in ("a1", "a2", "b1")
    ]
    listed = [make("augmentation", name) for name in ("speed", "noise")]
    copies = Perturbation(listed, 1, "key").copies(originals)
    assert (len({u.id for u in copies}), len(by_speaker(copies))) == (9, 6 if speaker else 9)
    first, again, other = (
        Perturbation(listed, seed, "key").apply(copies[-1], TONE, RATE) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_skew_is_an_affine_map_of_about_the_strength_asked_for():
    rng, skew, moves = np.random.default_rng(0), make("augmentation", "skew", strength=0.2), []
    for _ in range(100):
        before = (5 + 3 * rng.normal(size=(50, 8))).astype(np.float32)
        skew.distort(after := before.copy(), 100, rng)
        _, residuals, *_ = np.linalg.lstsq(np.column_stack([before, np.ones(50)]), after)
        assert residuals.max() < 1e-6
        moves.append(np.sqrt(np.mean((after - before) ** 2)) / 3)
    assert np.mean(moves) == pytest.approx(0.2, rel=0.25)
