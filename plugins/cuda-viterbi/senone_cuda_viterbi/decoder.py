"""Launching the kernel on a batch, and again with more room for what did not fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from senone.interfaces import (
    NO_LM,
    Array,
    BatchDecoder,
    BestPath,
    Floats,
    Graph,
    GraphSearch,
    Lattice,
    Searched,
    SearchOptions,
    SearchSettings,
)

from . import gpu, records
from .graphs import laid_out, resident
from .records import Findings, Job, Speech, Weights
from .results import Searches
from .room import SPARE_FRAMES, Room, affordable, first_room, spaces
from .speech import prepared

SCORES_SHARE = 1 / 16
"""Of the free memory. They are copied a few times on their way."""
MOST_FRAMES = 1 << 22
COMMON_SHORTAGE = 0.1
"""If a larger share of a batch ran out of room, later batches start with more."""


class CudaViterbi(BatchDecoder[SearchOptions]):
    results_like = "ViterbiDecoder"

    def __init__(self, options: SearchOptions) -> None:
        super().__init__(options)
        self.gpu, self.rooms = gpu.open_gpu(), dict[Room, Room]()
        self.device = self.gpu.name

    def start(self, graph: Graph, settings: SearchSettings, lm: Graph | None = None) -> GraphSearch:
        return _Lone(self, graph, settings, lm)

    def batch_frames(self, outputs: int) -> int:
        return min(int(SCORES_SHARE * self.gpu.free_bytes()) // (4 * outputs), MOST_FRAMES)

    def joined(self, matrices: Sequence[Any]) -> Tensor:
        if not any(isinstance(matrix, Tensor) for matrix in matrices):
            return torch.from_numpy(np.concatenate(matrices, dtype=np.float32)).to(self.device)
        own = [torch.as_tensor(matrix, device=self.device) for matrix in matrices]
        return torch.cat(own).detach().float()

    def search_all(
        self,
        graphs: Sequence[Graph],
        scores: Any,
        lengths: Array,
        settings: SearchSettings,
        lm: Graph | None = None,
        shift: Floats | None = None,
        skips: bool = False,
    ) -> Sequence[Searched]:
        device, parts = self.gpu, laid_out(self.gpu, graphs, len(lengths))
        # A frame is added to an empty batch, whose arrays would have no address.
        scores = scores if len(scores) else scores.new_zeros((1, max(scores.shape[1], 1)))
        own = prepared(scores, lengths, shift, self.options.skip_margin if skips else None)
        speech = Speech(
            device.array(own.values), device.upload(own.frame_bounds), device.array(own.rows),
            device.array(own.row_bounds), device.upload(parts.starts),
        )  # fmt: skip
        given = parts.on_device, resident(device, lm or NO_LM), self._weights(settings, lm), speech
        first = self._first_room(graphs, settings, lm)
        room, waiting = self.rooms.get(first, first), np.argsort(-lengths, kind="stable")
        launches, last_launches = list[Findings](), np.zeros(len(lengths), np.int64)
        while len(waiting):
            queue, waiting = np.split(waiting, [affordable(device, room, lengths[waiting])])
            last_launches[queue] = len(launches)
            launches.append(self._launch(given, queue, lengths, room))
            shortages = launches[-1].results["shortage"][queue]
            short = queue[shortages != records.NO_SHORTAGE]
            waiting, room = np.concatenate([short, waiting]), room.grown({*shortages.tolist()})
            if len(short) > COMMON_SHORTAGE * len(lengths):
                self.rooms[first] = room
        return Searches(own, parts.whole, launches, last_launches)

    def _weights(self, settings: SearchSettings, lm: Graph | None) -> Weights:
        scale, options = 1 / settings.lm_weight, self.options
        costs = settings.word_penalty, settings.unknown_penalty
        beams = options.beam * settings.beam_scale, settings.lattice_beam
        numbers = np.array([scale, settings.look_ahead * scale, *costs, *beams], np.float32)
        return Weights._make([*numbers, options.max_active, lm is not None])

    def _first_room(
        self, graphs: Sequence[Graph], settings: SearchSettings, lm: Graph | None
    ) -> Room:
        most = self.options.max_active
        room = first_room(most if lm else min(most, max(len(one.final) for one in graphs)))
        return room if settings.lattice_beam else room.without_lattices()

    def _launch(self, given: Sequence[Any], queue: Array, lengths: Array, room: Room) -> Findings:
        device, frames = self.gpu, int((lengths[queue] + SPARE_FRAMES).sum())
        kinds = records.RESULT, records.MARK, records.LINK
        sizes = len(lengths), frames * room.marks, frames * room.lattice_links + 1
        buffers = [device.records([size], kind) for size, kind in zip(sizes, kinds, strict=True)]
        cursors = device.full([3], 0, torch.int64)
        findings = Findings._make([*map(device.array, buffers, kinds), device.array(cursors)])
        space, blocks = spaces(device, room, int(lengths[queue].max()), len(queue))
        device.run(Job._make([*given, device.upload(queue), space, findings]), blocks)
        used = len(lengths), *cursors.tolist()[records.NEXT_MARK :]
        found = (
            buffer[: count * kind.itemsize].cpu().numpy().view(kind)
            for buffer, count, kind in zip(buffers, used, kinds, strict=True)
        )
        return Findings._make([*found, None])


class _Lone(GraphSearch):
    """A batch of one, which is searched when its result is asked for."""

    def __init__(
        self, decoder: CudaViterbi, graph: Graph, settings: SearchSettings, lm: Graph | None
    ) -> None:
        self.decoder, self.graph, self.settings, self.lm = decoder, graph, settings, lm
        self.chunks, self.found = list[Floats](), list[Searched]()

    def feed(self, scores: Floats) -> None:
        self.chunks.append(scores)
        self.found.clear()

    def best(self) -> BestPath:
        return self._searched().best()

    def lattice(self) -> Lattice:
        return self._searched().lattice()

    def _searched(self) -> Searched:
        if not self.found:
            scores = self.decoder.joined(self.chunks or [np.zeros((0, 1), np.float32)])
            given = [self.graph], scores, np.array([len(scores)]), self.settings, self.lm
            with self.decoder.turn:
                self.found += self.decoder.search_all(*given)
        return self.found[0]
