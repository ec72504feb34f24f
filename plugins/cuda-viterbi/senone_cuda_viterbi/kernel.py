"""Token passing on a GPU. A block of threads takes an utterance through all its frames, and then
takes the next from a queue.

A frame is a few rounds. In each, paths are offered to their tokens, by one atomic minimum of cost
and arc; then each winner follows its epsilon arcs, which makes the next round's offers. Pruning is
that of `viterbi`. Nothing depends on the order in which threads run.

A counter goes on past the end of its buffer while nothing is written, which is how a shortage is
seen. Each function with a barrier is called by all threads, and returns the same to each.

All steps are in this file, since Numba's simulator gives threads their `cuda` one module at a time.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import cuda

from senone.graph import backoff
from senone.interfaces import FIRST_WORD, NO_LABEL, UNKNOWN_LABEL
from senone.interfaces.search import BEAM_SLACK, PRUNING_BINS

from .records import (
    LATTICES_FULL,
    LINKS_FULL,
    MARKS_FULL,
    NEXT_LINK,
    NEXT_MARK,
    NEXT_UTTERANCE,
    NO_ORDER,
    NO_SHORTAGE,
    NONE,
    OFFERS_FULL,
    TRACE_FULL,
    Job,
    Space,
)

F = TypeVar("F", bound=Callable[..., Any])
Cost = np.float32
Shared = Any  # An array in the block's shared memory.
Record = Any  # One element of a structured array.
ZERO, INFINITY = np.float32(0), np.float32(np.inf)
OFFERS, TOKENS, TRACED, LINKED, KEPT, LAST_TRACE, HISTOGRAM = range(7)
COUNTS = HISTOGRAM + PRUNING_BINS + 1
FLOOR, ENDED, UNENDED, TICKET, FIRST_KEPT, WIDE_COUNTS = range(6)
LOW_BITS, NO_HISTORY = 0x7FFFFFFF, np.int32(0)
wide: Any = np.int64


def step(function: F) -> F:
    """A part of the kernel. It may be one that was compiled for the CPU."""
    return cast(F, cuda.jit(device=True)(getattr(function, "py_func", function)))


follow_lm, lm_ending = step(backoff.follow_lm), step(backoff.lm_ending)


def search_queue(job: Job) -> None:
    counts = cuda.shared.array(COUNTS, np.int32)
    wides = cuda.shared.array(WIDE_COUNTS, np.int64)
    block, every = cuda.blockIdx.x, job.spaces
    space = Space(
        every.keys[block], every.orders[block], every.traces[block], every.excesses[block],
        every.tokens[block], every.offers[block], every.trace[block], every.links[block],
        every.link_bounds[block],
    )  # fmt: skip
    while True:
        for index in share(0, COUNTS):
            counts[index] = 0
        if cuda.threadIdx.x == 0:
            wides[FLOOR] = wides[ENDED] = wides[UNENDED] = NO_ORDER
            wides[TICKET] = cuda.atomic.add(job.findings.cursors, NEXT_UTTERANCE, 1)
        cuda.syncthreads()
        if wides[TICKET] >= len(job.queue):
            return
        search(job, space, counts, wides, job.queue[wides[TICKET]])
        cuda.syncthreads()


@step
def search(job: Job, space: Space, counts: Shared, wides: Shared, utterance: int) -> None:
    speech, weights, result = job.speech, job.weights, job.findings.results[utterance]
    first_row = speech.row_bounds[utterance]
    frames = speech.row_bounds[utterance + 1] - first_row
    if cuda.threadIdx.x == 0:
        start, space.link_bounds[0] = speech.starts[utterance], 0
        propose(space, counts, NONE, NONE, NO_LABEL, start, 0, NO_HISTORY, ZERO, NONE, ZERO, ZERO)
    cuda.syncthreads()
    frame, beam, offset = 0, weights.beam, 0.0
    active, shortage = pass_tokens(job, space, counts, wides, 0, 0, beam)
    while frame < frames and shortage == NO_SHORTAGE:
        scores = speech.scores[speech.rows[first_row + frame]]
        beam = min(beam + BEAM_SLACK, weights.beam)
        floor = least_cost(job, space, wides, frame, active, scores)
        expand_arcs(job, space, counts, frame, active, scores, floor, beam)
        beam = narrowed(space, counts, weights.max_active, beam)
        frame, offset = frame + 1, offset + np.float64(floor if floor < INFINITY else ZERO)
        active, shortage = pass_tokens(job, space, counts, wides, frame, active, beam)
    if shortage == NO_SHORTAGE:
        least, complete = best_ending(job, space, counts, wides, frame, active)
        if weights.lattice_beam > 0:
            prune_links(job, space, counts, frame, active, least, complete)
            shortage = hand_over_links(
                job, space, counts, wides, frame, active, least, complete, result
            )
        if cuda.threadIdx.x == 0:
            result.offset, result.cost, result.complete = offset, least, complete
            if not trace_back(job, space, counts[LAST_TRACE] - 1, utterance, result):
                shortage = MARKS_FULL
    if cuda.threadIdx.x == 0:
        result.shortage = shortage
    cuda.syncthreads()
    forget(space, frame, active)


@step
def least_cost(job: Job, space: Space, wides: Shared, frame: int, active: int, scores: Any) -> Cost:
    graph, least = job.graph, INFINITY
    scale = job.weights.scale + job.weights.outlook_scale
    for number in share(0, active):
        token = token_at(space, frame, number)
        state, cost = space.keys[token] >> 32, cost_of(space.orders[token])
        for index in range(graph.bounds[2 * state], graph.bounds[2 * state + 1]):
            arc = graph.arcs[index]
            least = min(least, cost + arc.cost - scale * scores[arc.input])
    if least < INFINITY:
        cuda.atomic.min(wides, FLOOR, order_of(least, 0))
    cuda.syncthreads()
    return cost_of(wides[FLOOR])


@step
def expand_arcs(
    job: Job, space: Space, counts: Shared, frame: int, active: int, scores: Any,
    floor: Cost, beam: Cost,
) -> None:  # fmt: skip
    graph, weights = job.graph, job.weights
    scale = weights.scale + weights.outlook_scale
    for number in share(0, active):
        token = token_at(space, frame, number)
        key, before = space.keys[token], cost_of(space.orders[token])
        for index in range(graph.bounds[2 * (key >> 32)], graph.bounds[2 * (key >> 32) + 1]):
            arc = graph.arcs[index]
            total = before + arc.cost - scale * scores[arc.input]
            if total < INFINITY and total - floor < beam:
                lead, outlook = total - floor, -weights.outlook_scale * scores[arc.input]
                cost, lm_state = charge_word(job, arc.label, lead - outlook, key & LOW_BITS)
                if cost < INFINITY:
                    propose(
                        space, counts, token, index, arc.label, arc.target, key & LOW_BITS,
                        lm_state, cost, space.traces[token], lead, outlook,
                    )  # fmt: skip
    cuda.syncthreads()


@step
def narrowed(space: Space, counts: Shared, max_active: int, beam: Cost) -> Cost:
    """The beam that keeps about so many of the offers."""
    offered = min(counts[OFFERS], len(space.offers))
    if offered < max_active:
        return beam
    per_cost = np.float32(PRUNING_BINS) / beam
    for index in share(0, offered):
        own = min(max(space.offers[index].lead * per_cost, ZERO), np.float32(PRUNING_BINS))
        cuda.atomic.add(counts, HISTOGRAM + int(own), 1)
    cuda.syncthreads()
    kept, bins = 0, 0
    while kept < max_active and bins < PRUNING_BINS:
        kept, bins = kept + counts[HISTOGRAM + bins], bins + 1
    cuda.syncthreads()
    for index in share(HISTOGRAM, COUNTS):
        counts[index] = 0
    return np.float32(bins) / per_cost


@step
def pass_tokens(
    job: Job, space: Space, counts: Shared, wides: Shared, frame: int, before: int, beam: Cost
) -> tuple[int, int]:
    """Make this frame's tokens of the offers, and forget the last frame's. Returns how many there
    are, and any shortage."""
    first, last, label_frame = 0, min(counts[OFFERS], len(space.offers)), frame - 1
    while first < last:
        for index in share(first, last):
            recombine(space, counts, frame, space.offers[index], beam)
        cuda.syncthreads()
        for index in share(first, last):
            offer = space.offers[index]
            if offer.target != NONE and offer.order == space.orders[offer.target]:
                follow_epsilons(job, space, counts, offer, label_frame, beam)
        cuda.syncthreads()
        first, last, label_frame = last, min(counts[OFFERS], len(space.offers)), frame
    active, offered, traced = counts[TOKENS], counts[OFFERS], counts[TRACED]
    if job.weights.lattice_beam > 0:
        keep_links(space, counts, frame, last, job.weights.lattice_beam)
    forget(space, frame - 1, before)
    cuda.syncthreads()
    linked = counts[LINKED]
    if cuda.threadIdx.x == 0:
        counts[OFFERS] = counts[TOKENS] = 0
        wides[FLOOR], space.link_bounds[frame + 1] = NO_ORDER, linked
    cuda.syncthreads()
    if offered > len(space.offers):
        return active, OFFERS_FULL
    if traced > len(space.trace):
        return active, TRACE_FULL
    return active, LINKS_FULL if linked > len(space.links) else NO_SHORTAGE


@step
def propose(
    space: Space, counts: Shared, source: int, arc: int, label: int, state: int,
    old_lm_state: int, lm_state: np.int32, cost: Cost, trace: int, lead: Cost, outlook: Cost,
) -> None:  # fmt: skip
    index = cuda.atomic.add(counts, OFFERS, 1)
    if index < len(space.offers):
        offer = space.offers[index]
        offer.key = wide(state) << 32 | wide(lm_state)
        offer.order = order_of(cost, mixed(arc, old_lm_state))
        offer.source, offer.arc, offer.label, offer.entry = source, arc, label, trace
        offer.target, offer.lead, offer.outlook = NONE, lead, outlook


@step
def recombine(space: Space, counts: Shared, frame: int, offer: Record, beam: Cost) -> None:
    """A half of the table has more slots than there can be offers, so one is always free."""
    if offer.lead >= beam:
        return
    key, slots = offer.key, len(space.keys) // 2
    probe = mixed(key >> 32, key & LOW_BITS) * 0x9E3779B1 >> 20
    while True:
        token = (frame & 1) * slots + (probe & (slots - 1))
        found = cuda.atomic.cas(space.keys, token, wide(NONE), key)
        if found == NONE:
            number = cuda.atomic.add(counts, TOKENS, 1)
            space.tokens[(frame & 1) * len(space.offers) + number] = token
        if found in (NONE, key):
            break
        probe += 1
    offer.target = token
    cuda.atomic.min(space.orders, token, offer.order)


@step
def follow_epsilons(
    job: Job, space: Space, counts: Shared, offer: Record, frame: int, beam: Cost
) -> None:
    """Of an offer that has won its token, whose arc was taken after so many frames."""
    graph, entry, key = job.graph, offer.entry, offer.key
    if offer.label != NO_LABEL:
        entry = cuda.atomic.add(counts, TRACED, 1)
        if entry < len(space.trace):
            own = space.trace[entry]
            own.label, own.frame, own.previous = offer.label, frame, offer.entry
    space.traces[offer.target], before = entry, cost_of(offer.order)
    for index in range(graph.bounds[2 * (key >> 32) + 1], graph.bounds[2 * (key >> 32) + 2]):
        arc = graph.arcs[index]
        cost, lm_state = charge_word(job, arc.label, before + arc.cost, key & LOW_BITS)
        if cost + offer.outlook < beam:
            propose(
                space, counts, offer.target, index, arc.label, arc.target, key & LOW_BITS,
                lm_state, cost, entry, ZERO, offer.outlook,
            )  # fmt: skip


@step
def charge_word(job: Job, label: int, cost: Cost, lm_state: int) -> tuple[Cost, np.int32]:
    weights, state = job.weights, np.int32(lm_state)
    if label >= FIRST_WORD:
        cost += weights.word_penalty + np.float32(label == UNKNOWN_LABEL) * weights.unknown_penalty
        if weights.has_lm:
            lm_cost, state = follow_lm(job.lm.bounds, job.lm.arcs, state, label - FIRST_WORD)
            cost += lm_cost
    return cost, state


@step
def forget(space: Space, frame: int, active: int) -> None:
    for number in share(0, active):
        token = token_at(space, frame, number)
        space.keys[token], space.orders[token] = NONE, NO_ORDER


@step
def best_ending(
    job: Job, space: Space, counts: Shared, wides: Shared, frame: int, active: int
) -> tuple[Cost, bool]:
    """Its cost, and whether it is in a final state. One more than its trace is left in `counts`."""
    for number in share(0, active):
        token = token_at(space, frame, number)
        cuda.atomic.min(wides, ENDED, ending(job, space, token, True))
        cuda.atomic.min(wides, UNENDED, ending(job, space, token, False))
    cuda.syncthreads()
    complete = bool(cost_of(wides[ENDED]) < INFINITY)
    best = wides[ENDED if complete else UNENDED]
    for number in share(0, active):
        token = token_at(space, frame, number)
        if ending(job, space, token, complete) == best:
            cuda.atomic.max(counts, LAST_TRACE, space.traces[token] + 1)
    cuda.syncthreads()
    return cost_of(best), complete


@step
def ending(job: Job, space: Space, token: int, is_final: bool) -> int:
    key, cost, lm = space.keys[token], cost_of(space.orders[token]), job.lm
    if is_final:
        cost += job.graph.final[key >> 32]
        if job.weights.has_lm:
            cost += np.float32(lm_ending(lm.bounds, lm.arcs, lm.final, np.int32(key & LOW_BITS)))
    return order_of(cost, mixed(key >> 32, key & LOW_BITS))


@step
def trace_back(job: Job, space: Space, last: int, utterance: int, result: Record) -> bool:
    """By one thread. Returns whether the marks fit. Their frames count the skipped ones."""
    speech, marks, count, entry = job.speech, job.findings.marks, 0, last
    while entry != NONE:
        count, entry = count + 1, space.trace[entry].previous
    first = cuda.atomic.add(job.findings.cursors, NEXT_MARK, count)
    if first + count > len(marks):
        return False
    result.first_mark, result.marks, entry = first, count, last
    for index in range(first + count - 1, first - 1, -1):
        own = space.trace[entry]
        row, real = speech.row_bounds[utterance] + own.frame, speech.frame_bounds[utterance + 1]
        if row < speech.row_bounds[utterance + 1]:
            real = speech.rows[row]
        marks[index].label, marks[index].frame = own.label, real - speech.frame_bounds[utterance]
        entry = own.previous
    return True


@step
def keep_links(space: Space, counts: Shared, frame: int, offered: int, beam: Cost) -> None:
    for index in share(0, offered):
        offer = space.offers[index]
        if offer.target != NONE:
            cost = cost_of(offer.order) - cost_of(space.orders[offer.target])
            number = cuda.atomic.add(counts, LINKED, 1) if cost <= beam else len(space.links)
            if number < len(space.links):
                fill(space.links[number], frame, offer.source, offer.target, offer.arc, cost)


@step
def prune_links(
    job: Job, space: Space, counts: Shared, frames: int, active: int, least: Cost, complete: bool
) -> None:
    """excess(token) = min(link.cost + excess(link.target)), from the last frame to the first.
    The links that are kept, and the endings, are counted. The others get an infinite cost."""
    beam, excesses, slots = job.weights.lattice_beam, space.excesses, len(space.keys) // 2
    for number in share(0, active):
        token = token_at(space, frames, number)
        excess = cost_of(ending(job, space, token, complete)) - least
        if excess <= beam:
            excesses[token] = excess
            cuda.atomic.add(counts, KEPT, 1)
    cuda.syncthreads()
    for frame in range(frames, -1, -1):
        first, last, changed = space.link_bounds[frame], space.link_bounds[frame + 1], True
        while changed:  # Epsilon links lie in no order.
            changed = False
            for index in share(first, last):
                link = space.links[index]
                total = link.cost + excesses[link.target]
                if total <= beam and link.source != NONE:
                    improved = total < cuda.atomic.min(excesses, link.source, total)
                    changed |= improved and (link.source >= slots) == (link.target >= slots)
            changed = cuda.syncthreads_or(int(changed)) != 0
        for index in share(first, last):
            link = space.links[index]
            if link.cost + excesses[link.target] <= beam:
                cuda.atomic.add(counts, KEPT, 1)
            else:
                link.cost = INFINITY
        cuda.syncthreads()
        for index in share(first, last):
            excesses[space.links[index].target] = INFINITY
        cuda.syncthreads()


@step
def hand_over_links(
    job: Job, space: Space, counts: Shared, wides: Shared, frames: int, active: int,
    least: Cost, complete: bool, result: Record,
) -> int:  # fmt: skip
    """Returns any shortage."""
    kept, links = counts[KEPT], job.findings.links
    if cuda.threadIdx.x == 0:
        wides[FIRST_KEPT] = cuda.atomic.add(job.findings.cursors, NEXT_LINK, kept)
        result.first_link, result.links = wides[FIRST_KEPT], kept
    cuda.syncthreads()
    end = wides[FIRST_KEPT] + kept
    if end > len(links):
        return LATTICES_FULL
    for index in share(0, space.link_bounds[frames + 1]):
        own = space.links[index]
        if own.cost < INFINITY:
            link = links[end - cuda.atomic.add(counts, KEPT, -1)]
            fill(link, own.frame, own.source, own.target, own.arc, own.cost)
    for number in share(0, active):
        token = token_at(space, frames, number)
        excess = cost_of(ending(job, space, token, complete)) - least
        if excess <= job.weights.lattice_beam:
            fill(links[end - cuda.atomic.add(counts, KEPT, -1)], frames, token, NONE, NONE, excess)
    return NO_SHORTAGE


@step
def fill(link: Record, frame: int, source: int, target: int, arc: int, cost: Cost) -> None:
    link.frame, link.source, link.target, link.arc, link.cost = frame, source, target, arc, cost


@step
def share(first: int, last: int) -> range:
    """This thread's."""
    return range(wide(first) + cuda.threadIdx.x, wide(last), cuda.blockDim.x)


@step
def token_at(space: Space, frame: int, number: int) -> int:
    return space.tokens[(frame & 1) * len(space.offers) + number]  # type: ignore[no-any-return]


@step
def mixed(number: int, lm_state: int) -> int:
    return wide(number) + wide(lm_state) * 0x3D4D51CB & LOW_BITS  # type: ignore[no-any-return]


@step
def order_of(cost: Cost, tie: int) -> int:
    """An integer that sorts as the cost does, and among equal costs as `tie`."""
    bits = wide(np.float32(cost).view(np.int32))
    return (bits ^ bits >> 31 & LOW_BITS) << 32 | tie  # type: ignore[no-any-return]


@step
def cost_of(order: int) -> Cost:
    bits = order >> 32
    return np.int32(bits ^ bits >> 31 & LOW_BITS).view(np.float32)


try:
    launch = cuda.jit(cache=True)(search_queue)
except RuntimeError:  # There is no writable folder for the cache.
    launch = cuda.jit(search_queue)
