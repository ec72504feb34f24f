"""Rules written out as states and arcs (Thompson, 1968), and the words that those accept."""

import heapq
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import repeat

from senone.errors import SenoneError
from senone.interfaces import Place
from senone.language.text import Normalizer

from .rules import (
    DEEPEST,
    INTENT,
    Choice,
    Expansion,
    Reference,
    Repeat,
    Rules,
    Series,
    Tagged,
    Text,
)

START, END = 0, 1
MOST_STEPS, MOST_CALLS = 2_000_000, 7 * DEEPEST
MOST_OWED, QUANTUM = 12.0, 0.05
"""They bound the costs that a subset of states can hold, and so the number of subsets."""
OPENS = Tagged(Series(), "", None)
"""On the arc before a tagged item. The tag itself is on the arc after it."""
TOO_LARGE = "This grammar is too large once its rules are written out. Use a language model."


@dataclass(frozen=True, slots=True)
class Step:
    """The last arc of a path."""

    cost: float
    before: "Step | None" = None
    event: str | Tagged | None = None
    """A word or a tag."""


Paths = dict[int, Step]
"""The best one into each state."""


@dataclass
class Acceptor:
    """Deterministic, and free of epsilons. It starts in state 0."""

    arcs: list[tuple[str, int, float, int]] = field(default_factory=list)
    """Each is a word, a source, a cost and a target."""
    final: list[float] = field(default_factory=list)


