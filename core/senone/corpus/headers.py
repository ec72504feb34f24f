"""Views of audio files that get libsndfile past a missing or understated length."""

import os
import re
import struct
from io import FileIO
from pathlib import Path

from senone.errors import SenoneError

TO_THE_END = 0xFFFFFFFF
PIPE_SIZES = 0x7FFF0000
"""Programs that write to a pipe state 0, or a size from here up."""
CHUNK_OR_TAG = re.compile(rb"\0?(?:[A-Za-z_][\w ]{3}...\0|ID3|TAG|APETAGEX)", re.DOTALL)


class _View:
    def __init__(self, file: FileIO) -> None:
        file.seek(0)
        self.file = file

    def tell(self) -> int:
        return self.file.tell()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self.file.seek(offset, whence)


class CorrectedWav(_View):
    """A WAV file whose data chunk, with its size at byte `size_at`, runs to the end."""

    def __init__(self, file: FileIO, size_at: int, size: int) -> None:
        super().__init__(file)
        self.header = file.read(size_at) + struct.pack("<I", min(size - size_at - 4, TO_THE_END))
        file.seek(0)

    def read(self, count: int) -> bytes:
        start = self.tell()
        corrected = self.header[start : start + count]
        return corrected + self.file.read(count)[len(corrected) :]


def corrected_wav(file: FileIO, size: int) -> CorrectedWav | None:
    """A view of a WAV file that has more samples than it states; None for any other file."""
    if not re.fullmatch(rb"RIFF....WAVE", file.read(12), re.DOTALL):
        return None
    while len(head := file.read(8)) == 8:
        name, stated = struct.unpack("<4sI", head)
        if name == b"data":
            start = file.tell()
            if start == size and 0 < stated < PIPE_SIZES:
                raise SenoneError("This recording is cut short: it ends with its header.")
            file.seek(stated, os.SEEK_CUR)
            after = file.read(9)
            if len(after) < 9 or CHUNK_OR_TAG.match(after):
                return None
            return CorrectedWav(file, start - 4, size)
        file.seek(stated + stated % 2, os.SEEK_CUR)
    return None


class EndlessMp3(_View):
    """An MP3 file that seems far longer than it is.

    Without a Xing header, libsndfile guesses the length from the file's size and the first
    frame's bit rate, and reads no further. Bit rates differ at most by a factor of 40.
    """

    def __init__(self, file: FileIO, size: int) -> None:
        super().__init__(file)
        self.seeming_size = size * 64

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            return super().seek(self.seeming_size + offset)
        return super().seek(offset, whence)

    def read(self, count: int) -> bytes:
        # The decoder looks for a tag in the last 128 bytes.
        return bytes(count) if self.tell() == self.seeming_size - 128 else self.file.read(count)


def mp3_states_length(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(10)
        tag_size = sum(byte << 7 * place for place, byte in enumerate(reversed(head[6:])))
        file.seek(10 + tag_size if head.startswith(b"ID3") else 0)
        return re.search(b"Xing|Info", file.read(64)) is not None
