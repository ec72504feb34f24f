"""The links of a search, pruned backwards and joined into a lattice (Povey et al., 2012).

excess(token) = min(link.cost + excess(link.target)) over the links that leave it
"""

import numpy as np

from senone.interfaces import ARC, Array, Floats, Ints
from senone.kernels import bare_kernel, kernel

INFINITY = np.float32(np.inf)


@kernel
def prune_links(links: Array, last_excess: Floats, capacity: int, beam: np.float32) -> int:
    """Keep those on a path within the beam, given the excess of the last frame's tokens. They move
    to the front; returns how many there are."""
    here, before = np.empty(capacity, np.float32), np.empty(capacity, np.float32)
    for token in range(capacity):
        here[token] = last_excess[token] if token < len(last_excess) else INFINITY
        before[token] = INFINITY
    end = kept = len(links)
    while end:
        middle = end - 1 - links[end - 1].target
        start, mark = middle - links[end - 1].source, kept - 1
        links[mark] = links[end - 1]
        _relax(links, middle, end - 1, here)
        epsilons = _keep(links, middle, end - 1, mark, here, here, beam)
        kept = _keep(links, start, middle, epsilons, here, before, beam)
        links[mark].source, links[mark].target = epsilons - kept, mark - epsilons
        if end == len(links):
            here[:] = INFINITY
        for index in range(kept, mark):
            here[links[index].target] = INFINITY
        here, before, end = before, here, start
    for index in range(kept, len(links)):
        links[index - kept] = links[index]
    return len(links) - kept


@bare_kernel
def _relax(links: Array, first: int, last: int, excess: Floats) -> None:
    """Epsilon links are only nearly in order, so this is repeated until nothing changes."""
    changed = True
    while changed:
        changed = False
        for index in range(last - 1, first - 1, -1):
            link = links[np.uint32(index)]
            total = link.cost + excess[np.uint32(link.target)]
            if total < excess[np.uint32(link.source)]:
                excess[np.uint32(link.source)], changed = total, True


@bare_kernel
def _keep(
    links: Array, first: int, last: int, kept: int,
    targets: Floats, sources: Floats, beam: np.float32,
) -> int:  # fmt: skip
    """Move those within the beam to just before `kept`, and return where they start."""
    for index in range(last - 1, first - 1, -1):
        link = links[np.uint32(index)]
        total = link.cost + targets[np.uint32(link.target)]
        if total <= beam:
            sources[link.source] = min(sources[link.source], total)
            kept -= 1
            links[kept] = link
    return kept


@kernel
def join_links(
    links: Array, graph_arcs: Array, last_excess: Floats, capacity: int
) -> tuple[Ints, Array, Floats, Ints]:
    """The sources and arcs of a lattice, with the final cost and frame of each state."""
    marks, end = [], len(links)
    while end:
        marks.append(end - 1)
        end -= 1 + links[end - 1].source + links[end - 1].target
    states = np.zeros((2, capacity), np.int32)  # Of each token, in this frame and the last.
    sources, arcs = np.empty(len(links), np.int32), np.empty(len(links), ARC)
    frames, count, fresh, first_fresh = np.zeros(len(links) + 1, np.int32), 0, 1, 0
    for frame, mark in enumerate(marks[::-1]):
        here, before = states[frame & 1], states[~frame & 1]
        middle = mark - links[mark].target
        start, first_fresh = middle - links[mark].source, fresh
        for index in range(start, mark):
            if here[links[index].target] < first_fresh:
                here[links[index].target], frames[fresh] = fresh, frame
                fresh += 1
        for index in range(start, mark):
            link = links[index]
            sources[count] = before[link.source] if index < middle else here[link.source]
            arcs[count] = graph_arcs[link.arc]
            arcs[count].cost, arcs[count].target = link.cost, here[link.target]
            count += 1
    final, last = np.full(fresh, INFINITY), states[~len(marks) & 1]
    for token, excess in enumerate(last_excess):
        if last[token] >= first_fresh or (len(marks) == 1 and token == 0):
            final[last[token]] = excess
    return sources[:count], arcs[:count], final, frames[:fresh]
