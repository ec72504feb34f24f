"""The substitutions that turn a graph of words into one of HMM states.

After Mohri, Pereira and Riley (2002): `spell` composes with L, and `expand` with C and H. They
serve both a transcript's graph and the decoding graph. Each word's label follows its last phone,
so the graphs can be determinised as acceptors, with no disambiguation symbols.
"""

from typing import Any

import numpy as np

from senone.hmm.topology import moves
from senone.hmm.tree import tied_outputs
from senone.interfaces import (
    ARC,
    ENDS_WORD,
    EPSILON,
    FILLERS,
    FIRST_WORD,
    NO_LABEL,
    POSITIONS,
    SILENCE,
    WORD_END,
    Array,
    Floats,
    Graph,
    Ints,
    Units,
)
from senone.kernels import brief_kernel, kernel, step
from senone.language.vocabulary import Vocabulary

# Transitions are weighted about as scores are, so that neither drowns the other.
TRANSITION_SCALE = 0.1
FILLER_COUNT = len(FILLERS)
NO_PHONE = -1

Edges = list[tuple[Any, Any, Any, Any, Any]]
Flat = tuple[Ints, Array, Floats]


def flatten(sources: Array, arcs: Array, final: Floats) -> Graph:
    """The graph of arcs given in any order; those of one state keep theirs."""
    return Graph(*_group(sources.astype(np.int32), arcs, final))


def word_sequence(words: Ints) -> Graph:
    return Graph(*_word_sequence(words))


def spell(words: Graph, vocabulary: Vocabulary) -> Graph:
    """Replace each word by its pronunciations, and allow pauses between words."""
    flat = _spell(
        words.bounds, words.arcs, words.final,
        vocabulary.first_pronunciation, vocabulary.first_phone, vocabulary.placed_phones,
        vocabulary.costs, vocabulary.pause_phones, vocabulary.pause_costs,
    )  # fmt: skip
    return Graph(*flat)


def expand(phones: Graph, units: Units, label_states: bool = False) -> Graph:
    """Replace each phone by its HMM states in context, as yet without self-loops.

    With `label_states`, the arc into each state is labelled
    `~(2 * (placed phone * states + state) + whether the phone starts here)`.
    """
    return add_states(*add_context(phones, units), units, label_states)


def add_context(phones: Graph, units: Units) -> tuple[Graph, Ints]:
    """Its inputs become rows of (placed phone, left class, right class)."""
    flat, contexts = _add_context(phones.bounds, phones.arcs, phones.final, units.tree.classes)
    return Graph(*flat), contexts


def add_states(graph: Graph, contexts: Ints, units: Units, label_states: bool = False) -> Graph:
    outputs, ways = tied_outputs(units.tree, contexts), moves(units.topology, units.states)
    flat = graph.bounds, graph.arcs, graph.final
    return Graph(*_add_states(*flat, contexts, outputs, ways, label_states))


def add_loops(states: Graph, units: Units, across_epsilons: bool = True) -> Graph:
    """Let each HMM state repeat, and charge for its transitions. In CTC no output may follow itself
    except by its loop; without `across_epsilons`, the graph has to see to that over those arcs."""
    if units.topology == "labels":
        return states
    if units.topology == "segments":
        return add_durations(states, len(units.loops), units.longest)
    ctc = units.topology == "ctc"
    scale = TRANSITION_SCALE * (units.topology in ("strict", "skipping"))
    flat = states.bounds, states.arcs, states.final
    return Graph(*_add_loops(*flat, units.loops, scale, ctc, ctc and across_epsilons))


def add_durations(graph: Graph, leaves: int, longest: int) -> Graph:
    """An arc for each length of a segment, into a queue that waits out its other frames.

    A pause is made of single frames, so that there is only one way to cut it up.
    """
    return Graph(*_add_durations(graph.bounds, graph.arcs, graph.final, leaves, longest))


@step
def _edge(source: int, symbol: int, label: int, cost: float, target: int) -> Any:
    return np.int32(source), np.int32(symbol), np.int32(label), np.float32(cost), np.int32(target)


@kernel
def _group(sources: Ints, arcs: Array, final: Floats) -> Flat:
    bounds = np.zeros(2 * len(final) + 2, np.int32)
    for index in range(len(arcs)):
        sources[index] = 2 * sources[index] + (arcs[index].input == EPSILON)
        if sources[index] + 2 < len(bounds):
            bounds[sources[index] + 2] += 1
    for slot in range(2, len(bounds)):
        bounds[slot] += bounds[slot - 1]
    grouped = np.empty(len(arcs), ARC)
    for index in range(len(arcs)):
        grouped[bounds[sources[index] + 1]] = arcs[index]
        bounds[sources[index] + 1] += 1
    return bounds[:-1], grouped, final


