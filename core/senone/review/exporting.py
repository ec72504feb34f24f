"""A queue as a table for a spreadsheet."""

import csv
from pathlib import Path

from senone.files import protect_inputs, replacing

from .queue import ReviewQueue

HEADINGS = "id", "speaker", "status", "answer", "heard", "confidence"
FORMULA_MARKS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def export(queue: ReviewQueue, path: Path) -> int:
    """Returns the number of rows."""
    protect_inputs(path, [queue.path])
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        (writer := csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)).writerow(HEADINGS)
        for item in (items := queue.items()):
            status = "unusable" if item.answer is None else "answered"
            texts = item.name, item.speaker, status if item.answer_number else "waiting"
            writer.writerow([*map(_inert, (*texts, item.answer, item.text)), item.confidence])
    return len(items)


def _inert(cell: str | None) -> str:
    """A spreadsheet would run what begins like a formula."""
    return f"'{cell}" if cell and cell.lstrip().startswith(FORMULA_MARKS) else cell or ""
