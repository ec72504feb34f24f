"""Opening a recording: with libsndfile, through a container plugin, or by running a command."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from io import FileIO
from pathlib import Path
from typing import IO

import soundfile

from senone.errors import SenoneError
from senone.interfaces import Audio, Container, Floats, Place
from senone.plugins import installed

from .headers import EndlessMp3, corrected_wav, is_empty_clip, mp3_stated_share

BLOCK = 1 << 18
"""Samples decoded at a time."""
SOUNDFILE_SUFFIXES = frozenset({
    ".wav", ".wave", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".sph", ".nist",
    ".aif", ".aiff", ".aifc", ".au", ".caf", ".w64", ".rf64",
})  # fmt: skip
LOWEST_RATE, HIGHEST_RATE = 1000, 768_000
UNKNOWN_LENGTH = 1 << 62
LATEST = 1e12
"""In seconds. The number of any earlier sample fits 64 bits."""
LONGEST_TAG = 4096
MP3_LEAD_IN = 16384
"""An MP3 frame draws on earlier ones, so decoding starts this many samples early."""


@dataclass(frozen=True)
class Recording:
    sample_rate: int
    duration: float | None
    blocks: Callable[[int], Iterator[Floats]]
    """Blocks of (samples, channels), from a sample to the end."""


@cache
def containers() -> tuple[Container, ...]:
    return tuple(container for _, container in installed().create_all("container"))


def require_rate(rate: float) -> None:
    """Resampling from a tiny rate would fill the memory."""
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise SenoneError(
            f"The sample rate is {rate:,}. A rate is from {LOWEST_RATE:,} to {HIGHEST_RATE:,}"
            " samples a second."
        )


@contextmanager
def open_recording(audio: Audio) -> Iterator[Recording]:
    """Open the whole of a recording. Any fault, here or in the block, names the file."""
    try:
        if not 0 <= audio.start <= (audio.start if audio.end is None else audio.end) < LATEST:
            raise SenoneError(f"From {audio.start:g} s to {audio.end} s is no stretch of time.")
        with ExitStack() as stack:
            if audio.command is None:
                path = audio.path
            elif audio.start or audio.end is not None:
                output = _recent_output(audio.command)
                path = Path(output.name)
            else:
                path = Path(stack.enter_context(_output(audio.command)).name)
            recording = _open(path, audio.end, stack)
            require_rate(recording.sample_rate)
            yield recording
    except OSError as error:
        raise SenoneError(f"Cannot read this file: {error.strerror}.", Place(audio.path)) from None
    except soundfile.LibsndfileError as error:
        message = f"This recording is damaged or cut short ({_cause(error)})."
        raise SenoneError(message, Place(audio.path)) from None
    except SenoneError as error:
        raise SenoneError(replace(p, place=Place(audio.path)) for p in error.problems) from None


class _Sound(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        # Otherwise soundfile seeks after every read, which fails in a FLAC of unstated length
        # and disturbs the MP3 decoder.
        return False


def _open(path: Path, end: float | None, stack: ExitStack) -> Recording:
    file = stack.enter_context(FileIO(path))
    size = os.fstat(file.fileno()).st_size
    corrected = corrected_wav(file, size)
    file.seek(0)
    try:
        # A descriptor, so that the content decides the format and the name does not.
        sound = stack.enter_context(_Sound(corrected or os.dup(file.fileno())))
    except soundfile.LibsndfileError as error:
        if size == 0:
            raise SenoneError("This file is empty (0 bytes), so it is not audio.") from None
        return _open_container(path, _cause(error))
    if sound.frames == 0 and not is_empty_clip(path, size):
        raise SenoneError("No samples can be found: this file is cut short or its header is wrong.")
    stated = sound.frames < UNKNOWN_LENGTH
    if sound.format == "MP3":
        if (share := mp3_stated_share(path, size)) is None:
            sound, stated = stack.enter_context(_Sound(EndlessMp3(file, size))), False
        elif share * size < size - LONGEST_TAG:
            return _open_container(path, "it is several MP3 files joined end to end")
    duration = sound.frames / sound.samplerate if stated else None
    return Recording(sound.samplerate, duration, partial(_sound_blocks, sound, end))


def _sound_blocks(sound: _Sound, end: float | None, first: int) -> Iterator[Floats]:
    last = sound.frames if end is None else min(sound.frames, round(end * sound.samplerate) + 1)
    if first >= last:
        return
    position = max(first - MP3_LEAD_IN, 0) if sound.format == "MP3" else first
    if position and sound.subtype in ("GSM610", "G721_32", "G723_24", "G723_40"):
        position = 0  # libsndfile cannot seek in these.
    if position:
        sound.seek(position)
    while len(block := sound.read(min(BLOCK, last - position), "float32", always_2d=True)):
        if position + len(block) > first:
            yield block[max(first - position, 0) :]
        position += len(block)
    if position == 0 and sound.frames < UNKNOWN_LENGTH:
        raise SenoneError("This recording is cut short: it ends before its first sample.")


def _open_container(path: Path, cause: str) -> Recording:
    # Each is tried whatever the suffix: browsers and phones save WebM and M4A as `.wav`.
    for container in containers():
        try:
            rate = container.sample_rate(path)
        except SenoneError:
            if path.suffix.lower() in container.suffixes:
                raise
        else:
            blocks = partial(_container_blocks, container, path, rate)
            return Recording(rate, container.duration(path), blocks)
    hint = "" if containers() else ' M4A, MP4 and WebM need the plugin "media".'
    raise SenoneError(f"This is not audio that can be read ({cause}).{hint}")


def _container_blocks(container: Container, path: Path, rate: int, first: int) -> Iterator[Floats]:
    return container.blocks(path, first / rate)


def _output(command: str) -> IO[bytes]:
    """What a command prints, in a file that goes when it is closed or dropped."""
    output = tempfile.NamedTemporaryFile(prefix="senone-")  # noqa: SIM115
    done = subprocess.run(
        command, shell=True, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE
    )
    if done.returncode or not os.fstat(output.fileno()).st_size:
        output.close()
        outcome = f"failed with status {done.returncode}" if done.returncode else "printed nothing"
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise SenoneError(f"The command `{command}` {outcome}. {last_words}".strip())
    return output


# The segments of a recording come together, and should not each run its command again.
_recent_output = lru_cache(maxsize=4)(_output)


def _cause(error: soundfile.LibsndfileError) -> str:
    return str(error.error_string).removeprefix("Error : ").rstrip(".")
