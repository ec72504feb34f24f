"""Matrices laid end to end in a file."""

import threading
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import IO, overload

import numpy as np

from senone.errors import SenoneError
from senone.interfaces import Array, Floats, Ints


class FrameFile:
    """It is read and not mapped, since mapped pages would pile up in the process's memory."""

    def __init__(self, file: IO[bytes], width: int) -> None:
        self.file, self.width, self.lock = file, width, threading.Lock()
        weakref.finalize(self, file.close)

    def read(self, start: int, frames: Floats) -> None:
        with self.lock:
            self.file.seek(4 * self.width * start)
            if self.file.readinto(frames) != frames.nbytes:  # type: ignore[attr-defined]
                raise SenoneError("The cached features were cut short. Run the command again.")


@dataclass(frozen=True)
class Rows(Sequence[Floats]):
    file: FrameFile
    starts: Array
    lengths: Ints

    @classmethod
    def open(cls, file: IO[bytes], lengths: Ints, width: int) -> "Rows":
        """The file is closed when the rows are no longer used."""
        return cls(FrameFile(file, width), np.cumsum(lengths, dtype=np.int64) - lengths, lengths)

    def __len__(self) -> int:
        return len(self.starts)

    @overload
    def __getitem__(self, index: int) -> Floats: ...
    @overload
    def __getitem__(self, index: slice) -> "Rows": ...
    def __getitem__(self, index: int | slice) -> "Floats | Rows":
        if isinstance(index, slice):
            return self.take(range(len(self))[index])
        frames = np.empty((self.lengths[index], self.file.width), np.float32)
        self.file.read(int(self.starts[index]), frames)
        return frames

    def joined(self, indices: Sequence[int]) -> Floats:
        """Neighbours in the file are read together."""
        starts, lengths = self.starts[indices], self.lengths[indices]
        frames = np.empty((lengths.sum(), self.file.width), np.float32)
        places = np.cumsum(lengths) - lengths
        firsts = np.flatnonzero(np.diff(starts - places, prepend=np.inf))
        for start, part in zip(starts[firsts], np.split(frames, places[firsts[1:]]), strict=True):
            self.file.read(int(start), part)
        return frames

    def take(self, indices: Sequence[int]) -> "Rows":
        return replace(self, starts=self.starts[indices], lengths=self.lengths[indices])


def write_rows(file: IO[bytes], matrices: Iterable[Floats]) -> tuple[Ints, int]:
    """Returns their lengths and their width."""
    lengths, width = [], 1
    for matrix in matrices:
        file.write(np.ascontiguousarray(matrix, np.float32).data)
        lengths.append(len(matrix))
        width = matrix.shape[1]
    return np.array(lengths, np.int32), width
