"""The ways through a phone's states, and the time that they take."""

import math
from functools import cache

import numpy as np

from senone.interfaces import (
    MOST_LABELS_PER_SECOND,
    POSITIONS,
    SILENCE,
    Floats,
    Ints,
    Topology,
    Units,
)

SKIP_COST = 0.3


@cache
def moves(topology: Topology, states: int) -> Floats:
    """(2, states + 1, states + 1) costs, for a phone within a word and for one that ends it.

    Row 0 is the way in, and row `i` follows state `i - 1`. Column `j` enters state `j`, and the
    last column is the way out. A move that is not allowed is infinite.
    """
    skipped = np.arange(states + 1) - np.arange(states + 1)[:, None]
    longest = states - 1 if topology == "skipping" else 0
    costs = np.where((skipped >= 0) & (skipped <= longest), SKIP_COST * skipped, np.inf)
    table = np.array([costs, costs], np.float32)
    if topology in ("ctc", "chain"):
        table[:, 1, 2] = 0
    if topology == "ctc":
        table[1, 1, 1] = np.inf  # Blanks after a word are a pause, so that it ends on time.
    return table


def least_duration(units: Units) -> int:
    return units.states if units.topology == "strict" else 1


def labels_per_frame(units: Units) -> float:
    """At most, in a search label by label."""
    return max(MOST_LABELS_PER_SECOND / units.frame_rate, 1)


def fewest_frames(placed_phones: Ints, units: Units) -> int:
    """To say these phones, without their pauses. It may overstate for CTC in context."""
    phones = placed_phones // POSITIONS
    phones = phones[phones != SILENCE]
    if units.topology == "labels":
        return max(math.ceil(len(phones) / labels_per_frame(units)), 1)
    repeats = np.count_nonzero(phones[1:] == phones[:-1]) if units.topology == "ctc" else 0
    return max(len(phones), 1) * least_duration(units) + int(repeats)
