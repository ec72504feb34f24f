"""The JSpeech Grammar Format (W3C, 2000), but for imports."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from senone.errors import SenoneError, suggest
from senone.interfaces import Place

from .rules import (
    DEEPEST,
    Choice,
    Expansion,
    Reference,
    Repeat,
    Rules,
    Series,
    Tagged,
    Text,
    optional,
)

TOKEN = re.compile(
    r"""(?P<space>\s+|//[^\n]*|/\*.*?\*/)
    |(?P<header>\#JSGF[^;\n]*;?)
    |<(?P<rule>[^<>\n;]*)>
    |\{(?P<tag>(?:[^\\{}]|\\.)*+)\}
    |["“](?P<quoted>(?:[^\\"”\n]|\\.)*+)["”]
    |/(?!\*)(?P<weight>[^/\n]*)/
    |(?P<mark>[;=|*+()\[\]])
    |(?P<word>[^\s;=|*+()\[\]<>{}/"“]+)
    |(?P<stray>.)""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
CLOSERS = {"(": ")", "[": "]"}
SPECIAL_RULES: dict[str, Expansion] = {"NULL": Series(), "VOID": Choice()}


class Token(NamedTuple):
    kind: str
    text: str
    line: int


def parse_jsgf(text: str, file: str) -> Rules:
    return _Parser(text, file).rules()


def _tokens(text: str, file: str) -> Iterator[Token]:
    line = 1
    for match in TOKEN.finditer(text):
        kind = str(match.lastgroup)
        if kind == "stray":
            fault = "is never closed" if match[0] in '<{"“/' else "closes nothing"
            raise SenoneError(f'This "{match[0]}" {fault}.', Place(file, line))
        if kind not in ("space", "header"):
            yield Token(match[0] if kind == "mark" else kind, match[kind], line)
        line += match[0].count("\n")
    yield Token("end", "", text.rstrip().count("\n") + 1)


class _Parser:
    def __init__(self, text: str, file: str) -> None:
        self.tokens, self.at, self.file = [*_tokens(text, file)], 0, file
        self.name, self.references = "", list[Reference]()

    @property
    def next(self) -> Token:
        return self.tokens[self.at]

    def rules(self) -> Rules:
        named, public, lines = dict[str, Expansion](), dict[str, Expansion](), dict[str, int]()
        while self.next.kind != "end":
            if self._keyword("import"):
                raise self._fault("Imports are not read. Copy those rules into this file.")
            if self._keyword("grammar"):
                self.name = self._expect("word", "the grammar's name").text
                self._end()
                continue
            is_public = self._keyword("public")
            _, name, line = self._expect("rule", "a rule, such as public <answer> = yes | no;")
            if (name := name.strip()) in named or name in SPECIAL_RULES:
                where = f", on line {lines[name]}" if name in lines else ""
                raise self._fault(f"<{name}> is defined already{where}.", line)
            self._expect("=", f'"=" after <{name}>')
            named[name], lines[name] = self._choice(0), line
            public |= {name: Reference(name, line)} if is_public else {}
            self._end()
        for reference in self.references:
            if reference.rule not in named:
                message = f"There is no rule <{reference.rule}>. {suggest(reference.rule, named)}"
                raise self._fault(message, reference.line)
        if not public:
            advice = 'Write "public" before each rule that may be said by itself.'
            raise self._fault(f"No rule is public. {advice}", min(lines.values(), default=1))
        return Rules(named, public)

    def _choice(self, depth: int) -> Expansion:
        if depth > DEEPEST:
            raise self._fault(f"Brackets may be nested {DEEPEST} deep.")
        line, ways = self.next.line, [(self._weight(), self._series(depth))]
        while self._take("|"):
            ways.append((self._weight(), self._series(depth)))
        weights, items = zip(*ways, strict=True)
        if None not in weights and not any(weights):
            raise self._fault("Give one of these alternatives a weight above 0.", line)
        if 0 < weights.count(None) < len(weights):
            raise self._fault("Give a weight to each of these alternatives, or to none.", line)
        return Choice(items, tuple(1 if x is None else x for x in weights))

    def _weight(self) -> float | None:
        if not (token := self._take("weight")):
            return None
        try:
            weight = float(token.text.strip().removesuffix("f").replace(",", "."))
        except ValueError:
            weight = -1
        if not 0 <= weight < math.inf:
            raise self._fault(f"/{token.text}/ is no weight. Write one such as /2.5/.", token.line)
        return weight

    def _series(self, depth: int) -> Expansion:
        items = [self._item(depth)]
        while self.next.kind in ("word", "quoted", "rule", *CLOSERS) and not self._at_new_rule():
            items.append(self._item(depth))
        return Series((*items,)) if items[1:] else items[0]

    def _item(self, depth: int) -> Expansion:
        item = self._atom(depth)
        while token := self._take("*") or self._take("+") or self._take("tag"):
            if (depth := depth + 1) > DEEPEST:
                raise self._fault(f"An item may have {DEEPEST} tags.")
            if token.kind == "tag":
                item = tagged(item, token.text)
            else:
                item = optional(Repeat(item)) if token.kind == "*" else Repeat(item)
        return item

    def _atom(self, depth: int) -> Expansion:
        kind, text, line = self.next
        if self._take("word") or self._take("quoted"):
            return Text(_unescaped(text), line)
        if self._take("rule"):
            name = text.strip()
            for prefix in (self.name, self.name.rpartition(".")[2]):
                name = name.removeprefix(f"{prefix}.")
            if name in SPECIAL_RULES:
                return SPECIAL_RULES[name]
            self.references.append(reference := Reference(name, line))
            return reference
        self._expect(kind if kind in CLOSERS else "(", "a word, a <rule> or a bracket")
        inner = self._choice(depth + 1)
        if not self._take(CLOSERS[kind]):
            raise self._fault(f'This "{kind}" has no "{CLOSERS[kind]}".', line)
        return optional(inner) if kind == "[" else inner

    def _at_new_rule(self) -> bool:
        at = self.at + (self.next.text == "public")
        return [token.kind for token in self.tokens[at : at + 2]] == ["rule", "="]

    def _end(self) -> None:
        last = self.tokens[self.at - 1]
        if self.next.kind == "end" or self._at_new_rule():
            raise self._fault('A ";" is missing at the end of this line.', last.line)
        self._expect(";", '";"')

    def _keyword(self, word: str) -> bool:
        return self.next.text.lower() == word and bool(self._take("word"))

    def _take(self, kind: str) -> Token | None:
        if self.next.kind != kind:
            return None
        self.at += 1
        return self.tokens[self.at - 1]

    def _expect(self, kind: str, wanted: str) -> Token:
        if token := self._take(kind):
            return token
        found = f'"{self.next.text}"' if self.next.text else "nothing"
        raise self._fault(f"Expected {wanted}, and found {found}.".replace(";,", ";"))

    def _fault(self, message: str, line: int | None = None) -> SenoneError:
        return SenoneError(message, Place(self.file, line or self.next.line))


def tagged(item: Expansion, tag: str) -> Expansion:
    """`{slot}`, `{slot=value}` or `{=value}`; or several, parted by semicolons."""
    for part in [*filter(str.strip, tag.split(";"))][:DEEPEST]:
        name, is_set, value = (piece.strip() for piece in _unescaped(part).partition("="))
        is_quoted = len(value) > 1 and value[0] == value[-1] in "'\""
        item = Tagged(item, name, (value[1:-1] if is_quoted else value) if is_set else None)
    return item


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)
