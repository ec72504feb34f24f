"""Audio as it arrives, in chunks: from a pipe or from a microphone."""

import queue
import wave
from collections.abc import Iterator
from io import BufferedReader

import numpy as np

from senone.errors import SenoneError
from senone.interfaces import Array

CHUNK_SECONDS, MOST_BYTES = 0.05, 1 << 16
CONTAINERS = (b"fLaC", b"OggS", b"ID3", b"FORM", b"NIST", b"\x1aE\xdf\xa3", b"RF64", b".snd")
ADVICE = "Convert it, as in: ffmpeg -i FILE -f wav - | senone listen MODEL"
Chunks = Iterator[bytes | Array]


def from_pipe(pipe: BufferedReader, rate: int) -> tuple[Chunks, int]:
    """Raw 16-bit mono at that rate, unless it has a WAV header. Also gives the real rate."""
    if (opening := pipe.peek(12)).startswith(CONTAINERS) or opening[4:8] == b"ftyp":
        raise SenoneError(f"stdin is neither raw audio nor WAV. {ADVICE}")
    channels = 1
    if opening.startswith(b"RIFF"):
        try:
            channels, width, rate, *_ = wave.open(pipe).getparams()  # noqa: SIM115
        except (wave.Error, EOFError):
            width = 0
        if width != 2:
            raise SenoneError(f"The WAV on stdin is not 16-bit PCM. {ADVICE}")
    if channels == 1:  # A header that was written to a pipe has no true length, so it is not used.
        return iter(lambda: pipe.read1(MOST_BYTES), b""), rate
    size = 2 * channels
    blocks = iter(lambda: pipe.read(size * max(round(CHUNK_SECONDS * rate), 64)), b"")
    whole = (
        block[: len(block) // size * size] for block in blocks if len(block) >= size * channels
    )
    return (np.frombuffer(block, "<i2").reshape(-1, channels) for block in whole), rate


def from_microphone(device: str | None) -> tuple[Chunks, int]:
    try:
        import sounddevice
    except (ImportError, OSError):  # The second is for want of PortAudio.
        raise SenoneError(
            "A microphone needs `pip install sounddevice`, and on Linux the package libportaudio2."
            " Or pipe the audio in, as in: arecord -f S16_LE -r 16000 | senone listen MODEL"
        ) from None
    arrived = queue.SimpleQueue[bytes]()
    chosen = int(device) if device and device.isdecimal() else device
    try:
        rate = round(sounddevice.query_devices(chosen, "input")["default_samplerate"])
        stream = sounddevice.RawInputStream(
            samplerate=rate,
            blocksize=round(CHUNK_SECONDS * rate),
            device=chosen,
            channels=1,
            dtype="int16",
            callback=lambda chunk, *_: arrived.put(bytes(chunk)),
        )
    except (ValueError, sounddevice.PortAudioError) as error:
        advice = "`python -m sounddevice` lists the devices."
        raise SenoneError(f"Cannot open the microphone: {error}. {advice}") from None

    def chunks() -> Chunks:
        with stream:
            while True:
                yield arrived.get()

    return chunks(), rate