@kernel
def _assemble(edges: Edges, endings: Edges, state_count: int) -> Flat:
    """`endings` are edges whose source is final at their cost."""
    sources, arcs = np.empty(len(edges), np.int32), np.empty(len(edges), ARC)
    for index, (source, symbol, label, cost, target) in enumerate(edges):
        arc = arcs[index]
        sources[index] = source
        arc.input, arc.label, arc.cost, arc.target = symbol, label, cost, target
    final = np.empty(state_count, np.float32)
    final[:] = np.inf
    for ending in endings:
        final[ending[0]] = ending[3]
    return _group(sources, arcs, final)


@step
def _no_edges() -> Edges:
    return [_edge(0, 0, 0, 0.0, 0) for _ in range(0)]


@kernel
def _endings(final: Floats) -> Edges:
    return [_edge(state, 0, 0, final[state], 0) for state in range(len(final))]


@kernel
def _number(key: int, numbers: dict[int, int], keys: list[int]) -> int:
    """The number of the state with this key, which is queued if it is new."""
    if key not in numbers:
        numbers[key] = len(keys)
        keys.append(key)
    return numbers[key]


@brief_kernel
def _word_sequence(words: Ints) -> Flat:
    edges = [_edge(at, words[at], NO_LABEL, 0.0, at + 1) for at in range(len(words))]
    return _assemble(edges, [_edge(len(words), 0, 0, 0.0, 0)], len(words) + 1)


@kernel
def _spell(
    bounds: Ints, arcs: Array, final: Floats,
    first_pronunciation: Ints, first_phone: Ints, placed_phones: Ints, costs: Floats,
    pause_phones: Ints, pause_costs: Floats,
) -> Flat:  # fmt: skip
    edges = _no_edges()
    fresh = len(final)
    for state in range(len(final)):
        for pause in range(len(pause_phones)):
            edges.append(_edge(state, pause_phones[pause], NO_LABEL, pause_costs[pause], state))
        for index in range(bounds[2 * state], bounds[2 * state + 2]):
            arc = arcs[index]
            if arc.input == EPSILON:
                edges.append(_edge(state, EPSILON, arc.label, arc.cost, arc.target))
                continue
            for way in range(first_pronunciation[arc.input], first_pronunciation[arc.input + 1]):
                source, cost = state, arc.cost + costs[way]
                for at in range(first_phone[way], first_phone[way + 1]):
                    edges.append(_edge(source, placed_phones[at], NO_LABEL, cost, fresh))
                    source, cost = fresh, 0.0
                    fresh += 1
                edges.append(_edge(source, EPSILON, FIRST_WORD + arc.input, 0.0, arc.target))
    return _assemble(edges, _endings(final), fresh)


