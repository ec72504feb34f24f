"""CTC's labels as `Units`: a phone's first state is its label, and its second the blank."""

import io
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from senone.errors import SenoneError
from senone.hmm.tree import monophone_tree
from senone.interfaces import BLANK, FILLERS, WORD_MARK, ContextTree, Task, Units

from . import CtcOptions


def ctc_units(options: CtcOptions, task: Task, frame_rate: float) -> Units:
    phones, scores = task.phones, None
    if options.units in ("characters", "pieces"):
        scored = dict.fromkeys(sorted({*"".join(task.spellings)}), -1.0)
        if options.units == "pieces":
            scored = train_pieces(task.spellings, max(options.pieces, len(scored) + 1))
        phones = (*FILLERS, *scored)
        scores = np.array([*[0] * len(FILLERS), *scored.values()], np.float32)
    tree = monophone_tree(len(phones), 1)  # Silence is the first phone, so its label is the blank.
    if options.units == "cd-phones":
        if task.source is None:
            raise SenoneError(
                "cd-phones take their context tree from an earlier stage. Put a gmm stage before"
                " this one and name it in align_with, or use phones."
            )
        tree = middle_states(task.source.tree)
    outputs = len(phones) + len(tree.nodes)
    tree = replace(tree, roots=np.hstack([tree.roots, np.full_like(tree.roots, ~BLANK)]))
    return Units(phones, tree, np.full(outputs, 0.5, np.float32), frame_rate, "ctc", scores)


def middle_states(tree: ContextTree) -> ContextTree:
    """Phones in context, tied as their middle states are."""
    nodes: list[list[int]] = []
    leaves = 0

    def copy(node: int) -> int:
        nonlocal leaves
        if node < 0:
            leaves += 1
            return ~(leaves - 1)
        subject, question, no, yes = tree.nodes[node].tolist()
        nodes.append([subject, question, copy(no), copy(yes)])
        return len(nodes) - 1

    roots = [[copy(root)] for root in tree.roots[:, tree.roots.shape[1] // 2].tolist()]
    return replace(
        tree, roots=np.array(roots, np.int32), nodes=np.array(nodes, np.int32).reshape(-1, 4)
    )


def train_pieces(spellings: Mapping[str, int], most: int) -> dict[str, float]:
    """A unigram model's pieces, with their log probabilities."""
    import sentencepiece

    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(
            word.replace(WORD_MARK, " ") for word, count in spellings.items() for _ in range(count)
        ),
        model_writer=model,
        vocab_size=most + 1,  # It counts its own unknown piece.
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        add_dummy_prefix=False,
        remove_extra_whitespaces=False,
        bos_id=-1,
        eos_id=-1,
        num_threads=1,
        minloglevel=2,
    )
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return {pieces.id_to_piece(n): pieces.get_score(n) for n in range(1, len(pieces))}
