"""`browse`: a full-screen view of runs, which follows those that are still training."""

import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import ClassVar

from rich.console import Group, RenderableType
from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.widgets import DataTable, Footer, Static, TabbedContent, TabPane

from senone import comparison
from senone.errors import SenoneError
from senone.interfaces import Place
from senone.run import Run, blaming_damage, seeded_runs
from senone.scoring import UtteranceScore

from . import comparing
from .console import duration, plain, table
from .scoring import alignment_lines
from .training_view import sparkline

REFRESH_SECONDS, MOST_ERRORS = 1, 1000


def browse(folders: list[Path]) -> None:
    runs = [run for folder in folders for run in seeded_runs(folder) or [Run(folder)]]
    for run in runs:
        if run.manifest_path.exists() or not run.lock_path.exists():
            run.manifest()
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise SenoneError("This needs a terminal. Try compare or report.", Place("senone browse"))
    Browser(runs).run()


class Browser(App[None]):
    ENABLE_COMMAND_PALETTE = False
    CSS = """
    #name { padding: 0 1; }
    TabbedContent, TabPane, #errors { height: 1fr; }
    #pairs { height: auto; max-height: 50%; padding: 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        ("t", "tab('training')", "Training"),
        ("e", "tab('mistakes')", "Errors"),
        ("c", "tab('comparing')", "Compare"),
        ("n", "next_run", "Next run"),
        ("q", "quit", "Quit"),
    ]

    def __init__(self, runs: list[Run]) -> None:
        super().__init__()
        self.runs, self.at, self.worst = runs, 0, list[UtteranceScore]()
        self.shown: object = None
        """The run and the manifests that the errors and the comparison are of."""

    def compose(self) -> ComposeResult:
        yield Static(id="name")
        with TabbedContent():
            with TabPane("Training", id="training"), VerticalScroll():
                yield Static(id="measures")
            with TabPane("Errors", id="mistakes"):
                yield DataTable(id="errors", cursor_type="row")
                yield Static(id="pairs")
            with TabPane("Compare", id="comparing"), VerticalScroll():
                yield Static(id="comparison")
        yield Footer()

    def on_mount(self) -> None:
        self.query_one(DataTable).add_columns("Utterance", "Speaker", "Errors", "Words", "Said")
        self.look()
        self.set_interval(REFRESH_SECONDS, self.look)

    def action_tab(self, name: str) -> None:
        self.query_one(TabbedContent).active = name
        self.query_one(f"#{name} > *").focus()

    def action_next_run(self) -> None:
        self.at = (self.at + 1) % len(self.runs)
        self.look()

    def on_data_table_row_highlighted(self, event: DataTable.RowHighlighted) -> None:
        if 0 <= event.cursor_row < len(self.worst):
            self._show(
                "pairs", Group(*alignment_lines(self.worst[event.cursor_row], self.size.width - 4))
            )

    def look(self) -> None:
        run, finished = self.runs[self.at], [own for own in self.runs if own.manifest_path.exists()]
        rank = f" ({self.at + 1} of {len(self.runs)})" * (len(self.runs) > 1)
        try:
            with blaming_damage(run.folder):
                self._show(
                    "name",
                    plain(run.folder, "bold").append(f"{rank}  {_state(run)}", "not bold dim"),
                )
                self._show("measures", _measures(run))
                if (
                    shown := (run, [own.manifest_path.stat().st_mtime for own in finished])
                ) != self.shown:
                    self.shown = shown
                    self._list_errors(run, run in finished)
                    rows = comparison.compare([own.folder for own in finished])
                    self._show(
                        "comparison", comparing.summary(rows) if rows else "No run is finished."
                    )
        except (SenoneError, OSError) as error:
            self.query_one(DataTable).clear()
            for name in ("measures", "pairs", "comparison"):
                self._show(name, plain(error, "red"))

    def _list_errors(self, run: Run, is_finished: bool) -> None:
        score = comparison.scored_test(run, run.manifest()) if is_finished else None
        self.worst = score.worst(MOST_ERRORS) if score else []
        nothing = "No errors." if score and score.utterances else "No test set has been scored."
        self._show("pairs", "" if self.worst else nothing)
        self.query_one(DataTable).clear().add_rows(
            map(
                plain,
                (
                    one.id,
                    one.speaker or "",
                    one.words.errors,
                    one.words.total,
                    " ".join(one.reference)[:200],
                ),
            )
            for one in self.worst
        )

    def _show(self, name: str, content: RenderableType) -> None:
        self.query_one(f"#{name}", Static).update(content)


def _state(run: Run) -> str:
    written = max((path.stat().st_mtime for path in run.folder.glob("[!.]*")), default=time.time())
    checkpoints = (path.stat().st_mtime for path in run.folder.glob("stages/*.checkpoint"))
    if run.manifest_path.exists() and not any(run.folder.glob("stages/*.checkpoint")):
        return "finished"
    return f"not finished; last written {duration(time.time() - max(written, 0, *checkpoints))} ago"


def _measures(run: Run) -> RenderableType:
    series = defaultdict[tuple[str, str, str], dict[int | None, float]](dict)
    for row in run.metrics():
        series[row["stage"], row["step"], row["name"]][row["epoch"]] = row["value"]
    listing = table("Stage", "Step", "Measure", "So far", "Epoch", "Latest", left=4)
    for names, values in series.items():
        epoch, latest = [*values.items()][-1]
        curve = plain(sparkline([*values.values()]) if epoch else "", "cyan")
        listing.add_row(*map(plain, names), curve, str(epoch or ""), f"{latest:.2f}")
    return listing if series else "Nothing has been measured yet."
