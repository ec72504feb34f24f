"""Opening the model that a command names, with its notes and a sign of any wait."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from senone.errors import Problem
from senone.recognition.recognizer import Recognizer
from senone.recognition.request import Request

from .console import err, show_problem


def load(request: Request, ignoring: Problem | None = None) -> Recognizer:
    with _waiting("Loading the model"):
        recognizer = Recognizer.open(request)
    for note in recognizer.notes:
        if note != ignoring:
            show_problem(note)
    return recognizer


def with_graph(recognizer: Recognizer, hotwords: Path | None = None) -> Recognizer:
    with _waiting("Compiling the graph, which is then kept"):
        _ = recognizer.pipeline.searcher
    return recognizer.with_hotwords(hotwords) if hotwords else recognizer


@contextmanager
def _waiting(what: str) -> Iterator[None]:
    """Shown on a terminal, once it has taken a moment."""
    status = err.status(what)
    timer = threading.Timer(1, status.start)
    if err.is_terminal:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
        status.stop()
