"""Graphs on disk. They are mapped, so that loading copies nothing and processes share them."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from senone.errors import SenoneError
from senone.interfaces import ARC, Graph, State
from senone.storage import load_arrays, nested, part_of, save_arrays

from .compilation import DecodingGraph


def cached_graph(path: Path | None, compile_graph: Callable[[], DecodingGraph]) -> DecodingGraph:
    if path is None:
        return compile_graph()
    try:
        arrays, (words, letters) = load_arrays(path, mapped=True)
    except SenoneError:
        made = compile_graph()
        with suppress(OSError):  # A run that cannot be written still decodes.
            lm = graph_state(made.lm) if made.lm else {}
            arrays = nested(graph=graph_state(made.graph), lm=lm)
            save_arrays(path, arrays, [made.words, made.letters])
        return made
    graph, lm = restore_graph(part_of(arrays, "graph")), part_of(arrays, "lm")
    return DecodingGraph(graph, restore_graph(lm) if lm else None, tuple(words), tuple(letters))


def graph_state(graph: Graph) -> State:
    return {"bounds": graph.bounds, "arcs": graph.arcs.view(np.int32), "final": graph.final}


def restore_graph(arrays: State) -> Graph:
    return Graph(arrays["bounds"], arrays["arcs"].view(ARC), arrays["final"])
