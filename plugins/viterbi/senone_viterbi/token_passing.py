"""Viterbi beam search by token passing (Young, Russell and Thornton, 1989).

    cost[t + 1][arc.target] = min(cost[t][source] + arc.cost - scale * scores[t, arc.input])

A token is the best path into one (graph state, LM state). Only labelled arcs leave a trace.
"""

from typing import Any

import numpy as np

from senone.interfaces import FIRST_WORD, NO_LABEL, Array, Floats, Ints
from senone.kernels import bare_kernel, brief_kernel, kernel, step

from .prefetching import prefetch

Record = Any  # One element of a structured array; a kernel reads its fields as attributes.
TOKEN = np.dtype([("state", "i4"), ("lm_state", "i4"), ("cost", "f4"), ("trace", "i4")])
TRACE = np.dtype(
    [("label", "i4"), ("frame", "i4"), ("previous", "i4"), ("target", "i4"), ("cost", "f8")]
)
STATUS = np.dtype(
    [
        *[("scale", "f4"), ("word_penalty", "f4"), ("beam", "f4"), ("max_active", "i4")],
        ("frame", "i8"),  # Frames consumed; -1 until the start state has been expanded.
        ("active", "i8"),  # Tokens in row `frame % 2` of the buffer.
        ("traced", "i8"),
        ("stamp", "i8"),  # Table entries are `stamp + token`, so that older ones need no clearing.
        ("offset", "f8"),  # What has been taken off the tokens' costs to keep float32 exact.
    ]
)
NO_SHORTAGE, TOKENS_FULL, TRACE_FULL = range(3)
BINS = 128
AHEAD = 6
BEAM_SLACK = np.float32(0.5)
INFINITY = np.float32(np.inf)


@kernel
def advance(
    bounds: Ints, arcs: Array, lm_bounds: Ints, lm_arcs: Array, scores: Floats,
    tokens: Array, table: Ints, trace: Array, status: Array,
) -> tuple[int, int]:  # fmt: skip
    """Consume the scores. If a buffer fills, say how many frames were done and which it was."""
    now = status[0]
    histogram, queue = np.empty(BINS, np.int32), np.empty(tokens.shape[1], np.int32)
    done = 0
    while done < len(scores) or now.frame < 0:
        old, new = tokens[now.frame & 1], tokens[~now.frame & 1]
        offset, traced = now.offset, now.traced
        if now.stamp > 1 << 30:
            table[:], now.stamp = 0, 1
        if now.frame < 0:
            count, _ = recombine(new, table, now.stamp, 0, 0, 0, np.float32(0), -1)
            cutoff, shortage = now.beam, NO_SHORTAGE
        else:
            count, cutoff, shortage = expand_arcs(
                bounds, arcs, lm_bounds, lm_arcs, scores[done], old, new, table, trace, status,
                histogram,
            )  # fmt: skip
        if shortage == NO_SHORTAGE:
            count, shortage = follow_epsilons(
                bounds, arcs, lm_bounds, lm_arcs, new, count, cutoff, table, trace, status, queue
            )
        now.stamp += count
        if shortage != NO_SHORTAGE:
            now.offset, now.traced = offset, traced
            return done, shortage
        done += now.frame >= 0
        now.frame, now.active = now.frame + 1, count
    return done, NO_SHORTAGE


@step
def beam_cutoff(old: Array, now: Record, histogram: Ints) -> tuple[int, np.float32]:
    """The best token, and the beam: narrowed, if need be, to keep about `max_active` tokens."""
    best = 0
    for index in range(1, now.active):
        if old[index].cost < old[best].cost:
            best = index
    if now.active <= now.max_active:
        return best, now.beam
    for index in range(BINS):
        histogram[index] = 0
    per_cost = BINS / now.beam
    for index in range(now.active):
        histogram[int(min((old[index].cost - old[best].cost) * per_cost, BINS - 1))] += 1
    kept, bins = 0, 0
    while kept < now.max_active:
        kept, bins = kept + histogram[bins], bins + 1
    return best, np.float32(bins / per_cost)


