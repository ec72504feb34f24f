"""`decode` and `align`: reading the inputs, and writing each result as it comes."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from senone.corpus.reading import read_inputs
from senone.errors import Problem, SenoneError, counted
from senone.files import protect_inputs
from senone.interfaces import Hypothesis, ReadOptions, Utterance
from senone.plugins import installed
from senone.recognition.recognizer import Recognizer
from senone.recognition.window import Failure
from senone.run import Run

from .console import duration, err, show_failure, show_problem
from .output import writing

Results = Iterator[Hypothesis | Failure]


@dataclass(frozen=True)
class Job:
    inputs: list[Path]
    options: ReadOptions
    channel: int | None
    others: list[Path]
    """The other files that the command reads."""
    transcribed: bool = False

    def read(self) -> tuple[list[Utterance], list[Problem]]:
        utterances, problems = read_inputs(self.inputs, self.options, transcribed=self.transcribed)
        if self.channel is not None:
            utterances = [
                replace(u, audio=replace(u.audio, channel=self.channel)) for u in utterances
            ]
        return utterances, problems


def files_of(model: Path, *given: Path | None) -> list[Path]:
    return [*Run(model).files(), *filter(None, given)]


def load(
    model: Path, settings: list[str], lm: Path | None, lexicon: Path | None, stage: str | None
) -> Recognizer:
    recognizer = Recognizer.load(model, settings, lm=lm, lexicon=lexicon, stage=stage)
    for note in recognizer.notes:
        show_problem(note)
    return recognizer


def write(
    verb: str,
    work: Callable[[Sequence[Utterance]], Results],
    job: Job,
    format_name: str,
    output: Path | None,
) -> None:
    writer = installed().find("format", format_name).create()
    utterances, problems = job.read()
    for problem in problems:
        show_failure(problem)
    if not utterances:
        raise SenoneError("There is no recording to work on.")
    if output:
        read = {file for u in utterances for file in (u.audio.path, Path(u.place.file))}
        protect_inputs(output, (*job.inputs, *job.others, *read))
    started, seconds, done = time.monotonic(), 0.0, 0
    with _progress(len(utterances)) as advance, writing(writer, utterances, output) as sink:
        for utterance, result in zip(utterances, work(utterances), strict=True):
            if isinstance(result, Failure):
                show_failure(result.problem)
                sink(utterance, None)
            else:
                sink(utterance, result)
                seconds, done = seconds + result.duration, done + 1
            advance(seconds / (time.monotonic() - started))
    elapsed = time.monotonic() - started
    speed = f"in {duration(elapsed)}, {seconds / elapsed:,.0f}x real time"
    err.print(f"{verb} {counted(done, 'recording')} ({duration(seconds)}) {speed}.", style="dim")
    if failed := len(problems) + len(utterances) - done:
        raise SenoneError(f"{counted(failed, 'input')} above could not be done.")


@contextmanager
def _progress(total: int) -> Iterator[Callable[[float], None]]:
    if not err.is_terminal or total == 1:
        yield lambda speed: None
        return
    from rich import progress

    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    with progress.Progress(
        *columns,
        "{task.description}",
        console=err,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda speed: bar.update(task, advance=1, description=f"{speed:,.0f}x real time")
