"""Viterbi search in plain Python, to explain and to check the fast one; and tiny random graphs."""

import math

import numpy as np

from senone.graph.expansion import flatten
from senone.interfaces import ARC, EPSILON, FIRST_WORD


def make_graph(arcs, final):
    """From (source, input, label, cost, target) rows, and each state's final cost."""
    sources = np.array([arc[0] for arc in arcs], np.int32)
    return flatten(sources, np.array([arc[1:] for arc in arcs], ARC), np.array(final, np.float32))


def random_graph(rng, states=8, outputs=4, words=3):
    """With chains of epsilons, dead ends and labels on both kinds of arc."""
    arcs = []
    for source in range(states):
        for _ in range(rng.integers(0, 5)):
            target = int(rng.integers(states))
            symbol = EPSILON if target > source and rng.random() < 0.5 else rng.integers(outputs)
            label = rng.integers(1, FIRST_WORD + words) if rng.random() < 0.4 else 0
            arcs.append((source, symbol, label, rng.uniform(-0.5, 3), target))
    arcs.append((0, 0, 0, 1.0, 0))
    return make_graph(arcs, [rng.random() if rng.random() < 0.5 else np.inf for _ in range(states)])


def arcs_from(graph, state):
    return graph.arcs[graph.bounds[2 * state] : graph.bounds[2 * state + 2]].tolist()


def lm_step(lm, state, word):
    """The cost of a word, or of ending if it is None, by exact back-off; and the next state."""
    if lm is None:
        return 0.0, 0
    arcs = {symbol: (cost, target) for symbol, _, cost, target in arcs_from(lm, state)}
    if word is None and lm.final[state] < math.inf:
        return float(lm.final[state]), state
    if word in arcs:
        return arcs[word]
    if EPSILON not in arcs:
        return math.inf, state
    cost, target = lm_step(lm, arcs[EPSILON][1], word)
    return arcs[EPSILON][0] + cost, target


def search(graph, scores, lm_weight=1.0, word_penalty=0.0, lm=None):
    """The best complete path, as its cost and its (label, frame) pairs. No pruning."""

    def offer(tokens, key, token, arc, score, frame):
        (_, lm_state), (cost, marks), (_, label, arc_cost, target) = key, token, arc
        cost += arc_cost - score / lm_weight
        if label >= FIRST_WORD:
            lm_cost, lm_state = lm_step(lm, lm_state, label - FIRST_WORD)
            cost += lm_cost + word_penalty
        if cost < tokens.get((target, lm_state), (math.inf,))[0]:
            tokens[target, lm_state] = cost, marks + [(label, frame)] * (label != 0)
            return [(target, lm_state)]
        return []

    def follow_epsilons(tokens, frame):
        pending = list(tokens)
        while pending:
            key = pending.pop()
            for arc in arcs_from(graph, key[0]):
                if arc[0] == EPSILON:
                    pending += offer(tokens, key, tokens[key], arc, 0.0, frame)
        return tokens

    tokens = follow_epsilons({(0, 0): (0.0, [])}, 0)
    for frame, row in enumerate(scores):
        passed = {}
        for key, token in tokens.items():
            for arc in arcs_from(graph, key[0]):
                if arc[0] != EPSILON:
                    offer(passed, key, token, arc, float(row[arc[0]]), frame)
        tokens = follow_epsilons(passed, frame + 1)
    endings = [
        (cost + float(graph.final[state]) + lm_step(lm, lm_state, None)[0], marks)
        for (state, lm_state), (cost, marks) in tokens.items()
    ]
    return min(endings, default=(math.inf, []))


def all_paths(graph, length, state=0):
    """Every complete path that consumes `length` frames, as (cost, inputs, labels)."""
    if length == 0 and graph.final[state] < math.inf:
        yield float(graph.final[state]), (), ()
    for symbol, label, cost, target in arcs_from(graph, state):
        consumed = (symbol,) * (symbol != EPSILON)
        if len(consumed) <= length:
            for rest, inputs, labels in all_paths(graph, length - len(consumed), target):
                yield cost + rest, consumed + inputs, (label,) * (label != 0) + labels
