"""The labels of heads that learn without alignments: choosing them, and counting their errors."""

import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor

from senone.hmm.tree import monophone_tree
from senone.interfaces import BLANK, END_LABEL, FILLERS, WORD_MARK, Ints, Task, Units


def label_units(kind: str, most_pieces: int, task: Task, frame_rate: float) -> Units:
    """`kind` is characters, pieces, words, or else phones. A label is the number of its phone."""
    characters = dict.fromkeys(sorted({*"".join(task.spellings)}), -1.0)
    if kind == "pieces":
        pieces = train_pieces(task.spellings, max(most_pieces, len(characters) + 1))
        return spelling_units(pieces, frame_rate)
    if kind in ("characters", "words"):
        words = dict.fromkeys(sorted(task.spellings), -1.0)
        return spelling_units(words if kind == "words" else characters, frame_rate)
    return _units(task.phones, None, frame_rate)


def spelling_units(pieces: Mapping[str, float], frame_rate: float) -> Units:
    return _units((*FILLERS, *pieces), [*[0] * len(FILLERS), *pieces.values()], frame_rate)


def with_blanks(units: Units) -> Units:
    """Silence is the first phone, so its label is the blank."""
    tree = units.tree
    loops = np.full(len(tree.roots) + len(tree.nodes), 0.5, np.float32)
    tree = replace(tree, roots=np.hstack([tree.roots, np.full_like(tree.roots, ~BLANK)]))
    return replace(units, tree=tree, loops=loops, topology="ctc")


def _units(phones: tuple[str, ...], scores: Sequence[float] | None, frame_rate: float) -> Units:
    tree, loops = monophone_tree(len(phones), 1), np.full(len(phones), 0.5, np.float32)
    own = None if scores is None else np.array(scores, np.float32)
    return Units(phones, tree, loops, frame_rate, "labels", own)


def padded_labels(labels: Sequence[Ints], like: Tensor) -> tuple[Tensor, Tensor]:
    """(batch, most + 1), with `END_LABEL` after each row's own; and how many each has."""
    counts = [*map(len, labels)]
    table = np.full((len(labels), max(counts) + 1), END_LABEL)
    for row, own in zip(table, labels, strict=True):
        row[: len(own)] = own
    return torch.as_tensor(table, device=like.device), torch.tensor(counts, device=like.device)


def label_accuracy(
    heard: Iterable[Sequence[object]], said: Iterable[Sequence[object]]
) -> tuple[int, int]:
    """The labels less the edits, and the labels."""
    pairs = [*zip(heard, said, strict=True)]
    total = sum(len(own) for _, own in pairs)
    return total - sum(Levenshtein.distance(*pair) for pair in pairs), total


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