@kernel
def _add_context(bounds: Ints, arcs: Array, final: Floats, classes: Ints) -> tuple[Flat, Ints]:
    """A phone is emitted when the next is read, so a state is (old state, left class, phone).

    Returns a graph whose inputs are rows of (placed phone, left class, right class).
    """
    class_count, phone_count = classes.max() + 1, len(classes) * POSITIONS + 1
    pause = classes[SILENCE]
    # Key 0 is the start, where no phone is pending; -1 is the end.
    keys, numbers = [0, -1], {0: 0, -1: 1}
    edges, endings = _no_edges(), [_edge(1, 0, 0, 0.0, 0)]
    contexts = [(np.int32(0), np.int32(0), np.int32(0)) for _ in range(0)]
    source = -1
    while source + 1 < len(keys):
        source += 1
        if keys[source] < 0:
            continue
        rest, pending = keys[source] // phone_count, keys[source] % phone_count + NO_PHONE
        state, left = rest // class_count, rest % class_count
        own_class = pause if pending == NO_PHONE else classes[pending // POSITIONS]
        if final[state] < np.inf and pending != NO_PHONE:
            edges.append(_edge(source, len(contexts), NO_LABEL, final[state], 1))
            contexts.append((np.int32(pending), np.int32(left), np.int32(pause)))
        for index in range(bounds[2 * state], bounds[2 * state + 2]):
            arc = arcs[index]
            symbol, next_left, next_pending = EPSILON, left, pending
            if arc.input != EPSILON:
                phone = arc.input // POSITIONS
                next_left, next_pending = 0 if phone < FILLER_COUNT else own_class, arc.input
                if pending != NO_PHONE:
                    symbol = len(contexts)
                    contexts.append((np.int32(pending), np.int32(left), np.int32(classes[phone])))
            key = (arc.target * class_count + next_left) * phone_count + next_pending - NO_PHONE
            edges.append(_edge(source, symbol, arc.label, arc.cost, _number(key, numbers, keys)))
    table = np.empty((len(contexts), 3), np.int32)
    for row, context in enumerate(contexts):
        table[row, 0], table[row, 1], table[row, 2] = context
    return _assemble(edges, endings, len(keys)), table


@kernel
def _add_states(
    bounds: Ints, arcs: Array, final: Floats,
    contexts: Ints, outputs: Ints, ways: Floats, label_states: bool,
) -> Flat:  # fmt: skip
    edges = _no_edges()
    fresh, states = len(final), outputs.shape[1]
    nodes = [0] * (states + 1)  # Before the phone, within it, and after it.
    for state in range(len(final)):
        for index in range(bounds[2 * state], bounds[2 * state + 2]):
            arc = arcs[index]
            if arc.input == EPSILON:
                edges.append(_edge(state, EPSILON, arc.label, arc.cost, arc.target))
                continue
            placed = contexts[arc.input, 0]
            ends_word = int(placed & ENDS_WORD != 0)
            nodes[0], nodes[states] = state, arc.target
            for node in range(1, states + (ends_word and not label_states)):
                nodes[node] = fresh
                fresh += 1
            for node in range(states):
                if node > 0 and ways[ends_word, node, :states].min() == np.inf:
                    break
                for position in range(node, states):
                    output = outputs[arc.input, position]
                    mark = ~(2 * (placed * states + position) + (node == 0))
                    label = mark if label_states else NO_LABEL
                    cost = ways[ends_word, node, position] + (arc.cost if node == 0 else 0.0)
                    onward = ways[ends_word, position + 1]
                    if cost + onward[:states].min() < np.inf:
                        edges.append(_edge(nodes[node], output, label, cost, nodes[position + 1]))
                    if (cost := cost + onward[states]) < np.inf:
                        edges.append(_edge(nodes[node], output, label, cost, nodes[states]))
            if nodes[states] != arc.target:
                edges.append(_edge(nodes[states], EPSILON, WORD_END, 0.0, arc.target))
    return _assemble(edges, _endings(final), fresh)


@kernel
def _add_loops(
    bounds: Ints, arcs: Array, final: Floats, loops: Floats, scale: float,
    distinct: bool, remembers: bool,
) -> Flat:  # fmt: skip
    """A state repeats the input that led to it, so it is copied for each such input.

    With `distinct`, no input follows itself except by its loop; with `remembers`, not even across
    epsilon arcs. A key is thus (old state, last input, whether the last arc consumed it).
    """
    inputs = len(loops) + 1
    keys, numbers = [0], {0: 0}
    edges, endings = _no_edges(), _no_edges()
    source = 0
    while source < len(keys):
        state, last = keys[source] // 2 // inputs, keys[source] // 2 % inputs + EPSILON
        if final[state] < np.inf:
            endings.append(_edge(source, 0, 0, final[state], 0))
        if keys[source] % 2 and loops[last] > 0:
            edges.append(_edge(source, last, NO_LABEL, -scale * np.log(loops[last]), source))
        for index in range(bounds[2 * state], bounds[2 * state + 2]):
            arc = arcs[index]
            consumes = arc.input != EPSILON
            if distinct and consumes and arc.input == last:
                continue
            leave = -np.log(1 - loops[arc.input]) if consumes else 0.0
            kept = last if remembers and not consumes else arc.input
            target = _number(2 * (arc.target * inputs + kept - EPSILON) + consumes, numbers, keys)
            edges.append(_edge(source, arc.input, arc.label, arc.cost + scale * leave, target))
        source += 1
    return _assemble(edges, endings, len(keys))


@kernel
def _add_durations(bounds: Ints, arcs: Array, final: Floats, leaves: int, longest: int) -> Flat:
    edges, fresh = _no_edges(), len(final)
    queues = np.zeros(len(final), np.int32)
    for state in range(len(final)):
        for index in range(bounds[2 * state], bounds[2 * state + 2]):
            arc = arcs[index]
            edges.append(_edge(state, arc.input, arc.label, arc.cost, arc.target))
            if arc.input == EPSILON or arc.input == SILENCE:
                continue
            if not queues[arc.target]:
                queues[arc.target] = fresh
                for place in range(longest - 1):
                    onward = fresh - 1 if place else arc.target
                    edges.append(_edge(fresh, leaves * longest, NO_LABEL, 0.0, onward))
                    fresh += 1
            for more in range(1, longest):
                waiting = queues[arc.target] + more - 1
                edges.append(_edge(state, more * leaves + arc.input, arc.label, arc.cost, waiting))
    return _assemble(edges, _endings(final), fresh)
