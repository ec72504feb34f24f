"""What the stages of a run share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from senone.errors import Problem
from senone.events import Listener
from senone.graph.compilation import phone_graph
from senone.interfaces import Graph
from senone.language.knowledge import Language
from senone.language.ngram import NgramModel
from senone.run import Run
from senone.spec import Spec
from senone.storage import digest

from .preparation import Preparation


@dataclass
class Workshop:
    run: Run
    spec: Spec
    prepared: Preparation
    listener: Listener
    unreadable: dict[Problem, None] = field(default_factory=dict)
    phone_graphs: dict[tuple[NgramModel, str], Graph] = field(default_factory=dict)

    def phone_graph(self, language: Language) -> Graph:
        key = language.lm, digest(language.vocabulary.state(), language.closed)
        if key not in self.phone_graphs:
            self.phone_graphs[key] = phone_graph(language)
        return self.phone_graphs[key]

    def report(self, problems: Sequence[Problem]) -> None:
        for problem in problems:
            self.listener(problem)

    def report_unreadable(self, problems: Sequence[Problem]) -> None:
        self.report([problem for problem in problems if problem not in self.unreadable])
        self.unreadable |= dict.fromkeys(problems)
