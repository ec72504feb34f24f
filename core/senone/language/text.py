"""The one normalisation of text, for transcripts, lexicons, language models and scoring."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import chain
from typing import Any, Literal

from senone.errors import SenoneError
from senone.interfaces import WORD_MARK, Options, Place

NOISE_TAG = "[noise]"

TAG = re.compile(r"(\[[^\[\]]*\]|<[^<>\s][^<>]*>|\{[^{}]*\}|\+\+[^+\s]+\+\+)")
SILENT_TAG = re.compile(r"</.*|.(s|sil|silence|eps).", re.IGNORECASE)
MAY_OPEN_TAG = re.compile(r"[\[<{+\ufb29\uff00-\uffef]")
MOST_REMEMBERED = 200_000

APOSTROPHES = "'’‘‛`´′＇׳"
# These stay inside a word: the apostrophe, the zero-width non-joiner and joiner, the dot of
# Catalan's l·l, and Hebrew's gershayim.
JOINERS = "'\u200c\u200d·״"
# Tatweel, the grapheme joiner and variation selectors change only how a word is drawn.
DECORATION = re.compile("[\u0640\u034f\u180b-\u180d\ufe00-\ufe0f\U000e0100-\U000e01ef]")
# Ligatures, Arabic presentation forms, and full- and half-width forms. NFKC on everything would
# also flatten letters, such as the ʷ of kʷ and the Thai ำ.
PRESENTATION_FORM = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\uff00-\uffef]")

LATIN = r"\dA-Za-zÀ-ÖØ-öø-ʯḀ-ỿ"
LATIN_START = re.compile(f"[{LATIN}]")
# Thai, Lao, Myanmar, Khmer, kana, Han and Yi.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    "\ua000-\ua48f\uf900-\ufaff\U00020000-\U0003ffff"
)


class TextOptions(Options):
    case: Literal["auto", "lower", "upper", "keep"] = "auto"
    """The case of words. `auto` is upper if the transcripts are all in capitals, else lower."""
    keep: str = ""
    """Punctuation that the language uses as letters."""
    replace: dict[str, str] = {}  # noqa: RUF012
    """Literal text to replace, as whole words in any case, such as `{"%": "percent"}`."""
    spaces: bool | None = None
    """Whether spaces separate words. Without them, each character is a token. By default the
    transcripts decide."""


class Normalizer:
    """Turns text as written into tokens. Options that `fit` has not settled mean lower case and
    spaces."""

    def __init__(self, options: TextOptions | None = None) -> None:
        self.options = options = options or TextOptions()
        self.spaces = options.spaces is not False
        kept = unicodedata.normalize("NFC", "".join(filter(str.isprintable, options.keep)))
        kept = kept.replace(" ", "")
        apostrophe = next((mark for mark in kept if mark in APOSTROPHES), "'")
        self._forms = _Forms({ord(mark): apostrophe for mark in APOSTROPHES})
        self._letters = _Letters()
        for table in self._forms, self._letters:
            table.update({ord(mark): mark for mark in kept})
        self._unspoken = "".join(mark for mark in JOINERS if mark not in kept)
        self._token = _token_pattern(kept, self._unspoken, self.spaces)
        replace = {self._fold(old).strip(): self._fold(new) for old, new in options.replace.items()}
        replace.pop("", None)
        self._replacements = {_caseless(old): new for old, new in replace.items()}
        self._replaceable = _phrase_pattern(replace, self.spaces) if replace else None
        self._by_chunk = _Chunks(self._chunk_tokens) if self.spaces and not replace else None

    @classmethod
    def fit(cls, options: TextOptions, texts: Iterable[str]) -> "Normalizer":
        """Settle `case: auto` and `spaces: null` from the transcripts."""
        written = TAG.sub(" ", "\n".join(texts))
        settled: dict[str, object] = {}
        if options.case == "auto":
            categories = {unicodedata.category(letter) for letter in set(written) - {"ß"}}
            settled["case"] = "upper" if "Lu" in categories and "Ll" not in categories else "lower"
        if options.spaces is None:
            settled["spaces"] = _has_spaces(written)
        return cls(options.model_copy(update=settled))

    @classmethod
    def stored_in(cls, facts: Mapping[str, Any]) -> "Normalizer":
        """From a run's manifest, or the facts of its language."""
        return cls(TextOptions(**facts["text"]))

    def tokens(self, text: str) -> list[str]:
        """The words of a text, with `NOISE_TAG` for each tag."""
        if self._by_chunk is None or MAY_OPEN_TAG.search(text):
            return self._tokens(text)
        # Only tags and replacements reach across a space, and words come again and again.
        return [*chain.from_iterable(map(self._by_chunk.__getitem__, text.split()))]

    def _chunk_tokens(self, chunk: str) -> list[str]:
        is_simple = chunk.isascii() and chunk.isalnum()
        return [self._recase(chunk)] if is_simple else self._tokens(chunk)

    def _tokens(self, text: str) -> list[str]:
        tokens: list[str] = []
        for index, piece in enumerate(self._pieces(text)):
            if index % 2 == 0:
                letters = self._recase(piece.translate(self._letters))
                simple = self.spaces and letters.isascii() and "'" not in letters
                tokens += letters.split() if simple else self._token.findall(letters)
            elif not SILENT_TAG.fullmatch(piece):
                tokens.append(NOISE_TAG)
        return tokens

    def words(self, text: str) -> list[str]:
        tokens = self.tokens(text)
        return [token for token in tokens if token != NOISE_TAG] if NOISE_TAG in tokens else tokens

    def join(self, words: Iterable[str]) -> str:
        if self.spaces:
            return " ".join(words)
        pieces, after_latin = [], False
        for word in words:
            latin = bool(LATIN_START.match(word))
            pieces.append(" " + word if latin and after_latin else word)
            after_latin = latin
        return "".join(pieces)

    def graphemes(self, word: str) -> tuple[str, ...]:
        """The units that spell a token: its letters and marks, with Hangul as jamo."""
        jamo = with_jamo(word)
        # Capitals that were kept sound like small letters.
        spelling = _lower(jamo) if self.options.case == "keep" else jamo
        return tuple(unit for unit in spelling if unit not in self._unspoken) or tuple(word)

    def spelling(self, word: str) -> str:
        """A token as characters or word pieces spell it: whole, so that it can be read back."""
        return (WORD_MARK if self.spaces or len(word) > 1 else "") + with_jamo(word)

    def removed(self, texts: Iterable[str]) -> Counter[str]:
        """How often each character is dropped, apart from spaces, tags and replaced text."""
        pieces = (piece for text in texts for piece in self._pieces(text)[::2])
        dropped: Counter[str] = Counter()
        for chunk, count in Counter(chain.from_iterable(map(str.split, pieces))).items():
            changed = [mark for mark in chunk if self._letters[ord(mark)] != mark]
            left_over = self._token.sub("", chunk.translate(self._letters)).replace(" ", "")
            for mark in (*changed, *left_over):
                dropped[mark] += count
        return dropped

    def vocabulary(self, entries: Iterable[str], place: Place) -> dict[str, str]:
        """The word for each entry of a lexicon or LM, leaving out those that are not one word."""
        tokens = {entry: self._tokens(entry) for entry in entries}
        split = [entry for entry, parts in tokens.items() if len(parts) > 1]
        words = {entry: parts[0] for entry, parts in tokens.items() if len(parts) == 1}
        words = {entry: word for entry, word in words.items() if word != NOISE_TAG}
        if len(split) > len(words):
            advice = (
                "Name the punctuation that belongs to words in the text option `keep`."
                if self.spaces
                else "In a script without spaces each character is a word. To use longer words, "
                "put spaces between them in the transcripts."
            )
            example = f'"{split[0]}" is "{" ".join(tokens[split[0]])}"'
            raise SenoneError(f"Most entries are several words: {example}. {advice}", place)
        return words

    def is_plain(self, entry: str, word: str) -> bool:
        """Whether `entry` became `word` with nothing dropped or replaced."""
        return self._recase(self._fold(entry)) == word

    def _fold(self, text: str) -> str:
        if text.isascii() and "`" not in text and self._forms[ord("'")] == "'":
            return text
        return unicodedata.normalize("NFC", text.translate(self._forms))

    def _pieces(self, text: str) -> list[str]:
        """Text and tags by turns, after the replacements."""
        text = self._fold(text)
        return TAG.split(self._replaceable.sub(self._replace, text) if self._replaceable else text)

    def _replace(self, match: re.Match[str]) -> str:
        new = self._replacements.get(_caseless(match[0]))
        return match[0] if new is None else f" {new} "

    def _recase(self, text: str) -> str:
        if self.options.case == "upper":
            text = text.replace("ß", "ẞ").upper().replace("ẞ", "ß")
        elif self.options.case != "keep":
            text = _lower(text)
        return unicodedata.normalize("NFC", text)


