"""What the stages of a run share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from senone.errors import Problem
from senone.events import Listener
from senone.graph.compilation import phone_graph
from senone.interfaces import Graph, Team
from senone.kernels import sharing_cores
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
    team: Team
    unreadable: dict[Problem, None] = field(default_factory=dict)
    phone_graphs: dict[tuple[NgramModel, str], Graph] = field(default_factory=dict)

    def phone_graph(self, language: Language) -> Graph:
        key = language.lm, digest(language.vocabulary.state(), language.closed)
        if key not in self.phone_graphs:
            self.phone_graphs[key] = phone_graph(language)
        return self.phone_graphs[key]

    @contextmanager
    def alone(self) -> Iterator[bool]:
        """The leader goes through this first, with all the cores, and the others after it, when
        they will find what it stored. Gives whether this is the leader."""
        team, self.team = self.team, Team()
        try:
            if not team.leads:
                team.agreed()
            with sharing_cores(1 if team.leads else team.local_size):
                yield team.leads
            if team.leads:
                team.agreed()
        finally:
            self.team = team

    def report(self, problems: Sequence[Problem]) -> None:
        for problem in problems:
            self.listener(problem)

    def report_unreadable(self, problems: Sequence[Problem]) -> None:
        self.report([problem for problem in problems if problem not in self.unreadable])
        self.unreadable |= dict.fromkeys(problems)
