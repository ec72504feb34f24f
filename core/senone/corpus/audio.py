"""Any recording as mono samples at the rate that a model takes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from senone.errors import SenoneError, counted
from senone.interfaces import Array, Audio, Floats, FrameStream, Place

from .recordings import BLOCK, SOUNDFILE_SUFFIXES, containers, open_recording, require_rate

MOST_CHANNELS = 64
RATE_SAMPLE = 50
SAME_SOURCE = 0.5
"""Channels that correlate this strongly, in either phase, hold the same sound."""
LOUDEST_FLOAT = 16.0
"""Floats above this were written on the scale of 16-bit integers."""


@dataclass(frozen=True)
class AudioInfo:
    sample_rate: int
    duration: float | None
    """The seconds in the chosen stretch, by the header. None if only decoding would tell."""


@cache
def audio_suffixes() -> frozenset[str]:
    """The lower-case suffixes, with their dots, that mark a file as audio."""
    return SOUNDFILE_SUFFIXES.union(*(container.suffixes for container in containers()))


def probe(audio: Audio) -> AudioInfo:
    with open_recording(audio) as recording:
        ends = [end for end in (audio.end, recording.duration) if end is not None]
        return AudioInfo(recording.sample_rate, max(min(ends) - audio.start, 0) if ends else None)


def duration(audio: Audio) -> float:
    """From the header where it says; an empty stretch is read, to learn why it is empty."""
    info = probe(audio)
    return info.duration or sum(map(len, read_blocks(audio, info.sample_rate))) / info.sample_rate


def readable_duration(audio: Audio) -> float:
    """0 for one with a fault, which is named when it is read."""
    if audio.end is not None:
        return audio.end - audio.start
    try:
        return duration(audio)
    except SenoneError:
        return 0.0


def usual_rate(recordings: Sequence[Audio]) -> int:
    """The commonest sample rate in a sample of the recordings."""
    rates: Counter[int] = Counter()
    for audio in recordings[:: max(len(recordings) // RATE_SAMPLE, 1)]:
        with suppress(SenoneError):  # It is named when its features are made.
            rates[probe(audio).sample_rate] += 1
    return max(sorted(rates), key=rates.__getitem__, default=16000)


def read_blocks(audio: Audio, rate: int) -> Iterator[Floats]:
    """Consecutive blocks of (samples,) in [-1, 1], none of them empty."""
    with open_recording(audio) as recording:
        first = round(audio.start * recording.sample_rate)
        blocks = _stretch(recording.blocks(first), audio, recording.sample_rate, first)
        yield from _resampled(_mono(blocks), recording.sample_rate, rate)


def read_audio(audio: Audio, rate: int) -> Floats:
    return _joined(read_blocks(audio, rate))


def conform(samples: ArrayLike, sample_rate: int, rate: int) -> Floats:
    """What `read_audio` gives, from (samples,), (samples, channels) or (channels, samples)."""
    require_rate(sample_rate)
    array = _in_columns(samples, 0)
    blocks = (_as_floats(array[at : at + BLOCK]) for at in range(0, len(array), BLOCK))
    return _joined(_resampled(_mono(blocks), sample_rate, rate))


def _in_columns(samples: ArrayLike, usual_channels: int) -> Array:
    """(samples, channels). Time is the longer axis, unless both could be `usual_channels`."""
    array = np.asarray(samples)
    if array.dtype.kind not in "iuf" or array.ndim not in (1, 2):
        raise SenoneError(
            "Samples must be numbers in one or two dimensions, "
            f"but these are {array.dtype} of shape {array.shape}."
        )
    array = array.reshape(len(array), -1) if array.size else np.zeros((0, 0))
    if array.shape[1] > max(array.shape[0], usual_channels):
        array = array.T
    if array.shape[1] > MOST_CHANNELS:
        raise SenoneError(f"An array of shape {array.shape} has too many channels to be audio.")
    return array


class Arrivals:
    """What `conform` gives, for chunks of (samples,), (samples, channels) or 16-bit bytes."""

    def __init__(self, sample_rate: int, rate: int) -> None:
        require_rate(sample_rate)
        self.mono, self.resample = _Mixer(), _resampler(sample_rate, rate)
        self.odd_byte = b""

    def __call__(self, chunk: ArrayLike | bytes, is_last: bool) -> Floats:
        if isinstance(chunk, bytes | bytearray | memoryview):
            received = self.odd_byte + chunk
            count = len(received) // 2
            chunk, self.odd_byte = np.frombuffer(received, "<i2", count), received[2 * count :]
        if not (array := _in_columns(chunk, 2)).size:
            return self.resample(_joined([]), is_last)
        return self.resample(self.mono(_as_floats(array)), is_last)


def _as_floats(block: Array) -> Floats:
    floats = block.astype(np.float32)
    if block.dtype.kind != "f":
        # No recorder writes 64 bits: that is what a list of 16-bit values becomes.
        floats /= 2.0 ** (15 if block.itemsize == 8 else 8 * block.itemsize - 1)
    return floats - 1 if block.dtype.kind == "u" else floats


def _joined(blocks: Iterable[Floats]) -> Floats:
    return np.concatenate([np.zeros(0, np.float32), *blocks])


def _stretch(blocks: Iterable[Floats], audio: Audio, rate: int, first: int) -> Iterator[Floats]:
    """The chosen channel up to the chosen end, from blocks that begin at sample `first`."""
    place, position = Place(audio.path), first
    last = None if audio.end is None else round(audio.end * rate)
    for block in blocks:
        if audio.channel is not None:
            if not 0 <= audio.channel < block.shape[1]:
                raise SenoneError(
                    f"There is no channel {audio.channel}: this recording has "
                    f"{counted(block.shape[1], 'channel')}, counted from 0.",
                    place,
                )
            block = block[:, audio.channel, None]
        yield block if last is None else block[: last - position]
        position += len(block)
        if last is not None and position >= last:
            return
    if position == first and first > 0:
        raise SenoneError(
            f"The segment starts at {audio.start:g} s, after the end of this recording.", place
        )


def _mono(blocks: Iterable[Floats]) -> Iterator[Floats]:
    return map(_Mixer(), filter(len, blocks))


class _Mixer:
    """The mean of the channels, with those in opposite phase turned over so as not to cancel."""

    def __init__(self) -> None:
        self.full_scale = 1.0
        self.covariance, self.signs = np.zeros((0, 0)), np.ones(0, np.float32)

    def __call__(self, block: Floats) -> Floats:
        peak, channels = float(np.abs(block).max()), block.shape[1]
        if not np.isfinite(peak):
            raise SenoneError("The audio holds samples that are NaN or infinite.")
        self.full_scale = max(self.full_scale, peak, 2.0**15 if peak > LOUDEST_FLOAT else 1.0)
        if channels == 1:
            return block[:, 0] / np.float32(self.full_scale)
        if channels != len(self.signs):
            self.covariance = np.zeros((channels, channels))
            self.signs = np.ones(channels, np.float32)
        centred = block - block.mean(axis=0, dtype=np.float64)
        self.covariance += centred.T @ centred
        _match_phases(self.signs, self.covariance)
        return block @ (self.signs / np.float32(channels * self.full_scale))


def _match_phases(signs: Floats, covariance: Array) -> None:
    """Give each channel the sign at which it adds to those before it, if it is related to them."""
    for channel in range(1, len(signs)):
        before = signs[:channel]
        shared = before @ covariance[:channel, channel]
        power = before @ covariance[:channel, :channel] @ before
        if shared**2 > SAME_SOURCE**2 * abs(power) * covariance[channel, channel]:
            signs[channel] = np.sign(shared)


def _resampled(blocks: Iterable[Floats], source_rate: int, rate: int) -> Iterator[Floats]:
    resample = _resampler(source_rate, rate)
    yield from filter(len, (resample(block, False) for block in blocks))
    yield from filter(len, [resample(_joined([]), True)])


def _resampler(source_rate: int, rate: int) -> FrameStream:
    """It carries the filter's state and phase across the edges of blocks."""
    if source_rate == rate:
        return lambda block, is_last: block
    import soxr

    stream = soxr.ResampleStream(source_rate, rate, 1, dtype="float32")
    return lambda block, is_last: stream.resample_chunk(block, last=is_last).clip(-1, 1)
