"""Decoding graphs as OpenFst files, for and from other toolkits.

An input is a column of the scores plus 1, or 0 for epsilon. Outputs are listed in a table of words.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from senone.errors import Problem, SenoneError
from senone.files import numbered_lines, replacing, write_text
from senone.interfaces import (
    BACK_OFF,
    EPSILON,
    FILLERS,
    FIRST_WORD,
    NO_LABEL,
    UNKNOWN,
    WORD_END,
    Array,
    Place,
)
from senone.lattice.paths import topological_order

from .compilation import DecodingGraph
from .openfst import read_fst, write_fst

WORDS_NAME = "words.txt"
MARKS = {"<eps>": NO_LABEL, "#word-end": WORD_END, "#back-off": BACK_OFF, "#spelled": FIRST_WORD}
LETTER = "#letter:"


def write_graph(decoding: DecodingGraph, path: Path, words_only: bool = False) -> None:
    """With its table beside it. `words_only` drops the marks that give times and spellings."""
    assert decoding.lm is None
    arcs, first_letter = decoding.graph.arcs.copy(), FIRST_WORD + len(decoding.words)
    labels, symbols = arcs["label"], [*MARKS, *decoding.words[1:]]
    arcs["input"] += 1
    if words_only:
        labels[:] = np.maximum(labels - FIRST_WORD + 1, 0)
        symbols = ["<eps>", *decoding.words]
    elif (labels < 0).any():
        labels[labels < 0] = first_letter + ~labels[labels < 0]
        symbols += [f"{LETTER}{n}:{letter}" for n, letter in enumerate(decoding.letters)]
    with replacing(path) as scratch:
        write_fst(decoding.graph, arcs, scratch)
    write_text(path.with_name(WORDS_NAME), "".join(f"{s} {n}\n" for n, s in enumerate(symbols)))


def read_graph(
    path: Path, words: Path | None = None, columns: Sequence[int] | None = None
) -> DecodingGraph:
    """`words` is by default the table beside it. With `columns`, input `i` reads `columns[i - 1]`,
    as Kaldi's transition ids stand for pdfs."""
    words = words or path.with_name(WORDS_NAME)

    def translate(arcs: Array) -> None:
        listed = np.arange(arcs["input"].max(initial=0)) if columns is None else columns
        inputs = np.append(EPSILON, listed)
        is_listed = (arcs["input"] >= 0) & (arcs["input"] < len(inputs))
        if not is_listed.all() or (inputs[1:] < 0).any():
            message = f"Its inputs run from {arcs['input'].min()} to {arcs['input'].max()}, and"
            raise SenoneError(f"{message} not all of them have a column.", Place(path))
        arcs["input"] = inputs[arcs["input"]]
        used, positions = np.unique(arcs["label"], return_inverse=True)
        if lacking := [symbol for symbol in used.tolist() if symbol not in labels]:
            raise SenoneError(
                f"{path.name} has the output {lacking[0]}, which is not listed here.", Place(words)
            )
        arcs["label"] = np.array([labels[symbol] for symbol in used.tolist()], np.int32)[positions]

    labels, names, letters = _read_table(words)
    graph = read_fst(path, translate)
    if len(topological_order(graph.bounds, graph.arcs, True)) < len(graph.final):
        message = "This graph has a cycle of input epsilons, which no search can leave."
        raise SenoneError(f"{message} Remove them with fstrmepsilon.", Place(path))
    return DecodingGraph(graph, None, names, letters)


def _read_table(path: Path) -> tuple[dict[int, int], tuple[str, ...], tuple[str, ...]]:
    """The label of each output symbol; the words; and the letters."""
    labels, words, letters, problems = {}, [FILLERS[UNKNOWN]], list[str](), []
    for line, text in numbered_lines(path):
        name, *numbers = text.split()
        if len(numbers) != 1 or not numbers[0].isdecimal():
            problems.append(
                Problem(f'Expected a word and its number, not "{text[:80]}".', Place(path, line))
            )
        elif name in MARKS:
            labels[int(numbers[0])] = MARKS[name]
        elif name.startswith(LETTER):
            labels[int(numbers[0])] = ~len(letters)
            letters.append(name.removeprefix(LETTER).partition(":")[2])
        else:
            labels[int(numbers[0])] = FIRST_WORD + len(words)
            words.append(name)
    if problems:
        raise SenoneError(problems)
    return labels | {0: NO_LABEL}, tuple(words), tuple(letters)
