"""What `tune` and `calibrate` share: a bar, where the result is kept, and inputs that failed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.progress import BarColumn, Progress, TimeElapsedColumn

from senone.errors import Problem, SenoneError, counted
from senone.events import Event, Progressed, Step
from senone.files import protect_inputs
from senone.interfaces import Place
from senone.recognition.request import SUFFIXES, Request

from .console import err, show_failure
from .transcribing import Job


@contextmanager
def progress_bar(title: str) -> Iterator[Step]:
    columns = title, BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task("", total=1)

        def listen(event: Event) -> None:
            if isinstance(event, Progressed):
                bar.update(task, completed=event.fraction)

        yield Step(listen)


def fail_for(problems: Sequence[Problem]) -> None:
    for problem in problems:
        show_failure(problem)
    if problems:
        raise SenoneError(f"{counted(len(problems), 'input')} above could not be used.")


def destination(request: Request, given: Path | None, job: Job, usual: Path | None) -> Path | None:
    """None for the run itself."""
    if not (output := given or request.saved_in or usual):
        return None
    protect_inputs(output, job.inputs)
    if output.suffix.lower() not in SUFFIXES:
        raise SenoneError("Name a YAML file, such as tuned.yaml.", Place(output))
    if output.exists():
        try:
            Request.read(output)
        except SenoneError:
            message = (
                "This is there already, and is not from tune or calibrate. Choose another with -o."
            )
            raise SenoneError(message, Place(output)) from None
        if not (given or request.saved_in):
            message = "This holds an earlier tuning. Name it, or another file, with -o."
            raise SenoneError(message, Place(output))
    return output