class _Chunks(dict[str, list[str]]):
    """The tokens of what lies between two spaces."""

    def __init__(self, tokens: Callable[[str], list[str]]) -> None:
        self.tokens = tokens

    def __missing__(self, chunk: str) -> list[str]:
        if len(self) >= MOST_REMEMBERED:
            self.clear()
        return self.setdefault(chunk, self.tokens(chunk))


class _Forms(dict[int, str]):
    """A table for `str.translate` that gives each character its usual form."""

    def __missing__(self, code: int) -> str:
        form = chr(code)
        if PRESENTATION_FORM.match(form):
            form = unicodedata.normalize("NFKC", form)
        return self.setdefault(code, form.translate(self) if form != chr(code) else form)


class _Letters(dict[int, str]):
    """A table for `str.translate` that leaves only spaces and what words are made of."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if DECORATION.match(character):
            letter = ""
        # Private and unassigned code points are letters that Unicode, or this Python, lacks.
        elif category[0] in "LMN" or category in ("Co", "Cn") or character in JOINERS:
            letter = character
        else:
            letter = "" if category == "Cf" and character != "\u200b" else " "
        return self.setdefault(code, letter)


def _lower(text: str) -> str:
    # Python lowers the Turkish İ to an i with a second dot.
    return re.sub("i\u0307+", "i", lower) if "\u0307" in (lower := text.lower()) else lower


def _caseless(text: str) -> str:
    return " ".join(_lower(text).casefold().split())


@cache
def _marks() -> str:
    """The combining marks, as ranges of a character class. `\\w` leaves them out."""
    ranges: list[list[int]] = []
    for code in chain(range(0x300, 0x3400), range(0xA000, 0xAC00), range(0xFB00, 0x1F000)):
        if unicodedata.category(chr(code))[0] == "M":
            if not ranges or ranges[-1][1] < code - 1:
                ranges.append([code, code])
            ranges[-1][1] = code
    return "".join(f"{chr(first)}-{chr(last)}" for first, last in ranges)


def _token_pattern(kept: str, joiners: str, spaces: bool) -> re.Pattern[str]:
    """Finds the tokens in text that has been through `_Letters`."""
    # Anything but a mark. Asking for \w first spares most words the long list of marks.
    first = rf"[^\s{joiners}](?:(?<=\w)|(?<![{_marks()}]))"
    if spaces:
        return re.compile(rf"{first}[^\s{joiners}]*(?:[{joiners}]+[^\s{joiners}]+)*")
    latin = f"[{LATIN}][{LATIN}{_marks()}{re.escape(kept)}]*"
    return re.compile(f"{latin}(?:'{latin})*|{first}[{_marks()}]*")


def _phrase_pattern(phrases: Iterable[str], spaces: bool) -> re.Pattern[str]:
    """Finds any of the phrases as whole words, the longest first, and steps over tags."""
    letter = rf"[\w{_marks()}]" if spaces else f"[{LATIN}]"
    start = f"(?:(?!{letter})|(?<!{letter})(?<!{letter}[{JOINERS}]))"
    end = f"(?:(?<!{letter})|(?![{JOINERS}]?{letter}))"
    choices = "|".join(
        r"\s+".join(map(re.escape, phrase.split()))
        for phrase in sorted(phrases, key=len, reverse=True)
    )
    return re.compile(f"{start}(?:{choices}){end}|{TAG.pattern}", re.IGNORECASE)


def _has_spaces(text: str) -> bool:
    """False for text mostly in a script without spaces, unless someone has put them in."""
    runs = re.findall(f"[{UNSPACED}]+", text)
    characters = sum(map(len, runs))
    if not runs or 3 * characters < len(re.findall(r"\w", text)):
        return True
    # Segmented Thai has a space after every fourth or fifth character, and Chinese more.
    return 7 * len(re.findall(f"[{UNSPACED}] +(?=[{UNSPACED}])", text)) > characters


def is_unspaced(text: str) -> bool:
    """Whether it has a character of a script that is written without spaces."""
    return bool(re.search(f"[{UNSPACED}]", text))


def with_jamo(word: str) -> str:
    return re.sub("[가-힣]+", lambda run: unicodedata.normalize("NFD", run[0]), word)
