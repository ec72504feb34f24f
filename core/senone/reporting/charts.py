"""The report's pictures, each as a data URL. None holds a user's text."""

import base64
import io
from collections.abc import Mapping, Sequence

import numpy as np
import soundfile
from matplotlib import image
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from senone.interfaces import Array, Floats

RATE, WINDOW, HOP, RANGE_DB = 16_000, 400, 160, 65
Lines = Mapping[str, tuple[Sequence[float] | Array, Sequence[float] | Array]]


def chart(lines: Lines, across: str, up: str, reference: Lines | None = None) -> str:
    figure = Figure((4.6, 3.1))
    figure.subplots_adjust(0.18, 0.16, 0.97, 0.96)
    axes = figure.subplots()
    for name, (xs, ys) in lines.items():
        axes.plot(xs, ys, label=name, marker="o" * (len(xs) < 15), markersize=4)
    for name, (xs, ys) in (reference or {}).items():
        axes.plot(xs, ys, "--", label=name, color="grey", linewidth=1)
    axes.set(xlabel=across, ylabel=up)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    if len(lines) + len(reference or ()) > 1:
        axes.legend(frameon=False, fontsize="small")
    figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
    return _url("image/svg+xml", file)


def spectrogram(samples: Floats) -> str:
    emphasised = np.pad(np.diff(samples, prepend=0), WINDOW // 2)
    frames = np.lib.stride_tricks.sliding_window_view(emphasised, WINDOW)[::HOP]
    decibels = 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(WINDOW))) + 1e-9).T
    limits = decibels.max() - RANGE_DB, decibels.max()
    image.imsave(file := io.BytesIO(), decibels, *limits, "magma", "jpeg", "lower")
    return _url("image/jpeg", file)


def sound(samples: Floats) -> str:
    """Brought to a level that can be heard."""
    louder = samples * (0.7 / max(float(np.abs(samples).max()), 0.01))
    soundfile.write(file := io.BytesIO(), louder, RATE, format="MP3")
    return _url("audio/mpeg", file)


def _url(kind: str, file: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
