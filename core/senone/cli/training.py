"""`train`: running it under a view, and summing it up."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from senone.errors import SenoneError, counted
from senone.interfaces import Place
from senone.run import seeded_run, seeded_runs
from senone.spec import load_spec
from senone.training import pipeline

from . import comparing
from .console import duration, err, out, plain, print_json, say, sizes, table
from .training_view import watching


@dataclass(frozen=True)
class Request:
    spec: Path
    settings: list[str]
    overwrite: bool
    allow_commands: bool
    tensorboard: bool

    def train(
        self, run: Path, extra: Sequence[str] = (), borrow_from: Path | None = None
    ) -> pipeline.TrainingResult:
        with watching() as listener:
            return pipeline.train(
                self.spec,
                run,
                [*self.settings, *extra],
                overwrite=self.overwrite,
                allow_commands=self.allow_commands,
                tensorboard=self.tensorboard,
                borrow_from=borrow_from,
                listener=listener,
            )


def train(request: Request, run: Path, as_json: bool) -> None:
    if not (result := request.train(run)).leads:
        return
    if as_json:
        print_json(_as_dict(result))
    else:
        show_summary(result)
        state = "was finished already" if result.already_finished else "is finished"
        say(f"{run} {state}. Next: senone decode {shlex.quote(str(run))} AUDIO")
    _fail_if_unreadable(result)


def train_seeds(request: Request, folder: Path, count: int, as_json: bool) -> None:
    """From the spec's seed upwards. Stages that leave nothing to chance are trained once."""
    visible = [path for path in folder.glob("*") if not path.name.startswith(".")]
    if folder.is_file() or (visible and not seeded_runs(folder)):
        raise SenoneError(
            "This holds something other than seeds. Choose another folder with -o.", Place(folder)
        )
    first = load_spec(request.spec, request.settings).seed
    results: list[pipeline.TrainingResult] = []
    for seed in range(first, first + count):
        if os.environ.get("RANK", "0") == "0":
            err.print(f"Seed {seed}, {len(results) + 1} of {count}", style="bold")
        lender = results[0].run if results else None
        results.append(request.train(seeded_run(folder, seed).folder, [f"seed={seed}"], lender))
    if not results[0].leads:
        return
    if as_json:
        print_json({"run": str(folder), "seeds": [*map(_as_dict, results)]})
    else:
        comparing.compare([folder], as_json=False)
        say(f"Each seed is a run. Next: senone decode {shlex.quote(str(results[0].run))} AUDIO")
    _fail_if_unreadable(results[0])


def _as_dict(result: pipeline.TrainingResult) -> dict[str, object]:
    return {
        "run": str(result.run),
        "stages": result.stages,
        "unreadable": [*map(str, result.unreadable)],
    }


def _fail_if_unreadable(result: pipeline.TrainingResult) -> None:
    if result.unreadable:
        raise SenoneError(
            f"{counted(len(result.unreadable), 'recording')} above could not be used."
        )


def show_summary(result: pipeline.TrainingResult) -> None:
    name = "wer" if "wer" in result.stages[0]["dev"] else "cer"
    accuracies = [
        [(key, x) for key, x in s["dev"].items() if key.endswith("accuracy")] for s in result.stages
    ]
    kinds = {key for own in accuracies for key, _ in own}
    judged = (
        [min(kinds).replace("_", "\n").capitalize() if len(kinds) == 1 else "Dev\naccuracy"]
        if kinds
        else []
    )
    headings = (
        "LM\nweight",
        "Word\npenalty",
        *judged,
        f"Dev\n{name.upper()}",
        f"Test\n{name.upper()}",
        "Time",
    )
    summary = table("Stage", "Size", *headings, left=2)
    for stage, own in zip(result.stages, accuracies, strict=True):
        weights = (
            f"{weight:g}" for weight in map(stage["weights"].get, ("lm_weight", "word_penalty"))
        )
        accuracy = [f"{own[0][1]:.1f}%" if own else "-"] if kinds else []
        rates = (f"{part[name]:.1f}%" if part else "-" for part in (stage["dev"], stage["test"]))
        summary.add_row(
            plain(stage["name"]),
            sizes(stage["size"]),
            *weights,
            *accuracy,
            *rates,
            duration(stage["seconds"]),
        )
    out.print(summary, "")
    if (intents := (result.stages[-1]["test"] or {}).get("intent_accuracy")) is not None:
        say(f"The intent is right for {intents:.1f}% of the test set.")
