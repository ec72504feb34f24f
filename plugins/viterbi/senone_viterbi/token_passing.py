"""Viterbi beam search by token passing (Young, Russell and Thornton, 1989).

    cost[t + 1][arc.target] = min(cost[t][source] + arc.cost - scale * scores[t, arc.input])

A path that fits this frame badly will fit the next few badly too, so it is pruned as if it had
already paid for them (the temporal look-ahead of Nolden, Schlüter and Ney, 2011).

Whether an arc stays in the beam, or wins its token, cannot be predicted, and a mispredicted branch
costs more than the arc. So a frame is a few flat loops that always write, and only sometimes count
what they wrote.
"""

import numpy as np

from senone.graph.backoff import follow_lm
from senone.interfaces import FIRST_WORD, NO_LABEL, UNKNOWN_LABEL, Array, Floats, Ints
from senone.interfaces.search import BEAM_SLACK, PRUNING_BINS
from senone.kernels import bare_kernel, step, wide

from .buffers import LINKS_FULL, MARK, NO_SHORTAGE, TOKENS_FULL, TRACE_FULL, Record
from .prefetching import prefetch

AHEAD = 8
LINE = 16  # The scores in a line of the cache.
ZERO, INFINITY = np.float32(0), np.float32(np.inf)
at = np.uint32  # An index that is known not to be negative spares a test for it.


@bare_kernel
def advance(
    bounds: Ints, arcs: Array, lm_bounds: Ints, lm_arcs: Array, scores: Floats,
    tokens: Array, table: Ints, visits: Array, histogram: Ints,
    trace: Array, links: Array, status: Array,
) -> tuple[int, int]:  # fmt: skip
    """Consume the scores. If a buffer fills, say how many frames were done and which it was."""
    now, done = status[0], 0
    while done < len(scores) or now.frame < 0:
        old, new = tokens[now.frame & 1], tokens[~now.frame & 1]
        traced, first = now.traced, now.linked
        if first >= len(links):
            return done, LINKS_FULL
        if now.stamp > 1 << 30:
            for slot in range(len(table)):
                table[slot] = 0
            now.stamp = 1
        if now.frame < 0:
            count, _, _ = recombine(new, table, now.stamp, 0, 0, 0, ZERO, -1, ZERO)
            passed, floor, beam = first, ZERO, now.beam
        else:
            for column in range(0, scores.shape[1], LINE):
                prefetch(scores[min(done + 1, len(scores) - 1)], column)
            passed, floor = expand_arcs(bounds, arcs, scores[done], old, links, status)
            if passed < 0:
                return done, LINKS_FULL
            passed, beam = prune(links, first, passed, floor, status, histogram)
            if passed - first >= len(new):
                return done, TOKENS_FULL
            if traced + passed - first > len(trace):
                return done, TRACE_FULL
            count = pass_tokens(
                bounds, arcs, lm_bounds, lm_arcs, scores[done],
                old, new, table, trace, links, passed, status
            )  # fmt: skip
        now.linked = passed
        count, best, shortage = follow_epsilons(
            bounds, arcs, lm_bounds, lm_arcs, new, count, beam, table, visits, trace, links, status
        )
        now.stamp += count
        if shortage != NO_SHORTAGE:
            now.traced, now.linked = traced, first
            return done, shortage
        now.linked = close_frame(new, links, first, passed, now.linked) if now.lattice_beam else 0
        done += now.frame >= 0
        now.frame, now.active, now.best = now.frame + 1, count, best
        now.offset, now.last_beam = now.offset + (floor if count else ZERO), beam
    return done, NO_SHORTAGE


