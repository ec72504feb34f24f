"""What a run keeps of its events: measurements in metrics.jsonl, and notes."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from senone.errors import Problem
from senone.events import Event, Listener, Measured
from senone.files import write_text

from .fingerprints import RunKeys


class Journal:
    """A listener that records events and passes them on."""

    def __init__(self, path: Path, keys: RunKeys, listener: Listener) -> None:
        self.path, self.keys, self.listener = path, keys, listener
        self.notes: list[str] = []

    def __call__(self, event: Event) -> None:
        if isinstance(event, Problem):
            self.notes.append(str(event))
        elif isinstance(event, Measured):
            record = {"key": self.keys.stages[event.stage].model, **vars(event)}
            with self.path.open("a", encoding="utf-8") as file:
                file.write(json.dumps(record) + "\n")
        self.listener(event)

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