class Automaton:
    def __init__(self, rules: Rules, normalizer: Normalizer, file: str) -> None:
        self.rules, self.tokens, self.file = rules, cache(normalizer.words), file
        self.spoken: list[dict[str, list[tuple[float, int]]]] = [{}, {}]
        self.silent: list[list[tuple[float, int, Tagged | None]]] = [[], []]
        self.lines: dict[str, int] = {}
        """Where each word is first written."""
        self.open_rules: dict[str, tuple[int, int]] = {}
        self.sizes: dict[str, int] = {}
        if sum(self._size(rule, 0) for rule in rules.public.values()) > MOST_STEPS:
            raise SenoneError(TOO_LARGE, Place(file))
        for name, rule in rules.public.items():
            named = Series((Tagged(Series(), INTENT, name), rule))
            self._add(named, START, END, math.log(len(rules.public)), 0)

    def follow(self, paths: Paths, word: str) -> Paths:
        onward: Paths = {}
        for state, step in paths.items():
            for cost, target in self.spoken[state].get(word, ()):
                if target not in onward or step.cost + cost < onward[target].cost:
                    onward[target] = Step(step.cost + cost, step, word)
        return self.closure(onward)

    def closure(self, paths: Paths) -> Paths:
        """Also where arcs without words lead. Of equal paths, the one written first is kept."""
        queue = sorted((step.cost, state) for state, step in paths.items())
        while queue:
            cost, state = heapq.heappop(queue)
            for more, target, tag in self.silent[state] if cost == paths[state].cost else ():
                if target not in paths or cost + more < paths[target].cost:
                    paths[target] = Step(cost + more, paths[state], tag)
                    heapq.heappush(queue, (cost + more, target))
        return paths

    def acceptor(self) -> Acceptor:
        """By the weighted subset construction (Mohri, 1997)."""
        found, subsets, numbers, work = Acceptor(), [{START: 0.0}], dict[object, int](), 0
        for source, subset in enumerate(subsets):
            paths = self.closure({state: Step(cost) for state, cost in subset.items()})
            found.final.append(paths[END].cost if END in paths else math.inf)
            for word, costs in self._onward(paths).items():
                least = min(costs.values())
                owed = {state: min(cost - least, MOST_OWED) for state, cost in costs.items()}
                key = frozenset((state, round(cost / QUANTUM)) for state, cost in owed.items())
                if key not in numbers:
                    numbers[key] = len(subsets)
                    subsets.append(owed)
                found.arcs.append((word, source, least, numbers[key]))
                work += len(owed)
            if (work := work + len(paths)) > MOST_STEPS:
                raise SenoneError(TOO_LARGE, Place(self.file))
        if min(found.final[1:], default=math.inf) == math.inf:
            raise SenoneError("This grammar allows no sentence that has words.", Place(self.file))
        return found

    def _onward(self, paths: Paths) -> Mapping[str, dict[int, float]]:
        onward: dict[str, dict[int, float]] = {}
        for state, step in paths.items():
            for word, arcs in self.spoken[state].items():
                costs = onward.setdefault(word, {})
                for cost, target in arcs:
                    costs[target] = min(costs.get(target, math.inf), step.cost + cost)
        return onward

    def _size(self, item: Expansion, depth: int) -> int:
        """About how many arcs it takes, without making them. Faults are left to `_add`."""
        match item:
            case _ if depth > MOST_CALLS // 2:
                return 1
            case Text(text):
                return 1 + text.count(" ")
            case Reference(name):
                if name not in self.sizes:
                    self.sizes[name] = 1
                    self.sizes[name] += self._size(self.rules.named[name], depth + 1)
                return self.sizes[name]
            case Series(items) | Choice(items):
                return sum(map(self._size, items, repeat(depth + 1))) or 1
            case Repeat(own) | Tagged(own):
                return 2 + self._size(own, depth + 1)

    def _state(self) -> int:
        if len(self.spoken) > MOST_STEPS:
            raise SenoneError(TOO_LARGE, Place(self.file))
        self.spoken.append({})
        self.silent.append([])
        return len(self.spoken) - 1

    def _links(self, source: int, target: int, count: int) -> Iterator[tuple[int, int]]:
        for left in range(count - 1, -1, -1):
            yield source, (source := self._state() if left else target)

    def _add(self, item: Expansion, source: int, target: int, cost: float, depth: int) -> None:
        """Paths for the item. None of their arcs enters `source` or leaves `target`."""
        if (depth := depth + 1) > MOST_CALLS:
            raise SenoneError(TOO_LARGE, Place(self.file))
        match item:
            case Text():
                self._add_text(item, source, target, cost)
            case Reference():
                self._add_rule(item, source, target, cost, depth)
            case Series(()):
                self.silent[source].append((cost, target, None))
            case Series(items):
                for own, link in zip(items, self._links(source, target, len(items)), strict=True):
                    self._add(own, *link, cost, depth)
                    cost = 0
            case Choice(items, weights):
                total = sum(weights)
                for own, weight in zip(items, weights, strict=True):
                    if weight / total:
                        self._add(own, source, target, cost - math.log(weight / total), depth)
            case Repeat(own):
                first, last = self._state(), self._state()
                self.silent[source].append((cost, first, None))
                self.silent[last] += [(math.log(2), first, None), (math.log(2), target, None)]
                self._add(own, first, last, 0, depth)
            case Tagged(own):
                first, last = self._state(), self._state()
                self.silent[source].append((cost, first, OPENS))
                self.silent[last].append((0, target, item))
                self._add(own, first, last, 0, depth)

    def _add_text(self, item: Text, source: int, target: int, cost: float) -> None:
        if not (words := self.tokens(item.text)):
            message = f'"{item.text}" has no word to say. Write it as it is spoken.'
            raise SenoneError(message, Place(self.file, item.line))
        for word, (start, end) in zip(words, self._links(source, target, len(words)), strict=True):
            self.spoken[start].setdefault(word, []).append((cost, end))
            self.lines.setdefault(word, item.line)
            cost = 0

    def _add_rule(self, item: Reference, source: int, target: int, cost: float, depth: int) -> None:
        name, place = item.rule, Place(self.file, item.line)
        if name in self.open_rules:
            entry, end = self.open_rules[name]
            if end != target:
                message = f"<{name}> may refer to itself only as its last item, without a tag."
                raise SenoneError(f"{message} To repeat something, use * or +.", place)
            self.silent[source].append((cost, entry, None))
            return
        if len(self.open_rules) >= DEEPEST:
            raise SenoneError(f"Rules may be nested {DEEPEST} deep.", place)
        self.open_rules[name] = entry, _ = self._state(), target
        self.silent[source].append((cost, entry, None))
        self._add(self.rules.named[name], entry, target, 0, depth + 1)
        del self.open_rules[name]
