"""`listen`: each utterance goes to stdout when it ends, and a terminal shows the words so far."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import Any, cast

from rich.live import Live

from senone.corpus import live
from senone.errors import SenoneError
from senone.interfaces import Format, Hypothesis
from senone.plugins import installed
from senone.recognition.request import Request
from senone.recognition.streaming import Stream

from .console import err, plain
from .opening import load, with_graph
from .output import print_lines

FORMATS = ("text", "jsonl", "ctm")


@dataclass(frozen=True)
class Source:
    rate: int | None
    device: str | None

    def open(self, usual_rate: int) -> tuple[live.Chunks, int]:
        if self.device is not None or sys.stdin.isatty():
            return live.from_microphone(self.device)
        return live.from_pipe(cast(BufferedReader, sys.stdin.buffer), self.rate or usual_rate)


class _Streamed(Hypothesis):
    def as_dict(self) -> dict[str, Any]:
        return super().as_dict() | {"final": self.final}


def listen(
    request: Request,
    hotwords: Path | None,
    source: Source,
    pause: float,
    format: str,
    partial: bool,
) -> None:
    format = "jsonl" if partial and format == "text" else format
    if format not in FORMATS or (partial and format != "jsonl"):
        raise SenoneError(f"The formats are {', '.join(FORMATS)}; and for --partial, jsonl.")
    writer: Format = installed().find("format", format).create()
    recognizer = with_graph(load(request), hotwords)
    _warm_up(recognizer.stream(pause=pause))
    chunks, rate = source.open(recognizer.pipeline.frontend.sample_rate)
    stream = recognizer.stream(rate, pause=pause)
    err.print(f"Listening at {rate:,} Hz. Ctrl-C stops.", style="dim")
    with Live(
        console=err, auto_refresh=False, transient=True, redirect_stdout=sys.stdout.isatty()
    ) as line:
        for result in _results(stream, chunks):
            line.update(plain("" if result.final else result.text, "dim"), refresh=err.is_terminal)
            if (result.final or partial) and (result.words or format == "jsonl"):
                print_lines(writer.render(_Streamed(**vars(result))), sys.stdout)
            elif result.final and result.accepted is False:
                err.print("Not understood.", style="dim")
            sys.stdout.flush()


def _warm_up(stream: Stream) -> None:
    """Loading the kernels would hold up the first words."""
    stream.feed(bytes(32_000))
    stream.finish()


def _results(stream: Stream, chunks: live.Chunks) -> Iterator[Hypothesis]:
    """Ctrl-C ends the audio, so the last utterance is still given."""
    try:
        for chunk in chunks:
            with _uninterrupted():
                yield from stream.feed(chunk)
    except KeyboardInterrupt:
        pass
    yield from stream.finish()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    caught = threading.Event()
    before = signal.signal(signal.SIGINT, lambda *_: caught.set())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
    if caught.is_set():
        raise KeyboardInterrupt
