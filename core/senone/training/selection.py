"""The epochs that were best on dev: for early stopping, and to average."""

from dataclasses import dataclass, field

import numpy as np

from senone.interfaces import State
from senone.storage import nested, part_of

Merit = tuple[float, float]
"""The accuracy on dev, and to break ties, the objective."""


@dataclass
class Selection:
    kept: list[tuple[Merit, State]] = field(default_factory=list)
    """The best first."""
    stale: int = 0
    """The epochs since the best."""
    setbacks: int = 0

    def offer(self, merit: Merit, state: State, room: int) -> None:
        improved = not self.kept or merit > self.kept[0][0]
        self.stale = 0 if improved else self.stale + 1
        self.setbacks += not improved
        ranked = sorted([*self.kept, (merit, state)], key=lambda pair: pair[0], reverse=True)
        self.kept = ranked[:room]

    def candidates(self) -> list[State]:
        """The mean of the models that were kept, and the best one alone."""
        states = [state for _, state in self.kept]
        mean = {
            name: np.asarray(np.mean([state[name] for state in states], 0, np.float64), array.dtype)
            if array.dtype.kind == "f"
            else array
            for name, array in states[0].items()
        }
        return [mean, states[0]]

    def state(self) -> State:
        models = {str(rank): state for rank, (_, state) in enumerate(self.kept)}
        merits = np.array([merit for merit, _ in self.kept])
        counts = np.array([self.stale, self.setbacks])
        return {"merits": merits, "counts": counts} | nested(**models)

    @classmethod
    def from_state(cls, state: State) -> "Selection":
        merits = enumerate(state["merits"].tolist())
        kept = [((first, second), part_of(state, str(rank))) for rank, (first, second) in merits]
        return cls(kept, *state["counts"].tolist())
