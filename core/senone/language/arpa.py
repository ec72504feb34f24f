"""Language models in the ARPA text format."""

import math
import re
from array import array
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from senone.errors import SenoneError, counted
from senone.files import all_lines
from senone.interfaces import Array, Ints, Place
from senone.language.ngram import END, IMPOSSIBLE, START, NgramModel, Ngrams, sort_keys
from senone.language.text import Normalizer

BINARY_FORMATS = {
    b"mmap lm ": "KenLM",
    b"Trie Language Model": "Sphinx",
    b"Darpa Trigram": "Sphinx",
}
COUNT = re.compile(r"ngram\s+(\d{1,2})\s*=\s*(\d{1,18})", re.IGNORECASE)
START_INDEX, END_INDEX = 0, 1
HUGE = 300
"""No sound weight is as large, in base 10, and a larger one overflows as a probability."""


def read_arpa(path: Path, normalizer: Normalizer | None) -> NgramModel:
    """Read a model in normalised words, or without a normalizer, in the file's own."""
    try:
        written = _Parser(path, all_lines(path)).parse()
    except SenoneError:
        _refuse_binary(path)
        raise
    return (
        normalized(written, normalizer, path) if normalizer else _with_histories(written.trimmed())
    )


def normalized(
    written: NgramModel, normalizer: Normalizer, path: Path, keep_unknown: bool = False
) -> NgramModel:
    """Entries that are not one word are dropped."""
    words = normalizer.vocabulary(written.vocabulary, Place(path))
    if not words:
        raise SenoneError("This language model has no words.", Place(path))
    if keep_unknown:
        words |= {entry: "<unk>" for entry in written.vocabulary if entry.lower() == "<unk>"}
    model = _with_histories(written.restricted(words.__contains__))
    return _merged(model, [words.get(entry, entry) for entry in model.vocabulary])


def _refuse_binary(path: Path) -> None:
    try:
        with path.open("rb") as stream:
            opening = stream.read(32)
    except OSError:
        return
    for signature, toolkit in BINARY_FORMATS.items():
        if signature in opening:
            message = f"This is a binary {toolkit} model. Give the ARPA file that it was made from."
            raise SenoneError(message, Place(path)) from None


class _Parser:
    def __init__(self, path: Path, lines: Iterator[tuple[int, str]]) -> None:
        self.path = path
        self.lines = lines
        self.number = 0
        self.line = ""
        self.vocabulary = [START, END]
        # Words are bytes, so that only ASCII spaces separate them.
        self.indices = {b"<s>": 0, b"<S>": 0, b"</s>": 1, b"</S>": 1}

    def parse(self) -> NgramModel:
        """The model in the file's own words."""
        orders = []
        for order, count in enumerate(self._header(), 1):
            if self.line.lower() == f"\\{order}-grams:":
                ngrams = self._section(order)
            elif count:
                raise self._error(f"Expected \\{order}-grams: here.")
            else:
                ngrams = Ngrams(np.empty((0, order), np.int32), *np.empty((2, 0), np.float32))
            if len(ngrams) != count:
                listed = counted(len(ngrams), f"{order}-gram")
                raise self._error(f"The header says ngram {order}={count}, but it lists {listed}.")
            orders.append(self._tidied(ngrams))
        if self.line.lower() != "\\end\\":
            raise self._error("Expected \\end\\ here, as the header lists no higher order.")
        return NgramModel(tuple(self.vocabulary), tuple(orders))

    def _header(self) -> list[int]:
        for self.number, line in self.lines:  # noqa: B020
            if line.strip().lower() == "\\data\\":
                break
        else:
            message = "This is not an ARPA language model: no line says \\data\\."
            raise SenoneError(message, Place(self.path))
        counts: list[int] = []
        for self.number, line in self.lines:  # noqa: B020
            self.line = line.strip()
            if counts and self.line.startswith("\\"):
                return counts
            if (match := COUNT.fullmatch(self.line)) and int(match[1]) == len(counts) + 1:
                counts.append(int(match[2]))
            elif self.line:
                raise self._error(f'Expected "ngram {len(counts) + 1}=" and a count here.')
        raise self._cut_short()

    def _section(self, order: int) -> Ngrams:
        """Read up to the next line that starts with a backslash."""
        words, log_probs, backoffs = array("i"), array("f"), array("f")
        index_of = self.indices.__getitem__ if order > 1 else self._new_word
        end = order + 1
        for self.number, line in self.lines:  # noqa: B020
            fields = line.encode().split()
            try:
                log_prob = float(fields[0])
                backoff = 0.0 if len(fields) == end else float(fields[end])
                if len(fields) > end + 1 or not (log_prob < HUGE and backoff < HUGE):
                    raise ValueError
                words.extend(map(index_of, fields[1:end]))
            except KeyError as error:
                raise self._error(f'"{error.args[0].decode()}" is not a 1-gram.') from None
            except (ValueError, IndexError):
                self.line = line.strip()
                if not self.line:
                    continue
                if self.line.startswith("\\"):
                    weights = np.array([log_probs, backoffs], np.float32).clip(-HUGE)
                    weights *= np.float32(math.log(10))
                    return Ngrams(
                        np.array(words, np.int32).reshape(-1, order),
                        weights[0].clip(IMPOSSIBLE, 0),
                        weights[1].clip(IMPOSSIBLE, None),
                    )
                if not line.endswith("\n"):
                    break
                expected = f"a log probability, {counted(order, 'word')} and perhaps a back-off"
                raise self._error(f'Expected {expected}, not "{self.line[:80]}".') from None
            log_probs.append(log_prob)
            backoffs.append(backoff)
        raise self._cut_short()

    def _new_word(self, word: bytes) -> int:
        if word not in self.indices:
            self.indices[word] = len(self.vocabulary)
            self.vocabulary.append(word.decode())
        return self.indices[word]

    def _tidied(self, ngrams: Ngrams) -> Ngrams:
        """Sorted, without repeats or n-grams across sentences, and with both boundary words."""
        if ngrams.words.shape[1] == 1:
            # A model that knows nothing of sentences lets them end anywhere for free.
            boundaries = np.array([[START_INDEX], [END_INDEX]], np.int32)
            ngrams = _extended(ngrams, boundaries, np.zeros(2))
            ngrams.log_probs[ngrams.words[:, 0] == START_INDEX] = IMPOSSIBLE
        words = ngrams.words
        ngrams.backoffs[words[:, -1] == END_INDEX] = 0
        _, rows = np.unique(sort_keys(words, len(self.vocabulary)), return_index=True)
        across = ((words[:, 1:] == START_INDEX) | (words[:, :-1] == END_INDEX)).any(axis=1)
        return ngrams.take(rows[~across[rows]])

    def _error(self, message: str) -> SenoneError:
        return SenoneError(message, Place(self.path, self.number))

    def _cut_short(self) -> SenoneError:
        return self._error("The file stops before \\end\\, so it was cut short. Copy it again.")


