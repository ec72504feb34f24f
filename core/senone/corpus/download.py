"""Fetching small public corpora."""

import hashlib
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from senone.errors import SenoneError, suggest
from senone.files import PARTIAL
from senone.interfaces import Place

Progress = Callable[[str, int, int | None], None]
"""Takes an archive's name, the bytes received, and the bytes in all if they are known."""

TIMEOUT = 60


@dataclass(frozen=True)
class PublicCorpus:
    summary: str
    address: str
    archives: dict[str, str | None]
    """Each file at the address, with its MD5 sum if one is published."""
    packed_as: str
    """The top folder inside the archives."""
    folder: str
    aliases: tuple[tuple[str, str], ...] = ()
    """Files to copy, if present, to the names that the example specs use."""


CORPORA = {
    "an4": PublicCorpus(
        "CMU's AN4: under an hour of spelled words and numbers",
        "https://huggingface.co/datasets/espnet/an4/resolve/main",
        {"an4_sphere.tar.gz": None},
        packed_as="an4",
        folder="an4",
        aliases=(("etc/an4.ug.lm", "etc/an4.lm"),),
    ),
    "mini-librispeech": PublicCorpus(
        "Mini LibriSpeech: five hours of read English to train on, and two to test on",
        "https://www.openslr.org/resources/31",
        {
            "train-clean-5.tar.gz": "5df7d4e78065366204ca6845bb08f490",
            "dev-clean-2.tar.gz": "6d7ab67ac6a1d2c993d050e16d61080d",
        },
        packed_as="LibriSpeech",
        folder="librispeech",
    ),
}


def download(
    name: str, folder: Path, *, mirror: str | None = None, progress: Progress | None = None
) -> Path:
    """Put a corpus under `folder`, whole or not at all, and return its top folder."""
    if name not in CORPORA:
        raise SenoneError(f'There is no corpus "{name}". {suggest(name, CORPORA)}')
    corpus = CORPORA[name]
    target = folder / corpus.folder
    try:
        if target.is_dir() and any(target.iterdir()):
            return target
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(PARTIAL, f".{name}.", folder) as scratch:
            unpacked = Path(scratch, "unpacked")
            for file, checksum in corpus.archives.items():
                address = f"{(mirror or corpus.address).rstrip('/')}/{file}"
                archive = Path(scratch, file)
                _fetch(address, archive, checksum, progress)
                _unpack(address, archive, unpacked)
            if not (unpacked / corpus.packed_as).is_dir():
                raise SenoneError(f'The download holds no folder "{corpus.packed_as}".')
            top = unpacked / corpus.packed_as
            for name, alias in corpus.aliases:
                if (top / name).exists() and not (top / alias).exists():
                    shutil.copyfile(top / name, top / alias)
            top.replace(target)
    except OSError as error:
        raise SenoneError(f"Cannot write here: {error.strerror}.", Place(target)) from None
    return target


def _fetch(address: str, archive: Path, checksum: str | None, progress: Progress | None) -> None:
    digest, received = hashlib.md5(usedforsecurity=False), 0
    try:
        with urlopen(address, timeout=TIMEOUT) as response, archive.open("wb") as file:
            total = int(response.headers.get("Content-Length", 0)) or None
            while chunk := response.read(1 << 18):
                digest.update(chunk)
                received += file.write(chunk)
                if progress:
                    progress(archive.name, received, total)
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", error)
        raise SenoneError(f"Cannot download this: {cause}.", Place(address)) from None
    if total and received < total:
        message = f"The download stopped after {received:,} of {total:,} bytes. Try again."
        raise SenoneError(message, Place(address))
    if checksum and digest.hexdigest() != checksum:
        message = f"The download is damaged: its MD5 sum is {digest.hexdigest()}, not {checksum}."
        raise SenoneError(message, Place(address))


def _unpack(address: str, archive: Path, folder: Path) -> None:
    if not hasattr(tarfile, "data_filter"):
        raise SenoneError("Unpacking an archive safely needs Python 3.11.4 or later.")
    try:
        with tarfile.open(archive, "r:gz") as tar:
            tar.extractall(folder, filter="data")
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise SenoneError(f"Cannot unpack this archive: {error}.", Place(address)) from None
    archive.unlink()
