"""Arrays on disk, in safetensors, and the hashes that name them."""

import hashlib
import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from senone.errors import SenoneError
from senone.files import replacing
from senone.interfaces import Array, Place, State


def save_arrays(path: Path, arrays: State, facts: Any = None) -> None:
    """Write the arrays, and `facts` as JSON."""
    contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    metadata = {"facts": json.dumps(facts), "checksum": _checksum(contiguous)}
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(contiguous, metadata))


def load_arrays(path: Path, mapped: bool = False) -> tuple[State, Any]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            names, metadata = file.keys(), file.metadata()
            arrays = _mapped(path) if mapped else {name: file.get_tensor(name) for name in names}
        if metadata["checksum"] != _checksum(arrays):  # Kernels trust the indices in them.
            raise ValueError("its checksum is wrong")
        return arrays, json.loads(metadata["facts"])
    except (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        fault = "missing" if isinstance(error, FileNotFoundError) else f"damaged: {error}"
        raise SenoneError(f"This file is {fault}. Copy it again.", Place(path)) from None


def _mapped(path: Path) -> State:
    """The library copies each array, so this goes by the header that it has checked."""
    content = np.asarray(np.memmap(path, mode="c"))
    start = 8 + int(content[:8].view("<u8")[0])
    entries = json.loads(content[8:start].tobytes())
    del entries["__metadata__"]
    return {
        name: content[start:][slice(*entry["data_offsets"])]
        .view(f"<{entry['dtype'][0].lower()}{int(entry['dtype'][1:]) // 8}")
        .reshape(entry["shape"])
        for name, entry in entries.items()
    }


def file_hash(path: Path) -> str:
    try:
        if not path.is_file():
            return "missing"
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"


def _checksum(arrays: State) -> str:
    total = 0
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, total)
    return f"{total:08x}"


def nested(**parts: State) -> State:
    return {f"{part}.{name}": x for part, arrays in parts.items() for name, x in arrays.items()}


def part_of(state: State, part: str) -> State:
    """Undo `nested`."""
    prefix = f"{part}."
    return {name.removeprefix(prefix): x for name, x in state.items() if name.startswith(prefix)}


def pack_strings(strings: Iterable[str]) -> Array:
    return np.frombuffer(json.dumps(list(strings)).encode(), np.uint8)


def unpack_strings(packed: Array) -> tuple[str, ...]:
    return tuple(json.loads(packed.tobytes()))


def digest(*values: Any) -> str:
    """A short hash of JSON-like values, which may hold arrays."""

    def describe(value: Any) -> str:
        if isinstance(value, np.ndarray):
            return hashlib.sha256(value.tobytes()).hexdigest()
        return str(value)

    text = json.dumps(values, default=describe, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
