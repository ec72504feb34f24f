"""Mel spectra on a PyTorch device. Nothing imports this until one is asked for."""

from collections.abc import Sequence

import numpy as np
import torch

from senone.interfaces import Floats

from .mel import PRE_EMPHASIS, MelSpectrum

FRAMES_AT_ONCE = 1 << 16


def all_energies(spectrum: MelSpectrum, recordings: Sequence[Floats], device: str) -> list[Floats]:
    """What `spectrum.energies` gives for each."""
    lengths = np.array([*map(len, recordings)])
    counts = np.array([*map(spectrum.count, lengths)])
    if not counts.any():
        return [*map(spectrum.energies, recordings)]
    firsts = np.cumsum(lengths) - lengths - (np.cumsum(counts) - counts) * spectrum.shift
    starts = np.repeat(firsts, counts) + np.arange(counts.sum()) * spectrum.shift
    samples = torch.as_tensor(np.concatenate(recordings, dtype=np.float32), device=device)
    windows = samples.unfold(0, len(spectrum.window), 1)
    window, filters = map(samples.new_tensor, (spectrum.window, spectrum.filters))
    energies = []
    for own in torch.split(torch.as_tensor(starts, device=device), FRAMES_AT_ONCE):
        frames = windows[own]
        frames -= frames.mean(dim=1, keepdim=True)
        # What rolls round to the first sample does not count, as the window is zero there.
        frames = (frames - float(PRE_EMPHASIS) * frames.roll(1, dims=1)) * window
        parts = torch.view_as_real(torch.fft.rfft(frames, spectrum.fft_size)).flatten(1)
        energies.append(parts.square() @ filters)
    return np.split(torch.cat(energies).cpu().numpy(), np.cumsum(counts[:-1]))
