"""Graphs on the device."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from senone.interfaces import Array, Graph

from .gpu import Gpu
from .records import ARC, DeviceGraph

_resident: dict[tuple[int, Gpu], DeviceGraph] = {}


@dataclass(frozen=True)
class Graphs:
    """One for all utterances, or one for each, as parts of a whole."""

    whole: Graph
    on_device: DeviceGraph
    starts: Array
    """Each utterance's first state."""


def laid_out(gpu: Gpu, graphs: Sequence[Graph], utterances: int) -> Graphs:
    if len(graphs) == 1:
        return Graphs(graphs[0], resident(gpu, graphs[0]), np.zeros(utterances, np.int64))
    states, arcs = np.array([(len(graph.final), len(graph.arcs)) for graph in graphs]).T
    starts, first_arcs = np.cumsum(states) - states, np.cumsum(arcs) - arcs
    bounds = [graph.bounds[:-1] + first for graph, first in zip(graphs, first_arcs, strict=True)]
    whole = Graph(
        np.concatenate([*bounds, [arcs.sum()]]).astype(np.int32),
        np.concatenate([graph.arcs for graph in graphs]),
        np.concatenate([graph.final for graph in graphs]),
    )
    whole.arcs["target"] += np.repeat(starts, arcs).astype(np.int32)
    return Graphs(whole, _uploaded(gpu, whole), starts)


def resident(gpu: Gpu, graph: Graph) -> DeviceGraph:
    """It stays on the device for as long as it lives."""
    if (key := (id(graph), gpu)) not in _resident:
        _resident[key] = _uploaded(gpu, graph)
        weakref.finalize(graph, _resident.pop, key, None)
    return _resident[key]


def _uploaded(gpu: Gpu, graph: Graph) -> DeviceGraph:
    """An empty array would have no address."""
    arrays = graph.bounds, np.ascontiguousarray(graph.arcs).view(ARC), graph.final
    return DeviceGraph(*(gpu.upload(x if len(x) else np.zeros(1, x.dtype)) for x in arrays))
