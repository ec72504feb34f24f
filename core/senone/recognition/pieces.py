"""Cutting a long recording at its quietest moments, so that memory stays bounded."""

from collections.abc import Iterable, Iterator

import numpy as np

from senone.interfaces import Floats

LONGEST_SECONDS, SHORTEST_SECONDS = 60, 20
PAUSE_HOPS, HOPS_PER_SECOND = 30, 100


def cut_at_pauses(blocks: Iterable[Floats], rate: int) -> Iterator[tuple[float, Floats]]:
    """Pieces with their start times: at least one, and none longer than LONGEST_SECONDS."""
    held, size, position = [np.zeros(0, np.float32)], 0, 0
    for block in blocks:
        held.append(block)
        size += len(block)
        while size > LONGEST_SECONDS * rate:
            samples = held[0] if len(held) == 1 else np.concatenate(held)
            cut = _quietest(samples, rate)
            yield position / rate, samples[:cut]
            held, size, position = [samples[cut:]], size - cut, position + cut
    yield position / rate, np.concatenate(held)


def _quietest(samples: Floats, rate: int) -> int:
    """The middle of the quietest pause that leaves enough on either side."""
    hop = rate // HOPS_PER_SECOND
    first, last = (n * HOPS_PER_SECOND for n in (SHORTEST_SECONDS, LONGEST_SECONDS - 5))
    powers = samples[first * hop : last * hop].reshape(-1, hop).var(axis=1)
    pause = int(np.convolve(powers, np.ones(PAUSE_HOPS), "valid").argmin())
    return (first + pause + PAUSE_HOPS // 2) * hop
