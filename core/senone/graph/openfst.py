"""Determinising and minimising with OpenFst, through its ConstFst files."""

import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from senone.errors import SenoneError
from senone.interfaces import ARC, EPSILON, NO_LABEL, Graph

from .expansion import flatten

MAGIC = struct.pack("<ii5si8s", 2125659606, 5, b"const", 8, b"standard")
HEADER = struct.Struct("<iiQqqq")  # Version, flags, properties, start, states, arcs.
UNALIGNED_VERSION, EXPANDED = 2, 1
FST_STATE = np.dtype([("final", "f4"), ("first", "u4"), ("arcs", "u4"), ("epsilons", "u4", 2)])
WORKER = Path(__file__).with_name("openfst_worker.py")
MOST_GROWTH, SPARE_STATES = 20, 100_000


def optimize(graph: Graph, sum_paths: bool) -> Graph:
    """The smallest deterministic form of a graph whose consuming arcs have no labels.

    Shared arcs carry the summed probability of the paths through them with `sum_paths`, and
    otherwise that of the best one.
    """
    limit = min(MOST_GROWTH * len(graph.final) + SPARE_STATES, 2**31 - 1)
    with tempfile.TemporaryDirectory(prefix="senone-") as folder:
        path = Path(folder, "graph.fst")
        _write_acceptor(graph, path)
        # A child process, since kaldifst holds the GIL and may exit on a graph that it dislikes.
        command = [sys.executable, "-P", str(WORKER), str(path), str(limit), str(int(sum_paths))]
        child = subprocess.run(command, capture_output=True, text=True, check=False)
        if child.returncode:
            said = child.stderr.strip().splitlines() or ["it may have run out of memory"]
            raise SenoneError(f"OpenFst could not compile the graph: {said[-1]}.")
        return _read_acceptor(path)


def _write_acceptor(graph: Graph, path: Path) -> None:
    """Inputs become even symbols and labels odd ones, so that OpenFst sees no epsilon."""
    states = np.zeros(len(graph.final), FST_STATE)
    states["final"], states["first"] = graph.final, graph.bounds[:-1:2]
    states["arcs"] = np.diff(graph.bounds[::2])
    states["epsilons"][:, 1] = states["arcs"]
    arcs = graph.arcs.copy()
    arcs["input"] = np.where(arcs["input"] == EPSILON, 2 * arcs["label"] + 1, 2 * arcs["input"] + 2)
    arcs["label"] = 0
    with path.open("wb") as file:
        file.write(MAGIC + HEADER.pack(UNALIGNED_VERSION, 0, EXPANDED, 0, len(states), len(arcs)))
        states.tofile(file)
        arcs.tofile(file)


def _read_acceptor(path: Path) -> Graph:
    with path.open("rb") as file:
        file.seek(len(MAGIC))
        *_, start, state_count, arc_count = HEADER.unpack(file.read(HEADER.size))
        states = np.fromfile(file, FST_STATE, state_count)
        arcs = np.fromfile(file, ARC, arc_count)
    if not state_count:
        raise SenoneError("The language model allows no sentence: none can reach </s>.")
    half, is_label = np.divmod(arcs["input"], 2)
    arcs["input"] = np.where(is_label, EPSILON, half - 1)
    arcs["label"] = np.where(is_label, half, NO_LABEL)
    renumber = np.arange(state_count, dtype=np.int32)
    renumber[[0, start]] = start, 0
    arcs["target"] = renumber[arcs["target"]]
    return flatten(np.repeat(renumber, states["arcs"]), arcs, states["final"][renumber])
