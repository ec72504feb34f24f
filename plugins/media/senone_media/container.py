"""Decoding a file's first audio track with FFmpeg's libraries."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from senone.errors import SenoneError
from senone.interfaces import Container, Floats, Place

if TYPE_CHECKING:
    from av import AudioStream
    from av.container import InputContainer

# No playlists, which would open other files. The last three are for what libsndfile refuses in
# its own formats, such as SPHERE compressed with Shorten.
LIMITS = {"format_whitelist": "mov,matroska,aac,nistsphere,mp3,ogg", "protocol_whitelist": "file"}
LEAD_IN = 0.5
"""Seconds decoded before a segment, for the decoder to settle."""
BLOCK = 1 << 17


class Media(Container):
    suffixes = frozenset({".m4a", ".m4b", ".mp4", ".mov", ".webm", ".weba", ".mkv", ".mka", ".aac"})

    def sample_rate(self, path: Path) -> int:
        with _first_track(path) as (_, track):
            return track.rate

    def duration(self, path: Path) -> float | None:
        with _first_track(path) as (file, _):
            return file.duration / 1e6 if file.duration else None

    def blocks(self, path: Path, start: float) -> Iterator[Floats]:
        with _first_track(path) as (file, track):
            found = False
            for block in _decode(file, track, start):
                found = True
                yield block
            if not found and not start and file.duration:
                raise SenoneError("This recording is cut short: it has no samples.", Place(path))


@contextmanager
def _first_track(path: Path) -> Iterator[tuple["InputContainer", "AudioStream"]]:
    import av  # Slow, and listing a folder needs only the suffixes.

    try:
        with av.open(f"file:{path}", options=LIMITS, metadata_errors="ignore") as file:
            tracks = file.streams.audio
            if not tracks or not tracks[0].codec_context or not tracks[0].rate:
                raise SenoneError("This file has no audio track that can be read.", Place(path))
            yield file, tracks[0]
    except (av.FFmpegError, ValueError) as error:  # The latter: a format that changes midway.
        cause = getattr(error, "strerror", error)
        message = f"This is not audio, or is damaged or cut short ({cause})."
        raise SenoneError(message, Place(path)) from None


def _decode(file: "InputContainer", track: "AudioStream", start: float) -> Iterator[Floats]:
    from av import AudioFifo, AudioResampler

    rate, skip = track.rate, round(start * track.rate)
    origin = None
    if start > LEAD_IN and track.time_base:
        opening = next(file.decode(track), None)
        if opening is None:
            return
        origin = opening.time or 0.0
        file.seek(int((origin + start - LEAD_IN) / track.time_base), stream=track)
    to_floats, waiting = AudioResampler("flt", rate=rate), AudioFifo()

    def take() -> Iterator[Floats]:
        nonlocal skip
        if frame := waiting.read():
            block = np.asarray(frame.to_ndarray(), np.float32).reshape(frame.samples, -1)
            if skip < len(block):
                yield block[skip:]
            skip = max(skip - len(block), 0)

    for frame in file.decode(track):
        if origin is not None:
            skip, origin = max(round((origin + start - (frame.time or 0)) * rate), 0), None
        frame.pts = None
        for converted in to_floats.resample(frame):
            waiting.write(converted)
        if waiting.samples >= BLOCK:
            yield from take()
    yield from take()
