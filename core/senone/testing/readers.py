"""The contracts of layouts, containers and sources: what is not theirs gets a clear refusal."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from senone.errors import SenoneError
from senone.interfaces import ReadOptions, Registration

from .samples import Make, require

JUNK = {"empty": b"", "binary": bytes(range(256)), "prose": b"Nothing to see here.\n"}
USUAL_SUFFIXES = "", ".txt", ".csv", ".jsonl", ".wav"


def check_layout(make: Make, registration: Registration) -> None:
    """Every layout is asked about every input, so one that fails here stops them all."""
    layout = make()
    with _junk(USUAL_SUFFIXES) as folder:
        _is_refused(partial(layout.parts, folder), folder)
        for path in (folder, folder / "absent", *folder.iterdir()):
            if not _is_refused(partial(layout.recognizes, path), path) and layout.recognizes(path):
                _is_refused(partial(layout.read, path, ReadOptions()), path)


def check_container(make: Make, registration: Registration) -> None:
    container = make()
    are_plain = all(own.startswith(".") and own == own.lower() for own in container.suffixes)
    require(are_plain, "Suffixes have a dot, and are in lower case.")
    with _junk(container.suffixes) as folder:
        for path in folder.iterdir():
            is_refused = _is_refused(partial(container.sample_rate, path), path)
            require(is_refused, f"It took {path.name} for audio.")


def check_source(make: Make, registration: Registration) -> None:
    with _junk([""]) as folder:
        require(_is_refused(partial(make().open, str(folder)), folder), "It took junk for a model.")


@contextmanager
def _junk(suffixes: Iterable[str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        for suffix in suffixes:
            for name, content in JUNK.items():
                Path(folder, name + suffix).write_bytes(content)
        yield Path(folder)


def _is_refused(action: Callable[[], object], path: Path) -> bool:
    try:
        action()
    except (SenoneError, OSError):
        return True
    except Exception as error:
        raise AssertionError(f"For {path.name} it raised {error!r}. Raise SenoneError.") from error
    return False
