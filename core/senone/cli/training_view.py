"""Drawing training's events: a live table on a terminal, and a line for each step elsewhere."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from senone.errors import MOST_SHOWN, Problem
from senone.events import Event, Listener, Measured, Planned

from .console import duration, err, plain, show_problem

BARS, CURVE_WIDTH = "▁▂▃▄▅▆▇█", 10
PLAIN_SECONDS = 30


@dataclass
class _Row:
    cost: float = 0.0
    fraction: float = 0.0
    started: float | None = None
    seconds: float | None = None
    objective: str = ""
    curve: list[float] = field(default_factory=list)
    result: str = ""

    def elapsed(self) -> float:
        return self.seconds or (time.monotonic() - self.started if self.started else 0.0)


class TrainingView:
    def __init__(self) -> None:
        self.rows: dict[tuple[str, str], _Row] = {}
        self.began = self.last_line = time.monotonic()
        self.spinner = Spinner("dots", style="cyan")
        self.notes = 0

    def __call__(self, event: Event) -> None:
        if isinstance(event, Problem):
            self.notes += 1
            if self.notes <= MOST_SHOWN + 1:
                rest = Problem("There are more. The finished run lists them all in run.json.")
                show_problem(event if self.notes <= MOST_SHOWN else rest)
        elif isinstance(event, Planned):
            for step, cost in event.steps.items():
                self._row(event.stage, step).cost = cost
        elif isinstance(event, Measured):
            row = self._row(event.stage, event.step)
            if event.epoch is None:
                row.result = f"{event.name} {event.value:.1f}%"
            elif event.name.endswith("accuracy"):  # Shortened, to fit in 80 columns.
                row.result = f"{event.name.removeprefix('dev ')} {event.value:.1f}%"
            elif row.objective in ("", event.name):
                row.objective = event.name
                row.curve.append(event.value)
        else:
            self._advance(event.stage, event.step, event.fraction)

    def _row(self, stage: str, step: str) -> _Row:
        if (stage, step) not in self.rows:  # A new dict, as the live view reads from its thread.
            self.rows = self.rows | {(stage, step): _Row()}
        return self.rows[stage, step]

    def _advance(self, stage: str, step: str, fraction: float) -> None:
        row, now = self._row(stage, step), time.monotonic()
        row.fraction, row.started = fraction, row.started or now
        finished = fraction >= 1 and row.seconds is None
        if finished:
            row.seconds = now - row.started
        if not err.is_terminal and (finished or now - self.last_line > PLAIN_SECONDS):
            self.last_line = now
            state = f"done in {duration(row.elapsed())}" if finished else f"{fraction:.0%}"
            objective = f"{row.objective} {row.curve[-1]:.2f}" if row.curve else ""
            facts = ", ".join(filter(None, (state, objective, row.result)))
            err.print(plain(f"{stage}: {step}: {facts}"), soft_wrap=True)

    def seconds_left(self) -> float | None:
        """For the stage under way, at its pace so far."""
        stage = next(reversed(self.rows), ("", ""))[0]
        rows = [row for (name, _), row in self.rows.items() if name == stage and row.cost]
        done, total = sum(row.cost * row.fraction for row in rows), sum(row.cost for row in rows)
        if done <= 0.03 * total or done == total:
            return None
        return sum(row.elapsed() for row in rows) * (total - done) / done

    def __rich__(self) -> RenderableType:
        grid, rows, last_stage = Table.grid(padding=(0, 1)), self.rows, None
        for justify in ("left", "left", "left", "left", "right", "left", "right", "left"):
            grid.add_column(justify=justify, no_wrap=True)
        for (stage, step), row in rows.items():
            mark: RenderableType = self.spinner if row.started else " "
            grid.add_row(
                plain(stage if stage != last_stage else "", "bold"),
                Text("✓", "green") if row.seconds is not None else mark,
                plain(step, "" if row.started else "dim"),
                ProgressBar(1, row.fraction, width=10),
                duration(row.elapsed()) if row.started else "",
                Text(sparkline(row.curve), "cyan"),
                f"{row.curve[-1]:.2f}" if row.curve else "",
                Text(row.result, "bold"),
            )
            last_stage = stage
        left = self.seconds_left()
        objective = " or ".join(dict.fromkeys(r.objective for r in rows.values() if r.objective))
        facts = [f"{duration(time.monotonic() - self.began)} so far"]
        facts += [f"about {duration(left)} left"] if left else []
        facts += [f"curves show {objective} per frame"] if objective else []
        return Group(grid, Text(" · ".join(facts) if rows else "Reading the data…", "dim"))


def sparkline(values: list[float]) -> str:
    """The scale ignores the first value, which a flat start puts far below the rest."""
    if not values:
        return ""
    low, high = min(values[1:] or values), max(values)
    shown = values[:: -(-len(values) // CURVE_WIDTH)]
    heights = (max(value - low, 0) / (high - low or 1) for value in shown)
    return "".join(BARS[round(height * (len(BARS) - 1))] for height in heights)


@contextmanager
def watching() -> Iterator[Listener]:
    view = TrainingView()
    if not err.is_terminal:
        yield view
        return
    try:
        with Live(view, console=err, refresh_per_second=5, transient=True):
            yield view
    finally:
        if view.rows:
            err.print(view, "")
