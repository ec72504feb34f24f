"""`train`: running it under a view, and summing it up."""

import shlex
from pathlib import Path

from senone.errors import SenoneError, counted
from senone.training import pipeline

from .console import duration, out, plain, print_json, say, table
from .training_view import watching


def train(
    spec: Path, run: Path, settings: list[str], overwrite: bool, allow_commands: bool, as_json: bool
) -> None:
    with watching() as listener:
        result = pipeline.train(
            spec,
            run,
            settings,
            overwrite=overwrite,
            allow_commands=allow_commands,
            listener=listener,
        )
    if as_json:
        summary = {"run": str(result.run), "stages": result.stages}
        print_json(summary | {"unreadable": [*map(str, result.unreadable)]})
    else:
        show_summary(result)
        state = "was finished already" if result.already_finished else "is finished"
        say(f"{run} {state}. Next: senone decode {shlex.quote(str(run))} AUDIO")
    if result.unreadable:
        raise SenoneError(
            f"{counted(len(result.unreadable), 'recording')} above could not be used."
        )


def show_summary(result: pipeline.TrainingResult) -> None:
    name = "wer" if "wer" in result.stages[0]["dev"] else "cer"
    headings = ("LM weight", "Penalty", f"Dev {name.upper()}", f"Test {name.upper()}", "Time")
    summary = table("Stage", "Size", *headings, left=2)
    for stage in result.stages:
        size = "\n".join(f"{count:,} {part}" for part, count in stage["size"].items())
        weights = (f"{weight:g}" for weight in stage["weights"].values())
        rates = (f"{part[name]:.1f}%" if part else "-" for part in (stage["dev"], stage["test"]))
        summary.add_row(plain(stage["name"]), size, *weights, *rates, duration(stage["seconds"]))
    out.print(summary, "")
