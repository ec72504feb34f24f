"""`tune`: running it, showing errors against the weights and against speed, and saving."""

import shlex
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from rich.text import Text

from senone.errors import Problem, counted
from senone.interfaces import WEIGHTS
from senone.recognition.loading import NO_THRESHOLD
from senone.recognition.request import Request
from senone.tuning import command
from senone.tuning.command import Tuning

from .adjusting import destination, fail_for, progress_bar
from .console import duration, out, print_json, say, show_problem, table
from .opening import load, with_graph
from .transcribing import Job

USUAL_FILE, SHOWN_STEPS, BAR = Path("tuned.yaml"), 3, 24


def tune(request: Request, job: Job, minutes: float, output: Path | None, as_json: bool) -> None:
    # A run keeps weights and a beam, but nothing else.
    others = request.source or request.files or request.without((*WEIGHTS, "beam")).settings
    output = destination(request, output, job, USUAL_FILE if others else None)
    utterances, problems = job.read()
    recognizer = with_graph(load(request.untuned(), ignoring=NO_THRESHOLD))
    with progress_bar("Tuning") as step:
        found = command.tune(recognizer, utterances, minutes, step)
    saved = str(output or request.model)
    if as_json:
        grid = asdict(found.grid) | {"errors": found.grid.errors.tolist()}
        print_json(
            asdict(found)
            | {"grid": grid, "unreadable": [*map(str, found.unreadable)], "saved": saved}
        )
    else:
        _show(found, "WER" if recognizer.language.normalizer.spaces else "CER")
    if output:
        replace(request.without(found.options), tuned=found.options).save(output)
    else:
        command.keep_in_run(request, found.options)
    if not as_json:
        stage = f" --stage {request.stage}" if request.stage and not output else ""
        say(f"Saved. Next: senone decode {shlex.quote(saved)} AUDIO{stage}")
    if NO_THRESHOLD in recognizer.notes or recognizer.pipeline.policy.threshold is not None:
        show_problem(Problem("A threshold holds for one tuning. Run `senone calibrate` again."))
    fail_for(problems + found.unreadable)


def _show(found: Tuning, name: str) -> None:
    def rate(errors: float) -> str:
        return f"{100 * errors / found.words:.2f}"

    grid, options = found.grid, found.options
    row = grid.lm_weights.index(options["lm_weight"])
    column = grid.word_penalties.index(options["word_penalty"])
    rows, columns = (
        np.flatnonzero(np.abs(np.arange(size) - centre) <= SHOWN_STEPS).tolist()
        for size, centre in zip(grid.errors.shape, (row, column), strict=True)
    )
    say(f"{name} on {duration(found.seconds)} of speech, {counted(found.words, 'word')}", "bold")
    weights = table("LM weight \\ word penalty", *(f"{grid.word_penalties[n]:g}" for n in columns))
    for at in rows:
        cells = (
            Text(rate(grid.errors[at, n]), "reverse" * bool((at, n) == (row, column)))
            for n in columns
        )
        weights.add_row(f"{grid.lm_weights[at]:g}", *cells)
    beams = table("Beam", name, "Search, times real time", "")
    fastest = max(p.speed for p in found.beams)
    beams.columns[-1].justify = "left"
    for point in found.beams:
        bar = "━" * max(round(BAR * point.speed / fastest), 1) + " chosen" * (point is found.chosen)
        beams.add_row(
            f"{point.beam:g}", rate(point.errors), f"{point.speed:,.0f}", Text(bar, "cyan")
        )
    out.print(weights, "", beams, "")
    say(", ".join(f"{option} {value:g}" for option, value in options.items()))
    figures = (
        rate(errors) for errors in (found.errors_before, found.chosen.errors, found.oracle_errors)
    )
    say("{} {}% before, {}% now; the lattices' oracle has {}%.".format(name, *figures), "bold")
