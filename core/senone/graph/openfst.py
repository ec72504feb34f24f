"""OpenFst, through its ConstFst files: determinising, reading and writing."""

import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from senone.errors import SenoneError
from senone.interfaces import ARC, EPSILON, NO_LABEL, Array, Graph, Place

from .expansion import flatten
from .minimization import minimize

MAGIC = struct.pack("<ii5si8s", 2125659606, 5, b"const", 8, b"standard")
HEADER = struct.Struct("<iiQqqq")  # Version, flags, properties, start, states, arcs.
UNALIGNED_VERSION, EXPANDED = 2, 1
FST_STATE = np.dtype([("final", "f4"), ("first", "u4"), ("arcs", "u4"), ("epsilons", "u4", 2)])
WORKER = Path(__file__).with_name("openfst_worker.py")
MOST_GROWTH, SPARE_STATES = 20, 100_000
LABEL_SHIFT = 1 << 24  # Letters have negative labels.


def optimize(graph: Graph, sum_paths: bool) -> Graph:
    """The smallest deterministic form of a graph whose consuming arcs have no labels.

    Shared arcs carry the summed probability of the paths through them with `sum_paths`, and
    otherwise that of the best one.
    """
    limit = min(MOST_GROWTH * len(graph.final) + SPARE_STATES, 2**31 - 1)
    with tempfile.TemporaryDirectory(prefix="senone-") as folder:
        path = Path(folder, "graph.fst")
        write_fst(graph, _as_acceptor(graph.arcs), path)
        if fault := _run_worker("determinize", path, limit, int(sum_paths)):
            raise SenoneError(f"OpenFst could not compile the graph: {fault}.")
        deterministic = _read_plain(path, _from_acceptor)
    if smallest := deterministic and minimize(deterministic):
        return smallest
    raise SenoneError("The language model allows no sentence: none can reach </s>.")


def read_fst(path: Path, translate: Callable[[Array], None]) -> Graph:
    """Anyone's file. `translate` turns its arcs' symbols into inputs and labels, in place."""
    path.open("rb").close()  # So that a missing file is named as such.
    with tempfile.TemporaryDirectory(prefix="senone-") as folder:
        plain = Path(folder, "graph.fst")
        if fault := _run_worker("convert", path.resolve(), plain):
            raise SenoneError(f"OpenFst could not read this graph: {fault}.", Place(path))
        if graph := _read_plain(plain, translate):
            return graph
    raise SenoneError("This graph is empty or damaged.", Place(path))


def write_fst(graph: Graph, arcs: Array, path: Path) -> None:
    """`arcs` are the graph's, with OpenFst's symbols."""
    states, starts = np.zeros(len(graph.final), FST_STATE), graph.bounds[::2]
    states["final"], states["first"], states["arcs"] = graph.final, starts[:-1], np.diff(starts)
    for column, side in enumerate(("input", "label")):
        before = np.append(0, np.cumsum(arcs[side] == 0, dtype=np.int32))
        states["epsilons"][:, column] = np.diff(before[starts])
    with path.open("wb") as file:
        file.write(MAGIC + HEADER.pack(UNALIGNED_VERSION, 0, EXPANDED, 0, len(states), len(arcs)))
        states.tofile(file)
        arcs.tofile(file)


def _run_worker(*arguments: object) -> str | None:
    """A child process, since kaldifst holds the GIL and may exit on a graph that it dislikes.
    Returns what went wrong, if anything."""
    command = [sys.executable, "-P", str(WORKER), *map(str, arguments)]
    child = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    said = child.stderr.strip().splitlines() or ["it crashed, perhaps for want of memory"]
    return said[-1] if child.returncode else None


def _as_acceptor(arcs: Array) -> Array:
    """Inputs become even symbols and labels odd ones, so that OpenFst sees no epsilon."""
    arcs, marks = arcs.copy(), 2 * (arcs["label"] + LABEL_SHIFT) + 1
    arcs["input"] = np.where(arcs["input"] == EPSILON, marks, 2 * arcs["input"] + 2)
    arcs["label"] = 0
    return arcs


def _from_acceptor(arcs: Array) -> None:
    half, is_label = np.divmod(arcs["input"], 2)
    arcs["input"] = np.where(is_label, EPSILON, half - 1)
    arcs["label"] = np.where(is_label, half - LABEL_SHIFT, NO_LABEL)


def _read_plain(path: Path, translate: Callable[[Array], None]) -> Graph | None:
    """None if it has no start, or an arc or a weight that makes no sense."""
    with path.open("rb") as file:
        file.seek(len(MAGIC))
        *_, start, state_count, arc_count = HEADER.unpack(file.read(HEADER.size))
        states = np.fromfile(file, FST_STATE, state_count)
        arcs = np.fromfile(file, ARC, arc_count)
    targets = np.append(arcs["target"], start)
    weights_fit = (arcs["cost"] > -np.inf).all() and (states["final"] > -np.inf).all()
    if not (weights_fit and 0 <= targets.min() <= targets.max() < state_count):
        return None
    translate(arcs)
    renumber = np.arange(state_count, dtype=np.int32)
    renumber[[0, start]] = start, 0
    arcs["target"] = renumber[arcs["target"]]
    return flatten(np.repeat(renumber, states["arcs"]), arcs, states["final"][renumber])
