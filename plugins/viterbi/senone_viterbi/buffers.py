"""The records that a search's kernels share."""

from typing import Any

import numpy as np

Record = Any  # One element of a structured array; a kernel reads its fields as attributes.
TOKEN = np.dtype(
    [("state", "i4"), ("lm_state", "i4"), ("cost", "f4"), ("trace", "i4"), ("outlook", "f4")]
)
"""The best path into one (graph state, LM state). It is pruned on its cost plus its outlook."""
TRACE = np.dtype([("label", "i4"), ("frame", "i4"), ("previous", "i4")])
"""A labelled arc of a path."""
LINK = np.dtype([("source", "i4"), ("arc", "i4"), ("cost", "f4"), ("target", "i4")])
"""An arc taken from one token to another, each numbered within its frame. For a lattice they are
kept, each with what it costs more than the best way into its target. A frame then has its
consuming links, its epsilon links, and a mark whose `source` and `target` count the two."""
MARK = -1
VISIT = np.dtype([("token", "i4"), ("cost", "f4")])
STATUS = np.dtype(
    [
        ("scale", "f4"),
        ("outlook_scale", "f4"),
        ("word_penalty", "f4"),
        ("unknown_penalty", "f4"),
        ("beam", "f4"),
        ("lattice_beam", "f4"),
        ("max_active", "i4"),
        ("last_beam", "f4"),  # As `max_active` narrowed it.
        ("best", "i4"),  # The cheapest token.
        ("frame", "i8"),  # Frames consumed; -1 until the start state has been expanded.
        ("active", "i8"),  # Tokens in row `frame % 2` of the buffer.
        ("traced", "i8"),
        ("linked", "i8"),
        ("stamp", "i8"),  # Table entries are `stamp + token`, so that older ones need no clearing.
        ("offset", "f8"),  # What has been taken off the tokens' costs to keep float32 exact.
    ]
)
NO_SHORTAGE, TOKENS_FULL, TRACE_FULL, LINKS_FULL = range(4)
