"""Reading text, and writing files whole or not at all."""

import gzip
import lzma
import os
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from senone.errors import SenoneError
from senone.interfaces import Place

PARTIAL = ".partial"
LONGEST_LINE = 10_000_000
OPENERS: dict[str, Callable[..., TextIO]] = {".gz": gzip.open, ".xz": lzma.open}
ENCODING_ADVICE = {
    ".csv": 'Save it as UTF-8, which Excel calls "CSV UTF-8".',
    ".textgrid": "Choose UTF-8 in Praat's text writing preferences, and save it again.",
}


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open UTF-8 text, which may be compressed. A failure to read it names the file."""
    try:
        opener = OPENERS.get(path.suffix.lower(), open)
        with opener(path, "rt", encoding="utf-8-sig") as stream:
            yield stream
    except UnicodeDecodeError:
        advice = ENCODING_ADVICE.get(plain_suffix(path), "Save it as UTF-8.")
        raise SenoneError(f"This is not UTF-8 text. {advice}", Place(path)) from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise SenoneError(f"Cannot read this file: {cause}.", Place(path)) from None


def plain_suffix(path: Path) -> str:
    """In lower case, and before any compression's."""
    return (Path(path.stem) if path.suffix.lower() in OPENERS else path).suffix.lower()


def read_text(path: Path, most: int, kind: str) -> str:
    """All of a file. `kind` names it in the refusal, as in "A spec"."""
    with open_text(path) as stream:
        text = stream.read(most + 1)
    if len(text) > most:
        raise SenoneError(f"{kind} may have {most:,} characters.", Place(path))
    return text


def all_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each with its number and its line end."""
    with open_text(path) as stream:
        for number, line in enumerate(iter(partial(stream.readline, LONGEST_LINE + 2), ""), 1):
            if len(line) > LONGEST_LINE + 1:
                message = f"A line may have {LONGEST_LINE:,} characters. Split this one."
                raise SenoneError(message, Place(path, number))
            yield number, line


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers."""
    return ((number, stripped) for number, line in all_lines(path) if (stripped := line.strip()))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` once the block ends without an error."""
    if path.is_dir():
        raise SenoneError("This is a folder. Name a file.", Place(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def protect_inputs(output: Path, inputs: Iterable[Path]) -> None:
    if output.is_file() and any(path.exists() and output.samefile(path) for path in inputs):
        raise SenoneError("This is one of the inputs. Choose another output.", Place(output))


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
