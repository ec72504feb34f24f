"""Getting past headers that misstate or omit the length, which libsndfile takes on trust."""

import os
import re
import struct
from io import FileIO
from pathlib import Path

TO_THE_END = 0xFFFFFFFF
PIPE_SIZES = 0x7FFF0000
"""Programs that write to a pipe state 0, or a size from here up."""
LONGEST_HEADER = 8192
OPUS_DELAY = 4096
"""The most samples that an Ogg stream counts before its first."""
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


def mp3_stated_share(path: Path, size: int) -> float | None:
    """How much of an MP3 file its Xing header covers; None if it has none."""
    with path.open("rb") as file:
        head = file.read(10)
        tag_size = sum(byte << 7 * place for place, byte in enumerate(reversed(head[6:])))
        start = file.seek(10 + tag_size if head.startswith(b"ID3") else 0)
        header = re.search(b"(?:Xing|Info)(.{12})", file.read(64), re.DOTALL)
    if not header:
        return None
    flags, _, stated = struct.unpack(">III", header[1])
    return float(stated / (size - start)) if flags & 3 == 3 else None


def is_empty_clip(path: Path, size: int) -> bool:
    """Whether a file in which libsndfile finds no samples was written that way."""
    if size > LONGEST_HEADER:
        return False
    data = path.read_bytes()
    if data.startswith(b"OggS"):
        last_page = data[data.rindex(b"OggS") :]
        ends_stream = len(last_page) > 13 and last_page[5] & 4
        return bool(ends_stream) and int.from_bytes(last_page[6:14], "little") < OPUS_DELAY
    if data.startswith(b"FORM"):
        return int.from_bytes(data[4:8]) <= size
    if data.startswith(b"RIFF"):
        return not size < int.from_bytes(data[4:8], "little") < PIPE_SIZES
    return not re.search(rb"sample_count -i [1-9]", data)
