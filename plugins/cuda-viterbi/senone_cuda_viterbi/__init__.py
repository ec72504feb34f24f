"""Viterbi beam search on an NVIDIA GPU."""

from senone.interfaces import FRAME_SCORES, Registration, SearchOptions
from senone.plugins import hookimpl


@hookimpl
def senone_components() -> list[Registration]:
    summary = "The search of viterbi on an NVIDIA GPU, for many utterances at once"
    factory = "senone_cuda_viterbi.decoder:CudaViterbi"
    needs = frozenset({FRAME_SCORES})
    return [Registration("decoder", "cuda-viterbi", summary, factory, SearchOptions, needs=needs)]
