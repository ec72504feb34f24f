"""Where results go: one stream, or a file for each recording."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from senone.corpus.naming import distinct_names
from senone.corpus.speakers import recording_key
from senone.errors import SenoneError, counted
from senone.files import replacing
from senone.interfaces import DocumentFormat, Format, Hypothesis, Place, Utterance
from senone.plugins import installed

from .console import CONTROLS

Sink = Callable[[Utterance, Hypothesis | None], None]
"""Takes each utterance's result, or None where there is none."""


def implied_format(output: Path | None, usual: str) -> str:
    suffix = output.suffix[1:].lower() if output else ""
    name = "elan" if suffix == "eaf" else suffix
    return name if name in installed().names("format") else usual


@contextmanager
def writing(
    writer: Format | DocumentFormat, utterances: Sequence[Utterance], output: Path | None
) -> Iterator[Sink]:
    if isinstance(writer, DocumentFormat):
        yield _Documents(writer, utterances, output).add
        return
    if output and output.is_dir():
        raise SenoneError("This format goes in one file, and this is a folder.", Place(output))
    with _opened(output) as stream:
        yield (
            lambda u, result: print_lines(writer.render_for(u, result), stream) if result else None
        )


class _Documents:
    """Each is written once its recording's last utterance is done."""

    def __init__(
        self, writer: DocumentFormat, utterances: Sequence[Utterance], output: Path | None
    ) -> None:
        self.writer, self.waiting = writer, Counter(map(recording_key, utterances))
        self.segments = defaultdict[object, list[tuple[Utterance, Hypothesis]]](list)
        self.targets = dict.fromkeys(self.waiting, output)
        is_folder = output and (output.is_dir() or not (output.exists() or output.suffix))
        if len(self.waiting) == 1 and not is_folder:
            return
        if output is None or output.is_file() or output.suffix.lower() == writer.suffix.lower():
            raise SenoneError(
                f"This format has a file for each recording, and there are {len(self.waiting):,}."
                " Name a folder with -o."
            )
        names = distinct_names(u.audio.path for u in utterances if not u.audio.command)
        paths = {
            recording_key(u): output / (_name(u, names) + writer.suffix)
            for u in reversed(utterances)
        }
        # They could be someone's own annotations, and the user has not named them.
        suffixes = (writer.suffix, *writer.rivals)
        files = (path.with_suffix(suffix) for path in paths.values() for suffix in suffixes)
        if taken := sorted(set(filter(Path.exists, files))):
            count = counted(len(taken), "file")
            message = f"This would replace or hide {count}. Choose another folder with -o."
            raise SenoneError(message, Place(taken[0]))
        self.targets.update(paths)

    def add(self, utterance: Utterance, result: Hypothesis | None) -> None:
        key = recording_key(utterance)
        self.segments[key] += [(utterance, result)] if result else []
        self.waiting[key] -= 1
        if not self.waiting[key] and (segments := self.segments.pop(key)):
            text = self.writer.render(sorted(segments, key=lambda segment: segment[0].audio.start))
            with _opened(self.targets[key]) as stream:
                print_lines(text, stream)


def _name(utterance: Utterance, names: dict[Path, str]) -> str:
    """Audio from a command has no file to be named after."""
    return (
        re.sub(r"[/\\]", "_", utterance.id)
        if utterance.audio.command
        else names[utterance.audio.path]
    )


def print_lines(lines: str, stream: TextIO) -> None:
    if stream.isatty():  # A file's name must not steer the terminal.
        lines = lines.translate(CONTROLS | {ord("\n"): "\n", ord("\t"): "\t"})
    stream.write(lines)


@contextmanager
def _opened(output: Path | None) -> Iterator[TextIO]:
    if output is None:
        yield sys.stdout
    elif output.exists() and not output.is_file():  # A pipe or a device cannot be replaced.
        with output.open("w", encoding="utf-8") as stream:
            yield stream
    else:
        with (
            replacing(output.resolve()) as scratch,
            scratch.open("w", encoding="utf-8", errors="backslashreplace") as stream,
        ):
            yield stream
