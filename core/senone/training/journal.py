"""What a run keeps of its events: measurements in metrics.jsonl, and notes."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from senone.errors import Problem, SenoneError
from senone.events import Event, Listener, Measured
from senone.files import write_text

from .fingerprints import RunKeys


class Journal:
    """A listener that records events and passes them on."""

    def __init__(self, run: Path, keys: RunKeys, listener: Listener, tensorboard: bool) -> None:
        self.path, self.keys, self.listener = run / "metrics.jsonl", keys, listener
        self.board = _board(run / "tensorboard") if tensorboard else None
        self.notes: list[str] = []

    def __call__(self, event: Event) -> None:
        if isinstance(event, Problem):
            self.notes.append(str(event))
        elif isinstance(event, Measured):
            record = {"key": self.keys.stages[event.stage].model, **vars(event)}
            with self.path.open("a", encoding="utf-8") as file:
                file.write(json.dumps(record) + "\n")
            if self.board:
                tag = f"{event.stage}/{event.step}/{event.name}".replace(" ", "_").replace("+", "_")
                self.board.add_scalar(tag, event.value, event.epoch or 0)
        self.listener(event)

    def close(self) -> None:
        if self.board:
            self.board.close()

    def tidy(self) -> None:
        """Drop the lines of replaced stages, and those that a resumed run wrote again."""
        in_use, lines = self.keys.in_use(), dict[Any, str]()
        for line in self.path.read_text("utf-8").splitlines(keepends=True):
            with suppress(ValueError):  # A line that a kill cut short.
                record = json.loads(line)
                del record["value"]
                if record["key"] in in_use:
                    lines[tuple(record.values())] = line
        write_text(self.path, "".join(lines.values()))


def _board(folder: Path) -> Any:
    try:
        from tensorboardX import SummaryWriter
    except ImportError:
        raise SenoneError("Writing for TensorBoard needs: pip install tensorboardX") from None
    return SummaryWriter(str(folder), flush_secs=10)
