"""Looking up and storing the outputs that phones in context are tied to."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache
from itertools import count
from typing import cast

import numpy as np

from senone.interfaces import (
    END_LABEL,
    POSITIONS,
    SILENCE,
    Alignment,
    Array,
    ContextTree,
    Floats,
    Ints,
    State,
    Topology,
    Units,
)
from senone.kernels import brief_kernel
from senone.storage import nested, pack_strings, part_of, unpack_strings

LEFT, RIGHT, POSITION = range(3)
FIRST_LOOP, LOOP_PRIOR_FRAMES = 0.75, 5


def monophone_tree(phones: int, states: int) -> ContextTree:
    roots = ~np.arange(phones * states, dtype=np.int32).reshape(phones, states)
    no_nodes, no_questions = np.zeros((0, 4), np.int32), np.zeros((0, POSITIONS), bool)
    return ContextTree(roots, no_nodes, no_questions, np.zeros(phones, np.int32))


def subtree(tree: ContextTree, states: Sequence[int], left_only: bool = False) -> ContextTree:
    """Phones of just these states, tied as they were. With `left_only`, a question about anything
    else gives way to its larger branch."""
    nodes: list[list[int]] = []
    leaves = count()

    @cache
    def size(node: int) -> int:
        return 1 if node < 0 else sum(map(size, tree.nodes[node, 2:].tolist()))

    def copy(node: int) -> int:
        if node < 0:
            return ~next(leaves)
        subject, question, no, yes = tree.nodes[node].tolist()
        if left_only and subject != LEFT:
            return copy(max(no, yes, key=size))
        nodes.append([subject, question, copy(no), copy(yes)])
        return len(nodes) - 1

    roots = [[*map(copy, own)] for own in tree.roots[:, states].tolist()]
    return replace(
        tree, roots=np.array(roots, np.int32), nodes=np.array(nodes, np.int32).reshape(-1, 4)
    )


def tied_outputs(tree: ContextTree, contexts: Ints) -> Ints:
    """(rows, states) outputs for rows of (placed phone, left class, right class)."""
    return _descend(tree.roots, tree.nodes, tree.questions, contexts)


def output_phones(tree: ContextTree) -> Ints:
    """For each leaf, the first phone that has it."""
    owners = dict[int, int]()
    for phone, roots in enumerate(tree.roots.tolist()):
        for node in roots:
            if node < 0:
                owners.setdefault(~node, phone)
            else:
                roots.extend(tree.nodes[node, 2:].tolist())
    return np.array([owners.get(leaf, SILENCE) for leaf in range(max(owners) + 1)], np.int32)


def aligned_contexts(alignments: Sequence[Alignment], classes: Ints) -> tuple[Ints, Ints]:
    """(placed phone, left class, right class) and the state durations of every phone, in order."""
    placed = np.concatenate([alignment.phones for alignment in alignments])
    own = classes[placed // POSITIONS]
    contexts = np.stack([placed, np.roll(own, 1), np.roll(own, -1)], axis=1)
    ends = np.cumsum([len(alignment.phones) for alignment in alignments])
    contexts[ends % len(placed), 1] = contexts[ends - 1, 2] = classes[SILENCE]
    return contexts, np.concatenate([alignment.durations for alignment in alignments])


def aligned_outputs(alignments: Sequence[Alignment], tree: ContextTree) -> tuple[Ints, Ints]:
    """The output and duration of each visit to a state. `np.repeat` makes them frame labels."""
    contexts, durations = aligned_contexts(alignments, tree.classes)
    return tied_outputs(tree, contexts).ravel(), durations.ravel()


def aligned_labels(alignments: Sequence[Alignment], tree: ContextTree) -> list[Ints]:
    """For each utterance, the first output of each phone but the pauses."""
    outputs = aligned_outputs(alignments, tree)[0][:: tree.roots.shape[1]]
    ends = np.cumsum([len(alignment.phones) for alignment in alignments])
    return [own[own != END_LABEL] for own in np.split(outputs, ends[:-1])]


def estimate_loops(frames: Array, visits: Array) -> Floats:
    """Each output's probability of staying, from the frames spent in so many visits to it."""
    loops = (frames - visits + LOOP_PRIOR_FRAMES * FIRST_LOOP) / (frames + LOOP_PRIOR_FRAMES)
    return np.asarray(np.clip(loops, 0.01, 0.99), np.float32)


def triphone_keys(alignments: Sequence[Alignment], phones: int) -> tuple[Array, Ints]:
    """One number for each phone with its neighbours, and its state durations."""
    contexts, durations = aligned_contexts(alignments, np.arange(phones, dtype=np.int32))
    return np.ravel_multi_index(tuple(contexts.T), (phones * POSITIONS, phones, phones)), durations


def triphone_contexts(keys: Array, phones: int) -> Ints:
    """(keys, 3) of placed phone, left phone and right phone."""
    columns = np.unravel_index(keys, (phones * POSITIONS, phones, phones))
    return np.stack(columns, axis=1).astype(np.int32)


def units_state(units: Units) -> State:
    own = {"phones": pack_strings(units.phones), "loops": units.loops}
    own |= {"frame_rate": np.array(units.frame_rate), "topology": pack_strings([units.topology])}
    own |= {"longest": np.array(units.longest)}
    own |= {} if units.piece_scores is None else {"piece_scores": units.piece_scores}
    return own | nested(tree=asdict(units.tree))


def restore_units(state: State) -> Units:
    tree = ContextTree(**part_of(state, "tree"))
    phones, rate = unpack_strings(state["phones"]), float(state["frame_rate"])
    (topology,) = unpack_strings(state["topology"]) if "topology" in state else ("strict",)
    pieces, longest = state.get("piece_scores"), int(state.get("longest", 1))
    return Units(phones, tree, state["loops"], rate, cast(Topology, topology), pieces, longest)


@brief_kernel
def _descend(roots: Ints, nodes: Ints, questions: Array, contexts: Ints) -> Ints:
    outputs = np.empty((len(contexts), roots.shape[1]), np.int32)
    for row in range(len(contexts)):
        placed = contexts[row, 0]
        for state in range(roots.shape[1]):
            node = roots[placed // POSITIONS, state]
            while node >= 0:
                subject = nodes[node, 0]
                value = placed % POSITIONS if subject == POSITION else contexts[row, 1 + subject]
                node = nodes[node, 3] if questions[nodes[node, 1], value] else nodes[node, 2]
            outputs[row, state] = ~node
    return outputs
