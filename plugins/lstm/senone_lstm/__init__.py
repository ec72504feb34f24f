"""Recurrent layers."""

from typing import Literal

from senone.interfaces import Options, Registration
from senone.neural.options import Depth, Share, Size, block_registration
from senone.plugins import hookimpl


class LstmOptions(Options):
    cell: Literal["lstm", "gru", "rnn"] = "lstm"
    """On a CPU, PyTorch runs an LSTM much faster than the others."""
    size: Size = 128
    """The cells in each direction."""
    layers: Depth = 2
    """How many there are."""
    directions: Literal[1, 2] = 2
    """With 1, a frame depends on no later one."""
    residual: bool = False
    """Add a layer's input to its output, where they have one size."""
    dropout: Share = 0.1
    """The share of each layer's outputs that is dropped in training."""


@hookimpl
def senone_components() -> list[Registration]:
    summary = "LSTM, GRU or plain recurrent layers, in one direction or both"
    return [block_registration("lstm", summary, "senone_lstm.block:Lstm", LstmOptions)]
