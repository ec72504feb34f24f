"""CTC models that were trained elsewhere: their tokens as units, and their scores as a model."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from senone.errors import SenoneError
from senone.hmm.tree import monophone_tree
from senone.interfaces import (
    FILLERS,
    UNKNOWN,
    WORD_MARK,
    AcousticModel,
    Array,
    Floats,
    Head,
    Ints,
    Options,
    Phase,
    SearchSettings,
    Task,
    Topology,
    Units,
)
from senone.language.kneser_ney import estimate
from senone.language.knowledge import Language
from senone.language.pieces import Pieces
from senone.language.text import (
    APOSTROPHES,
    LATIN_START,
    TAG,
    Normalizer,
    TextOptions,
    is_unspaced,
    with_jamo,
)
from senone.language.vocabulary import Vocabulary

SEPARATORS = (WORD_MARK, "<space>", " ", "|", "Ġ", "##")
CONTINUES = "##"
BLANKS = ("<blk>", "<blank>", "<pad>", "[pad]", "<eps>", "", "_", "-")
LEAST_ALPHABET = 20
PUNCTUATION = '.,;:!?"()[]{}…«»“”„¿¡–—。、，！？؟،।'
WEIGHTS, CLOSED_WEIGHTS = SearchSettings(lm_weight=0.2), SearchSettings(lm_weight=0.7)
DECODER = {"use": "viterbi", "beam": 24.0, "max_active": 100}
ALIGNING_WEIGHT = 2.0
"""It sets the beams of alignment, which must allow for letters that were not heard."""
BLANK_PRIOR, FILLER_MARGIN = 0.5, 2.0


class Scores(AcousticModel[Options], Head):
    """A model whose features are its scores already."""

    def __init__(self, units: Units) -> None:
        super().__init__(Options())
        self.units, self.lm_weight = units, ALIGNING_WEIGHT
        if units.blank is not None:  # Of the priors, only the blank's matters much.
            priors = np.full(units.outputs, (1 - BLANK_PRIOR) / units.outputs, np.float32)
            priors[units.blank] = BLANK_PRIOR
            self.log_priors = np.log(priors)

    def plan(self, task: Task) -> Sequence[Phase]:
        return ()

    @property
    def heads(self) -> Mapping[str, Head]:
        return {"scores": self}

    def score(
        self, features: Floats, adaptation: Array | None = None, outputs: Ints | None = None
    ) -> Iterator[Floats]:
        """For alignment, noise and words that cannot be spelled match any frame fairly well."""
        if outputs is None:
            yield features
            return
        scores, filler = features[:, outputs], ~self.units.tree.roots[UNKNOWN, 0]
        if filler != self.units.blank:
            scores[:, outputs == filler] = features.max(axis=1, keepdims=True) - FILLER_MARGIN
        yield scores


def plain_units(outputs: int, frame_rate: float, blank: int | None) -> Units:
    """For a graph that was compiled elsewhere."""
    tree = replace(monophone_tree(1, 2), roots=np.full((1, 2), ~(blank or 0), np.int32))
    topology: Topology = "strict" if blank is None else "ctc"
    return Units(FILLERS[:1], tree, np.full(outputs, 0.5, np.float32), frame_rate, topology)


def blank_of(tokens: Sequence[str]) -> int:
    names = [token.lower() for token in tokens]
    for name in BLANKS:
        if name in (names if len(name) > 1 else names[:1]):
            return names.index(name)
    raise SenoneError("No token looks like CTC's blank. Give its column, as in blank=0.")


def ctc_language(
    tokens: Sequence[str],
    blank: int,
    separator: str | None,
    frame_rate: float,
    verbatim: bool,
    text: Mapping[str, Any] | None = None,
) -> tuple[Units, Language]:
    """A language with no words as yet. Unless `verbatim`, case and punctuation are folded away, as
    they are in an LM. `text` has options that overrule that."""
    if not -len(tokens) <= blank < len(tokens):
        raise SenoneError(f"The blank is {blank}, and there are {len(tokens)} tokens.")
    blank %= len(tokens)
    marked = _marked({n: token for n, token in enumerate(tokens) if n != blank}, separator)
    letters = "".join(sorted({*"".join(marked.values())} - {WORD_MARK}))
    symbols = {mark for mark in letters if unicodedata.category(mark)[0] in "PS"}
    kept = symbols if verbatim else symbols - {*PUNCTUATION, *APOSTROPHES}
    options: dict[str, Any] = {
        "keep": "".join(sorted(kept)),
        "case": "keep"
        if verbatim and letters != letters.upper() and letters != letters.lower()
        else "auto",
    }
    others = [x for x in letters if x.isalpha() and not (is_unspaced(x) or LATIN_START.match(x))]
    if len(others) >= LEAST_ALPHABET:  # However many Chinese characters a multilingual model has.
        options["spaces"] = True
    normalizer = Normalizer.fit(TextOptions(**options | dict(text or {})), [letters])
    if normalizer.spaces and not any(WORD_MARK in piece for piece in marked.values()):
        raise SenoneError(
            f"No token {'is' if separator else 'looks like'} the separator of words"
            f"{f', {separator!r}' if separator else ''}. Name the token that stands between words,"
            " or that pieces begin with."
        )
    names = {n: _normalized(piece, normalizer) for n, piece in marked.items()}
    # Of tokens that become one piece, the last spells transcripts: it should be the plain one.
    columns = sorted(names, key=lambda n: names[n] == marked[n])
    phones = (*FILLERS, *(names[n] for n in columns))
    spare = next((n for n in range(len(tokens)) if n != blank and n not in marked), blank)
    outputs = np.array([[n, blank] for n in (blank, spare, spare, *columns)], np.int32)
    tree = replace(monophone_tree(len(phones), 2), roots=~outputs)
    loops, scores = np.full(len(tokens), 0.5, np.float32), np.full(len(phones), -1, np.float32)
    units = Units(phones, tree, loops, frame_rate, "ctc", scores)
    vocabulary = Vocabulary.build({}, phones, noisy=False)
    return units, Language(normalizer, vocabulary, estimate((), 1), True, Pieces.of(units))


def _marked(tokens: dict[int, str], separator: str | None) -> dict[int, str]:
    """Those that write anything, with `WORD_MARK` for the separator."""
    if separator is None:
        separator = max(
            SEPARATORS, key=lambda mark: sum(t.startswith(mark) for t in tokens.values())
        )
    written = {n: t for n, t in tokens.items() if t and (t == separator or not TAG.fullmatch(t))}
    if separator == CONTINUES:
        return {n: t[2:] if t.startswith(CONTINUES) else WORD_MARK + t for n, t in written.items()}
    marked = {n: token.replace(separator, WORD_MARK) for n, token in written.items()}
    if odd := [tokens[n] for n, t in marked.items() if WORD_MARK in t.lstrip(WORD_MARK)]:
        raise SenoneError(
            f"The token {odd[0]!r} has the separator after its start, which is not supported."
        )
    return marked


def _normalized(piece: str, normalizer: Normalizer) -> str:
    """Digits on both sides make it the middle of a word, where an apostrophe or an accent stays."""
    body = piece.lstrip(WORD_MARK)
    return WORD_MARK * (body != piece) + with_jamo("".join(normalizer.words(f"0{body}0"))[1:-1])