@bare_kernel
def expand_arcs(
    bounds: Ints, arcs: Array, scores: Floats, old: Array, links: Array, status: Array
) -> tuple[int, np.float32]:
    """Link the consuming arcs that may be within the beam. Returns where the links end, or -1 if
    they do not fit, and the least cost. As yet their costs include the outlook."""
    now = status[0]
    active, scale, count = now.active, now.scale + now.outlook_scale, now.linked
    beam, floor = min(now.last_beam + BEAM_SLACK, now.beam), INFINITY
    if active:  # The best token sets a tight cutoff for the rest.
        token = old[at(now.best)]
        for index in range(at(bounds[at(2 * token.state)]), at(bounds[at(2 * token.state + 1)])):
            arc = arcs[index]
            floor = min(floor, token.cost + arc.cost - scale * scores[at(arc.input)])
    for source in range(active):
        # A large graph is mostly out of cache.
        prefetch(arcs, bounds[at(2 * old[at(min(source + AHEAD, active - 1))].state)])
        token = old[at(source)]
        first, last = at(bounds[at(2 * token.state)]), at(bounds[at(2 * token.state + 1)])
        if count + last - first >= len(links):
            return -1, floor
        before, cutoff = token.cost, floor + beam
        for index in range(first, last):
            arc, link = arcs[index], links[at(count)]
            cost = before + arc.cost - scale * scores[at(arc.input)]
            link.source, link.arc, link.cost, link.target = source, index, cost, arc.target
            count += cost < cutoff
            floor = cost if cost < floor else floor
    return count, floor


@bare_kernel
def prune(
    links: Array, first: int, last: int, floor: np.float32, status: Array, histogram: Ints
) -> tuple[int, np.float32]:
    """Take the floor off the links' costs, and keep about `max_active` of those within the beam.
    Returns where they end, and the beam that does so."""
    now = status[0]
    beam = min(now.last_beam + BEAM_SLACK, now.beam)
    if last - first >= now.max_active:
        per_cost = np.float32(PRUNING_BINS) / beam
        for index in range(PRUNING_BINS + 1):
            histogram[index] = 0
        for index in range(at(first), at(last)):
            own = min((links[index].cost - floor) * per_cost, np.float32(PRUNING_BINS))
            histogram[at(own)] += 1
        kept, bins = 0, 0
        while kept < now.max_active and bins < PRUNING_BINS:
            kept, bins = kept + histogram[bins], bins + 1
        beam = np.float32(bins) / per_cost
    count = first
    for index in range(at(first), at(last)):
        link, kept_link = links[index], links[at(count)]
        cost = link.cost - floor
        kept_link.source, kept_link.arc, kept_link.target = link.source, link.arc, link.target
        kept_link.cost = cost
        count += cost < beam
    return count, beam


@bare_kernel
def pass_tokens(
    bounds: Ints, arcs: Array, lm_bounds: Ints, lm_arcs: Array, scores: Floats, old: Array,
    new: Array, table: Ints, trace: Array, links: Array, last: int, status: Array,
) -> int:  # fmt: skip
    """Make the tokens that the frame's links lead to, and return their count."""
    now = status[0]
    count, stamp = 0, now.stamp
    for index in range(at(now.linked), at(last)):
        link = links[index]
        prefetch(bounds, 2 * link.target)
        token, arc = old[at(link.source)], arcs[at(link.arc)]
        label, outlook = arc.label, -now.outlook_scale * scores[at(arc.input)]
        link.cost -= outlook
        lm_state, entry = token.lm_state, token.trace
        if label != NO_LABEL:
            link.cost, lm_state = charge_word(label, link.cost, lm_state, lm_bounds, lm_arcs, now)
            entry = record(trace, now, label, now.frame, entry)
        count, link.target, _ = recombine(
            new, table, stamp, count, link.target, lm_state, link.cost, entry, outlook
        )
    return count


