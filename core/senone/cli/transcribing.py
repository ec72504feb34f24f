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
from senone.interfaces import DocumentFormat, Format, Hypothesis, Place, ReadOptions, Utterance
from senone.plugins import installed
from senone.recognition.request import Request
from senone.recognition.window import Failure

from .console import duration, err, show_failure, show_problem
from .opening import load, with_graph
from .output import implied_format, writing
from .triage import Triage

Results = Iterator[Hypothesis | Failure]
PLAIN_FORMATS = ("text", "ctm", "srt", "vtt", "textgrid", "elan", "slf")


@dataclass(frozen=True)
class Job:
    inputs: list[Path]
    options: ReadOptions
    channel: int | None
    transcribed: bool = False

    def read(self) -> tuple[list[Utterance], list[Problem]]:
        utterances, problems = read_inputs(self.inputs, self.options, transcribed=self.transcribed)
        if self.channel is not None:
            utterances = [
                replace(u, audio=replace(u.audio, channel=self.channel)) for u in utterances
            ]
        return utterances, problems


@dataclass(frozen=True)
class Extras:
    nbest: int
    hotwords: Path | None
    queue: Path | None
    threshold: float | None


def decode(
    request: Request, job: Job, format: str | None, output: Path | None, extras: Extras
) -> None:
    name = format or implied_format(output, "jsonl" if extras.nbest else "text")
    writer = installed().find("format", name).create()
    if getattr(writer, "needs_verifying", False):
        raise SenoneError(f"The format {name} is for `senone align`.")
    if extras.nbest and name in PLAIN_FORMATS:
        raise SenoneError(f"The format {name} has no place for alternatives. Use jsonl.")
    if output and extras.queue and output.resolve() == extras.queue.resolve():
        raise SenoneError("This is the queue. Choose another output.", Place(output))
    triage = Triage(extras.queue, extras.nbest)

    def work(utterances: Sequence[Utterance]) -> Results:
        recognizer = with_graph(triage.prepare(load(request), extras.threshold), extras.hotwords)
        results = recognizer.transcribe_all(
            utterances,
            nbest=triage.nbest(recognizer),
            lattices=getattr(writer, "needs_lattices", False),
            confidence=writer.needs_confidence or recognizer.pipeline.policy.threshold is not None,
        )
        return map(triage.sort, utterances, results)

    others = [*request.inputs(), *filter(None, [extras.hotwords])]
    _write(
        "Decoded", work, job, writer, output, others, lambda: triage.sum_up(name in PLAIN_FORMATS)
    )


def align(request: Request, job: Job, format: str | None, output: Path | None, trust: bool) -> None:
    writer = installed().find("format", name := format or implied_format(output, "jsonl")).create()
    if getattr(writer, "needs_lattices", False):
        raise SenoneError(f"The format {name} is for `senone decode`.")
    if trust and getattr(writer, "needs_verifying", False):
        raise SenoneError(f"The format {name} has only the words that were heard. Drop --trust.")

    def work(utterances: Sequence[Utterance]) -> Results:
        verify = getattr(writer, "needs_verifying", False) or (False if trust else None)
        return load(request).align_all(utterances, verify=verify)

    _write("Aligned", work, job, writer, output, request.inputs())


def _write(
    verb: str,
    work: Callable[[Sequence[Utterance]], Results],
    job: Job,
    writer: Format | DocumentFormat,
    output: Path | None,
    others: list[Path],
    sum_up: Callable[[], None] = lambda: None,
) -> None:
    utterances, problems = job.read()
    for problem in problems:
        show_failure(problem)
    if not utterances:
        raise SenoneError("There is no recording to work on.")
    if output:
        read = {file for u in utterances for file in (u.audio.path, Path(u.place.file))}
        protect_inputs(output, (*job.inputs, *others, *read))
    results = work(utterances)
    started, seconds, done = time.monotonic(), 0.0, 0
    with _progress(len(utterances)) as advance, writing(writer, utterances, output) as sink:
        for utterance, result in zip(utterances, results, strict=True):
            if isinstance(result, Failure):
                show_failure(result.problem)
                sink(utterance, None)
            else:
                sink(utterance, result)
                _note_omitted(utterance, result)
                seconds, done = seconds + result.duration, done + 1
            advance(seconds / (time.monotonic() - started))
    elapsed = time.monotonic() - started
    speed = f"in {duration(elapsed)}, {seconds / elapsed:,.0f}x real time"
    err.print(f"{verb} {counted(done, 'recording')} ({duration(seconds)}) {speed}.", style="dim")
    sum_up()
    if failed := len(problems) + len(utterances) - done:
        raise SenoneError(f"{counted(failed, 'input')} above could not be done.")


def _note_omitted(utterance: Utterance, result: Hypothesis) -> None:
    if result.omitted:
        count, total = counted(len(result.omitted), "word"), len(result.omitted) + len(result.words)
        message = f'Left out of "{utterance.id}", as they were not found in its speech:'
        message += f" {count} of {total:,}. --trust places every word."
        show_problem(Problem(message, utterance.place))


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