@bare_kernel
def expand_arcs(
    bounds: Ints, arcs: Array, lm_bounds: Ints, lm_arcs: Array, scores: Floats,
    old: Array, new: Array, table: Ints, trace: Array, status: Array, histogram: Ints,
) -> tuple[int, np.float32, int]:  # fmt: skip
    """Pass the tokens along the arcs that consume a frame. Returns their count and cutoff."""
    now = status[0]
    if now.active == 0:
        return 0, INFINITY, NO_SHORTAGE
    best, beam = beam_cutoff(old, now, histogram)
    floor, scale, stamp = old[best].cost, now.scale, now.stamp
    now.offset += floor
    next_beam = min(beam + BEAM_SLACK, now.beam)
    count, cutoff = 0, INFINITY
    for turn in range(now.active):
        if turn + 2 * AHEAD < now.active:  # A large graph is mostly out of cache.
            prefetch(bounds, 2 * old[np.uint32(turn + 2 * AHEAD)].state)
            prefetch(arcs, bounds[np.uint32(2 * old[np.uint32(turn + AHEAD)].state)])
        # The best token goes first, to set a tight cutoff for the rest.
        token = old[np.uint32(best if turn == 0 else 0 if turn == best else turn)]
        before = token.cost - floor
        if before > beam:
            continue
        first, last = bounds[np.uint32(2 * token.state)], bounds[np.uint32(2 * token.state + 1)]
        shortage = find_shortage(last - first, count, new, now.traced, trace)
        if shortage != NO_SHORTAGE:
            return count, cutoff, shortage
        for index in range(np.uint32(first), np.uint32(last)):
            arc = arcs[index]
            cost = before + arc.cost - scale * scores[np.uint32(arc.input)]
            if not cost < cutoff:
                continue
            lm_state, entry = token.lm_state, token.trace
            if arc.label != NO_LABEL:
                cost, lm_state = charge_word(arc.label, cost, lm_state, lm_bounds, lm_arcs, now)
                if not cost < cutoff:
                    continue
                entry = record(trace, now, arc, now.frame, cost, entry)
            cutoff = min(cutoff, cost + next_beam)
            count, _ = recombine(new, table, stamp, count, arc.target, lm_state, cost, entry)
    return count, cutoff, NO_SHORTAGE


@bare_kernel
def follow_epsilons(
    bounds: Ints, arcs: Array, lm_bounds: Ints, lm_arcs: Array,
    new: Array, count: int, cutoff: np.float32, table: Ints, trace: Array, status: Array,
    queue: Ints,
) -> tuple[int, int]:  # fmt: skip
    """Visit each token in turn, and once more if it improves after its visit."""
    now = status[0]
    visited, queued, stamp = 0, 0, now.stamp
    while visited < count or queued:
        if queued:
            queued -= 1
            token = new[np.uint32(queue[queued])]
        else:
            token = new[np.uint32(visited)]
            visited += 1
            prefetch(bounds, 2 * new[np.uint32(min(visited + 2 * AHEAD, count - 1))].state)
        if not token.cost < cutoff:
            continue
        first, last = bounds[np.uint32(2 * token.state + 1)], bounds[np.uint32(2 * token.state + 2)]
        if first == last:
            continue
        shortage = find_shortage(last - first, max(count, queued), new, now.traced, trace)
        if shortage != NO_SHORTAGE:
            return count, shortage
        for index in range(np.uint32(first), np.uint32(last)):
            arc = arcs[index]
            cost, lm_state = charge_word(
                arc.label, token.cost + arc.cost, token.lm_state, lm_bounds, lm_arcs, now
            )
            if not cost < cutoff:
                continue
            entry = token.trace
            if arc.label != NO_LABEL:
                entry = record(trace, now, arc, now.frame + 1, cost, entry)
            count, won = recombine(new, table, stamp, count, arc.target, lm_state, cost, entry)
            if 0 <= won < visited:
                queue[queued] = won
                queued += 1
    return count, NO_SHORTAGE


@step
def find_shortage(arc_count: int, count: int, new: Array, traced: int, trace: Array) -> int:
    if count + arc_count > len(new):
        return TOKENS_FULL
    return TRACE_FULL if traced + arc_count > len(trace) else NO_SHORTAGE


@step
def recombine(
    new: Array, table: Ints, stamp: int, count: int,
    state: int, lm_state: int | np.int32, cost: np.float32, entry: int,
) -> tuple[int, int]:  # fmt: skip
    """Keep the path if it is the best into its key. Returns the count, and its token or -1."""
    slot = (state + lm_state * 0x3D4D51CB) * 0x9E3779B1 >> 20
    while True:
        slot &= len(table) - 1
        index = table[np.uint32(slot)] - stamp
        if index < 0:
            table[np.uint32(slot)] = stamp + count
            token = new[np.uint32(count)]
            token.state, token.lm_state, token.cost, token.trace = state, lm_state, cost, entry
            return count + 1, count
        token = new[np.uint32(index)]
        if token.state == state and token.lm_state == lm_state:
            if cost >= token.cost:
                return count, -1
            token.cost, token.trace = cost, entry
            return count, index
        slot += 1


