"""A grammar's text, its graph of words, and what its tags make of a sentence."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from senone.errors import Problem, SenoneError
from senone.files import plain_suffix, read_text
from senone.interfaces import Graph, Place
from senone.language.text import Normalizer

from .automaton import END, OPENS, START, Acceptor, Automaton, Step
from .jsgf import parse_jsgf
from .lists import parse_phrases
from .rules import INTENT, Choice, Expansion, Rules, Tagged, Text

MOST_CHARACTERS = 10_000_000
JSGF_SUFFIXES = (".jsgf", ".jsg", ".gram")
JSGF_LINE = re.compile(r"^[ \t]*(#JSGF|(public[ \t]+)?<[^<>\n]+>[ \t]*=)", re.I | re.M)


@dataclass(frozen=True)
class Grammar:
    text: str
    file: str
    normalizer: Normalizer

    @classmethod
    def read(cls, path: Path, normalizer: Normalizer) -> Self:
        return cls(read_text(path, MOST_CHARACTERS, "A grammar"), str(path), normalizer)

    @property
    def words(self) -> list[str]:
        return [*self._automaton.lines]

    def require_words(self, known: Mapping[str, int], remedy: str) -> None:
        if problems := [
            Problem(f'The model cannot say "{word}". {remedy}', Place(self.file, line))
            for word, line in self._automaton.lines.items()
            if word not in known
        ]:
            raise SenoneError(problems)
        _ = self._acceptor  # Its faults should not wait until a model has been trained.

    def graph(self, numbers: Mapping[str, int]) -> Graph:
        """G, which a search can also apply. It allows silence, so no word is forced on noise."""
        from senone.graph.drafting import Draft  # It imports the kernels.

        acceptor, draft = self._acceptor, Draft()
        arcs = sorted((numbers[word], *rest) for word, *rest in acceptor.arcs)
        inputs, sources, costs, targets = map(np.array, zip(*arcs, strict=True))
        draft.states(len(acceptor.final))
        draft.final[:] = [0, *acceptor.final[1:]]
        draft.add(sources, targets, inputs, costs=costs)
        return draft.graph()

    def interpret(self, words: Sequence[str]) -> tuple[str | None, dict[str, str]] | None:
        """The intent and the slots, by the words' likeliest reading; None if there is none."""
        paths = dict(self._opening)
        for word in words:
            paths = self._automaton.follow(paths, word)
        if not (step := paths.get(END)):
            return None
        events = []
        while step.before:
            events.append(step.event)
            step = step.before
        said, starts, slots, intent = list[str](), list[int](), dict[str, str](), None
        for event in reversed(events):
            if event is OPENS:
                starts.append(len(said))
            elif isinstance(event, str):
                said.append(event)
            elif event:
                start = starts.pop()
                value = self.normalizer.join(said[start:]) if event.value is None else event.value
                if not event.name:
                    said[start:] = [value] * bool(value)
                elif event.name.lower() == INTENT:
                    intent = value or intent
                elif value:
                    slots[event.name] = f"{slots.get(event.name, '')} {value}".lstrip()
        return intent, slots

    @cached_property
    def _acceptor(self) -> Acceptor:
        return self._automaton.acceptor()

    @cached_property
    def _opening(self) -> dict[int, Step]:
        return self._automaton.closure({START: Step(0)})

    @cached_property
    def _automaton(self) -> Automaton:
        if self.text.lstrip().startswith(("<?xml", "<grammar", "#ABNF")):
            raise SenoneError(
                "This is SRGS. Write JSGF, or a list of phrases.", Place(self.file, 1)
            )
        is_jsgf = plain_suffix(Path(self.file)) in JSGF_SUFFIXES or JSGF_LINE.search(self.text)
        rules = (parse_jsgf if is_jsgf else _listed)(self.text, self.file)
        return Automaton(rules, self.normalizer, self.file)


def _listed(text: str, file: str) -> Rules:
    items, weights = list[Expansion](), list[float]()
    for phrase in parse_phrases(text, file, (INTENT, "tag", "label")):
        assert phrase.place and phrase.place.line
        if mark := re.search(r"[|<>\[\]{}]", phrase.text):
            message = f'A list has one plain phrase on each line. For "{mark[0]}", write JSGF.'
            raise SenoneError(message, phrase.place)
        if (weight := 1 if phrase.weight is None else phrase.weight) <= 0:
            raise SenoneError("A phrase's weight has to be above 0.", phrase.place)
        item = Text(phrase.text, phrase.place.line)
        items.append(Tagged(item, INTENT, phrase.remark) if phrase.remark else item)
        weights.append(weight)
    if not items:
        raise SenoneError("This grammar has no phrases.", Place(file))
    return Rules({}, {"": Choice((*items,), (*weights,))})
