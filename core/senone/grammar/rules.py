"""A grammar as it is written: rules, each a tree of expansions."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    line: int


@dataclass(frozen=True, slots=True)
class Reference:
    rule: str
    line: int


@dataclass(frozen=True, slots=True)
class Series:
    """With no items, it matches without a word."""

    items: tuple["Expansion", ...] = ()


@dataclass(frozen=True, slots=True)
class Choice:
    """With no items, it matches nothing."""

    items: tuple["Expansion", ...] = ()
    weights: tuple[float, ...] = ()


@dataclass(frozen=True, slots=True)
class Repeat:
    """Once or more."""

    item: "Expansion"


@dataclass(frozen=True, slots=True)
class Tagged:
    item: "Expansion"
    name: str
    """Of a slot; or "", to put the value in place of the item's words within an outer slot."""
    value: str | None
    """With None, the item's words."""


Expansion = Text | Reference | Series | Choice | Repeat | Tagged
INTENT = "intent"
DEEPEST = 100


@dataclass(frozen=True)
class Rules:
    named: dict[str, Expansion]
    public: dict[str, Expansion]
    """What may be said, by its usual intent: the name of its rule, or "" for none."""


def optional(item: Expansion) -> Expansion:
    return Choice((item, Series()), (1, 1))