@step
def record(
    trace: Array, now: Record, arc: Record, frame: int, cost: np.float32, previous: int
) -> np.int32:
    entry = trace[now.traced]
    entry.label, entry.frame, entry.previous = arc.label, frame, previous
    entry.target, entry.cost = arc.target, now.offset + cost
    now.traced += 1
    return np.int32(now.traced - 1)


@step
def charge_word(
    label: int, cost: np.float32, lm_state: np.int32, lm_bounds: Ints, lm_arcs: Array, now: Record
) -> tuple[np.float32, np.int32]:
    if label >= FIRST_WORD:
        cost += now.word_penalty
        if len(lm_bounds) > 1:
            lm_cost, lm_state = follow_lm(lm_bounds, lm_arcs, lm_state, label - FIRST_WORD)
            cost += lm_cost
    return cost, lm_state


@bare_kernel
def follow_lm(bounds: Ints, arcs: Array, state: np.int32, word: int) -> tuple[np.float32, np.int32]:
    """The word's cost and the next state, backing off only while the word is not listed."""
    cost = np.float32(0)
    while True:
        low, high = bounds[2 * state], bounds[2 * state + 1]
        back_off = high
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if arcs[middle].input < word else (low, middle)
        if low < back_off and arcs[low].input == word:
            return cost + arcs[low].cost, arcs[low].target
        if back_off == bounds[2 * state + 2]:
            return INFINITY, state
        cost, state = cost + arcs[back_off].cost, arcs[back_off].target


@kernel
def collect(tokens: Array, trace: Array, status: Array) -> int:
    """Drop the entries of the trace that no token leads back to, and return how many."""
    now = status[0]
    alive, moved = tokens[now.frame & 1, : now.active], np.zeros(now.traced + 1, np.int32)
    for token in alive:  # Entry e has the slot e + 1, so that -1, for none, needs no test.
        moved[token.trace + 1] = 1
    for index in range(now.traced - 1, -1, -1):
        moved[trace[index].previous + 1] |= moved[index + 1]
    kept, moved[0] = 0, -1
    for index in range(now.traced):
        if moved[index + 1]:
            trace[kept] = trace[index]
            trace[kept].previous, moved[index + 1] = moved[trace[index].previous + 1], kept
            kept += 1
    for token in alive:
        token.trace = moved[token.trace + 1]
    freed, now.traced = now.traced - kept, kept
    return freed  # type: ignore[no-any-return]


@step
def lm_ending(bounds: Ints, arcs: Array, final: Floats, state: int) -> float:
    if len(final) == 0:
        return 0.0
    cost = 0.0
    while final[state] == INFINITY and bounds[2 * state + 1] < bounds[2 * state + 2]:
        arc = arcs[bounds[2 * state + 1]]
        cost, state = cost + arc.cost, arc.target
    return cost + final[state]  # type: ignore[no-any-return]


@brief_kernel
def trace_back(
    final: Floats, lm_bounds: Ints, lm_arcs: Array, lm_final: Floats,
    tokens: Array, trace: Array, status: Array,
) -> tuple[Ints, Ints, float, bool]:  # fmt: skip
    now = status[0]
    last, least, complete = -1, np.inf, False
    for index in range(now.active):
        token = tokens[now.frame & 1, index]
        ending = final[token.state] + lm_ending(lm_bounds, lm_arcs, lm_final, token.lm_state)
        ends = ending < np.inf
        cost = token.cost + (ending if ends else 0.0)
        if (ends and not complete) or (ends == complete and cost < least):
            last, least, complete = token.trace, cost, ends
    length, entry = 0, last
    while entry >= 0:
        length, entry = length + 1, trace[entry].previous
    labels, frames = np.empty(length, np.int32), np.empty(length, np.int32)
    for position in range(length - 1, -1, -1):
        labels[position], frames[position] = trace[last].label, trace[last].frame
        last = trace[last].previous
    return labels, frames, now.offset + least, complete
