"""What the host and the kernel exchange."""

from typing import Any, NamedTuple

import numpy as np

from senone import interfaces


def _record(**fields: str) -> np.dtype[Any]:
    """Unless a record is marked as aligned, a GPU reads it a byte at a time."""
    return np.dtype([*fields.items()], align=True)


ARC = np.dtype(interfaces.ARC.descr, align=True)
OFFER = _record(
    key="i8", order="i8", source="i4", arc="i4", label="i4", entry="i4", target="i4",
    lead="f4", outlook="f4",
)  # fmt: skip
"""A path into the token with this `key`, by an arc from the token `source`. The least `order`
wins. `lead` is what it is pruned on, and `entry` its last in the trace. Tokens are known by their
slots in the table."""
TRACE = _record(label="i4", frame="i4", previous="i4")
MARK = _record(label="i4", frame="i4")
"""A labelled arc of a best path."""
LINK = _record(frame="i4", source="i4", target="i4", arc="i4", cost="f4")
"""An offer that is kept for a lattice, with what it costs more than the winner."""
RESULT = _record(
    offset="f8", first_mark="i8", first_link="i8", marks="i4", links="i4", shortage="i4",
    complete="i4", cost="f4",
)  # fmt: skip
NONE = -1
"""For a token, an arc, a trace or a key. The link into the start has no source, and a link out of
the last frame no target."""
NO_ORDER = 0x7F800000_7FFFFFFF
"""That of an infinite cost, and later than any other."""
NO_SHORTAGE, OFFERS_FULL, TRACE_FULL, LINKS_FULL, MARKS_FULL, LATTICES_FULL = range(-1, 5)
NEXT_UTTERANCE, NEXT_MARK, NEXT_LINK = range(3)


class DeviceGraph(NamedTuple):
    bounds: Any
    arcs: Any
    final: Any


class Weights(NamedTuple):
    scale: np.float32
    outlook_scale: np.float32
    word_penalty: np.float32
    unknown_penalty: np.float32
    beam: np.float32
    lattice_beam: np.float32
    max_active: int
    has_lm: bool


class Speech(NamedTuple):
    """Utterances laid end to end."""

    scores: Any
    """(frames, outputs)."""
    frame_bounds: Any
    rows: Any
    """The frames that are searched."""
    row_bounds: Any
    starts: Any
    """Each one's first state."""


class Space(NamedTuple):
    """What a block works in. The table has a half for the even frames, and one for the odd."""

    keys: Any
    orders: Any
    traces: Any
    excesses: Any
    """What the best whole path through each token costs more than the best of all."""
    tokens: Any
    """The slots in use, likewise in halves."""
    offers: Any
    trace: Any
    links: Any
    link_bounds: Any
    """For each frame."""


class Findings(NamedTuple):
    results: Any
    marks: Any
    links: Any
    cursors: Any


class Job(NamedTuple):
    graph: DeviceGraph
    lm: DeviceGraph
    weights: Weights
    speech: Speech
    queue: Any
    """The utterances to search, the longest first."""
    spaces: Space
    """Each array has a row for every block."""
    findings: Findings
