"""How large a launch's buffers are, and making them."""

from dataclasses import astuple, dataclass

import numpy as np
import torch

from senone.errors import SenoneError
from senone.interfaces import Array

from .gpu import Gpu
from .records import LINK, MARK, NO_ORDER, NONE, OFFER, OFFERS_FULL, TRACE, Space

GROWTH, SLOTS_PER_OFFER, SLOT_BYTES = 4, 2, 24
FEWEST_OFFERS, MOST_FIRST_OFFERS = 1 << 8, 1 << 15
SPARE_FRAMES = 16
MOST_ENTRIES = 1 << 30
"""The kernel counts in 32 bits, and past a buffer's end."""


@dataclass(frozen=True)
class Room:
    """For each frame. The fields are in the order of the kernel's shortages."""

    offers: int
    """A power of two."""
    trace: int
    links: int
    marks: int
    lattice_links: int

    def without_lattices(self) -> "Room":
        return Room(self.offers, self.trace, 0, self.marks, 0)

    def grown(self, shortages: set[int]) -> "Room":
        sizes = enumerate(astuple(self), OFFERS_FULL)
        return Room(*(size * (GROWTH if kind in shortages else 1) for kind, size in sizes))

    def block_bytes(self, frames: int) -> int:
        table = 2 * (SLOTS_PER_OFFER * SLOT_BYTES + 4) + OFFER.itemsize
        per_frame = self.trace * TRACE.itemsize + self.links * LINK.itemsize + 4
        return self.offers * table + (frames + SPARE_FRAMES) * per_frame


def first_room(most_paths: int) -> Room:
    """Small tables stay in the cache, and a shortage costs only another search."""
    offers = min(max(1 << (4 * most_paths - 1).bit_length(), FEWEST_OFFERS), MOST_FIRST_OFFERS)
    return Room(offers, offers // 32, offers // 8, 1, 32)


def affordable(gpu: Gpu, room: Room, lengths: Array) -> int:
    """How many of the first utterances have findings that fit in a quarter of the free memory."""
    per_frame = room.marks * MARK.itemsize + room.lattice_links * LINK.itemsize
    totals = per_frame * np.cumsum(lengths + SPARE_FRAMES)
    if not (count := int(np.searchsorted(totals, gpu.free_bytes() // 4, "right"))):
        raise _too_large(int(totals[0]))
    return count


def spaces(gpu: Gpu, room: Room, frames: int, utterances: int) -> tuple[Space, int]:
    """For as many blocks as half of the free memory allows, and how many that is."""
    free, needed = gpu.free_bytes() // 2, room.block_bytes(frames)
    frames += SPARE_FRAMES
    if needed > free or max(4 * room.offers, frames * max(room.trace, room.links)) > MOST_ENTRIES:
        raise _too_large(needed)
    blocks = min(utterances, gpu.blocks, free // needed)
    table = blocks, 2 * SLOTS_PER_OFFER * room.offers
    space = Space(
        keys=gpu.array(gpu.full(table, NONE, torch.int64)),
        orders=gpu.array(gpu.full(table, NO_ORDER, torch.int64)),
        traces=gpu.array(gpu.full(table, NONE, torch.int32)),
        excesses=gpu.array(gpu.full(table, torch.inf, torch.float32)),
        tokens=gpu.array(gpu.full((blocks, 2 * room.offers), NONE, torch.int32)),
        offers=gpu.array(gpu.records((blocks, room.offers), OFFER), OFFER),
        trace=gpu.array(gpu.records((blocks, frames * room.trace), TRACE), TRACE),
        links=gpu.array(gpu.records((blocks, frames * room.links + 1), LINK), LINK),
        link_bounds=gpu.array(gpu.full((blocks, frames + 2), 0, torch.int32)),
    )
    return space, blocks


def _too_large(needed: int) -> SenoneError:
    return SenoneError(
        f"Searching one utterance takes {needed / 1e9:.1f} GB of the GPU, which is more than it can"
        " give. Lower decoder.beam or decoder.max_active, or give --device cpu."
    )
