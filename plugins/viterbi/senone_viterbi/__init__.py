"""Viterbi beam search over a flat graph."""

from senone.interfaces import FRAME_SCORES, Registration, SearchOptions
from senone.plugins import hookimpl


@hookimpl
def senone_components() -> list[Registration]:
    summary = "Beam search by token passing, for decoding and forced alignment"
    factory = "senone_viterbi.decoder:ViterbiDecoder"
    needs = frozenset({FRAME_SCORES})
    return [Registration("decoder", "viterbi", summary, factory, SearchOptions, needs=needs)]