def _extended(ngrams: Ngrams, words: Ints, log_probs: Array) -> Ngrams:
    return Ngrams(
        np.concatenate([ngrams.words, words]),
        np.concatenate([ngrams.log_probs, log_probs], dtype=np.float32),
        np.pad(ngrams.backoffs, (0, len(words))),
    )


def _with_histories(model: NgramModel) -> NgramModel:
    """List the histories that pruning took out, at the probability that backing off gave them."""
    orders = list(model.orders)
    for top in range(len(orders) - 1, 1, -1):
        histories = orders[top].words[:, :-1]
        missing = np.unique(histories[model.find(histories) < 0], axis=0)
        orders[top - 1] = _extended(orders[top - 1], missing, model.conditional(missing))
    return NgramModel(model.vocabulary, tuple(orders))


def _merged(model: NgramModel, names: list[str]) -> NgramModel:
    """Rename the words, and merge the n-grams that become equal.

    The histories h that become H are mixed by their probabilities, s(h) = P(h) / P(H):

        backoff(H) = Σ s(h) backoff(h)
        P(W | H) = backoff(H) P(W | H') + Σ s(h) [P(w | h) - backoff(h) P(w | h')]

    The last sum is over the listed (h, w) that become (H, W), and ' drops the first word. What
    summed to one still does, and n-grams of words that merge with no other stay as they are.
    """
    indices = {name: index for index, name in enumerate(dict.fromkeys(names))}
    vocabulary = tuple(indices)
    renumbered = np.array([indices[name] for name in names], np.int32)
    ambiguous = np.bincount(renumbered)[renumbered] > 1
    orders: list[Ngrams] = []
    log_joints = shares = np.zeros(0)
    for ngrams in model.orders:
        words = renumbered[ngrams.words]
        keys = sort_keys(words, len(vocabulary))
        _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
        merged = replace(ngrams, words=words).take(first)
        orders.append(merged)
        if not ambiguous.any():
            continue

        changed = np.any(ambiguous[ngrams.words], axis=1)
        old, targets = ngrams.take(changed), np.unique(groups[changed])
        members = np.searchsorted(targets, groups[changed])
        own = np.exp(old.log_probs, dtype=np.float64)
        if len(orders) == 1:
            probs, log_joints = np.bincount(members, own), ngrams.log_probs.astype(np.float64)
        else:
            histories = model.find(ngrams.words[:, :-1])
            share = shares[histories[changed]]
            gain = own - _backed_off(model, old.words)
            probs = _backed_off(NgramModel(vocabulary, tuple(orders[:-1])), merged.words[targets])
            probs += np.bincount(members, share * gain)
            # A listed probability can be below the backed-off one, so the sum could be negative.
            probs = np.maximum(probs, np.bincount(members, share * own) / 2)
            log_joints = log_joints[histories] + ngrams.log_probs
        totals = np.full(len(merged), -np.inf)
        np.logaddexp.at(totals, groups, log_joints)
        shares = np.exp(log_joints - totals[groups])
        backoffs = np.bincount(members, shares[changed] * np.exp(old.backoffs, dtype=np.float64))
        merged.log_probs[targets] = np.log(probs.clip(math.exp(IMPOSSIBLE), 1))
        merged.backoffs[targets] = np.log(backoffs)
    return NgramModel(vocabulary, tuple(orders)).trimmed()


def _backed_off(model: NgramModel, words: Ints) -> Array:
    """backoff(h) P(w | h') for each row (h, w)."""
    probs: Array = np.exp(model.backoff(words[:, :-1]) + model.conditional(words[:, 1:]))
    return probs
