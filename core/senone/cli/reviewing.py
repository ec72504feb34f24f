"""`review`: serving a queue's page until it is interrupted, or exporting the queue."""

from contextlib import suppress
from pathlib import Path

from senone.errors import SenoneError, counted
from senone.interfaces import Place
from senone.review import exporting
from senone.review.queue import ReviewQueue
from senone.review.server import ReviewServer

from .console import err, plain, say


def serve(path: Path, port: int) -> None:
    queue = ReviewQueue(path, create=False)
    try:
        server = ReviewServer(queue, port)
    except OSError as error:
        raise SenoneError(f"Cannot listen: {error.strerror}.", Place(f"--port {port}")) from None
    with server, suppress(KeyboardInterrupt):
        port = server.server_port
        err.print(f"{_state(queue)} Open this address, and press Ctrl-C here when done.")
        print(server.url, flush=True)
        err.print(f"From another machine, first: ssh -L {port}:127.0.0.1:{port} HOST", style="dim")
        server.serve_forever()
    err.print(plain(f"{_state(queue)} To train on them, list {path} under data.train."))


def export(path: Path, output: Path) -> None:
    rows = exporting.export(ReviewQueue(path, create=False), output)
    say(f"Wrote {counted(rows, 'row')} to {output}")


def _state(queue: ReviewQueue) -> str:
    return "{:,} of {:,} are answered.".format(*queue.counts())