@bare_kernel
def follow_epsilons(
    bounds: Ints, arcs: Array, lm_bounds: Ints, lm_arcs: Array, new: Array, count: int,
    cutoff: np.float32, table: Ints, visits: Array, trace: Array, links: Array, status: Array,
) -> tuple[int, int, int]:  # fmt: skip
    """Visit each token that has epsilon arcs, and again if it improves. Returns the count of
    tokens, the best one, and any shortage."""
    now = status[0]
    stamp, best, least, due, visited = now.stamp, 0, INFINITY, 0, 0
    for index in range(count):
        token = new[at(index)]
        due += plan_visit(bounds, visits[at(due)], index, token.state, token.cost)
        if token.cost + token.outlook < least:
            best, least = index, token.cost + token.outlook
    while visited < due:
        prefetch(
            arcs, bounds[at(2 * new[at(visits[at(min(visited + AHEAD, due - 1))].token)].state + 1)]
        )
        visit = visits[at(visited)]
        token = new[at(visit.token)]
        visited += 1
        if token.cost < visit.cost:
            continue
        first, last = at(bounds[at(2 * token.state + 1)]), at(bounds[at(2 * token.state + 2)])
        if max(count, due) + last - first >= len(new):
            return count, best, TOKENS_FULL
        if now.traced + last - first > len(trace):
            return count, best, TRACE_FULL
        if now.linked + last - first >= len(links):
            return count, best, LINKS_FULL
        for index in range(first, last):
            arc = arcs[index]
            cost, lm_state = charge_word(
                arc.label, token.cost + arc.cost, token.lm_state, lm_bounds, lm_arcs, now
            )
            if not cost + token.outlook < cutoff:
                continue
            entry, link = token.trace, links[at(now.linked)]
            if arc.label != NO_LABEL:
                entry = record(trace, now, arc.label, now.frame + 1, entry)
            count, target, won = recombine(
                new, table, stamp, count, arc.target, lm_state, cost, entry, token.outlook
            )
            link.source, link.arc, link.cost, link.target = visit.token, index, cost, target
            now.linked += 1
            due += won & plan_visit(bounds, visits[at(due)], target, arc.target, cost)
    return count, best, NO_SHORTAGE


@step
def plan_visit(bounds: Ints, visit: Record, token: int, state: int, cost: np.float32) -> bool:
    """Fill it in, and say whether it is needed."""
    visit.token, visit.cost = token, cost
    return bounds[at(2 * state + 1)] < bounds[at(2 * state + 2)]  # type: ignore[no-any-return]


@step
def recombine(
    new: Array, table: Ints, stamp: int, count: int,
    state: int, lm_state: int | np.int32, cost: np.float32, entry: int, outlook: np.float32,
) -> tuple[int, int, bool]:  # fmt: skip
    """Keep the path if it is the best into its key. Returns the count, the token, and whether it
    won. An empty slot of the table stands for a fresh token; a loser goes to the spare last one."""
    fresh = new[at(count)]
    fresh.outlook = outlook
    fresh.state, fresh.lm_state, fresh.cost, fresh.trace = state, lm_state, INFINITY, entry
    slot = (state + lm_state * 0x3D4D51CB) * 0x9E3779B1 >> 20
    while True:
        slot &= len(table) - 1
        index = wide(min(at(table[at(slot)] - stamp), at(count)))
        token = new[at(index)]
        if (token.state ^ state) | (token.lm_state ^ lm_state) == 0:
            break
        slot += 1
    table[at(slot)] = stamp + index
    won = cost < token.cost
    written = new[at((index | (won - 1)) & (len(new) - 1))]
    written.cost, written.trace, written.outlook = cost, entry, outlook
    return count + (index == count), index, won


@step
def record(trace: Array, now: Record, label: int, frame: int, previous: int) -> np.int32:
    entry = trace[at(now.traced)]
    entry.label, entry.frame, entry.previous = label, frame, previous
    now.traced += 1
    return np.int32(now.traced - 1)


@step
def charge_word(
    label: int, cost: np.float32, lm_state: np.int32, lm_bounds: Ints, lm_arcs: Array, now: Record
) -> tuple[np.float32, np.int32]:
    if label >= FIRST_WORD:
        cost += now.word_penalty + np.float32(label == UNKNOWN_LABEL) * now.unknown_penalty
        if len(lm_bounds) > 1:
            lm_cost, lm_state = follow_lm(lm_bounds, lm_arcs, lm_state, label - FIRST_WORD)
            cost += lm_cost
    return cost, lm_state


@step
def close_frame(new: Array, links: Array, first: int, passed: int, last: int) -> int:
    """Put the frame's links in the form that a lattice needs, and return where they end."""
    for index in range(at(first), at(last)):
        link = links[index]
        link.cost -= new[at(link.target)].cost
    mark = links[last]
    mark.source, mark.arc, mark.target = passed - first, MARK, last - passed
    return last + 1
