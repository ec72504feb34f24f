"""`calibrate`: running it, showing accuracy against rejection, and saving the threshold."""

import shlex
from dataclasses import asdict, replace
from pathlib import Path

from senone.confidence import command
from senone.confidence.command import Calibrated
from senone.errors import Problem, SenoneError, counted
from senone.recognition.loading import NO_THRESHOLD
from senone.recognition.request import Request
from senone.scoring.rates import ENOUGH_SPEAKERS

from .adjusting import destination, fail_for, progress_bar
from .console import out, print_json, say, table
from .opening import load, with_graph
from .transcribing import Job

USUAL_FILE, SHOWN_STEPS = Path("calibrated.yaml"), 10


def calibrate(
    request: Request, job: Job, aims: tuple[float, float, float], output: Path | None, as_json: bool
) -> None:
    output = destination(request, output, job, USUAL_FILE if request.source else None)
    utterances, problems = job.read()
    recognizer = with_graph(load(request, ignoring=NO_THRESHOLD))
    with progress_bar("Calibrating") as step:
        try:
            found = command.calibrate(recognizer, utterances, *aims, step)
        except SenoneError as error:
            raise SenoneError([*problems, *error.problems]) from None
    saved = str(output or request.model) if found.chosen else None
    if found.chosen and output:
        replace(request, policies=command.with_policy(request.policies, found.policy)).save(output)
    elif found.chosen:
        command.keep_in_run(request, found.policy)
    if as_json:
        figures = {name: x for name, x in asdict(found).items() if name != "policy"}
        own = {"threshold": found.policy.threshold, "unreadable": [*map(str, found.unreadable)]}
        print_json(figures | own | {"saved": saved})
    else:
        _show(found, aims[2])
    if found.shortfall:
        raise SenoneError(
            [*problems, *found.unreadable, Problem(f"{found.shortfall} Nothing was saved.")]
        )
    if not as_json:
        given = [] if output else _arguments(request)
        next_step = ["senone", "decode", str(saved), "AUDIO", *given, "--queue", "queue.db"]
        say(f"Saved. Next: {shlex.join(next_step)}")
    fail_for(problems + found.unreadable)


def _arguments(request: Request) -> list[str]:
    """The threshold holds only with these."""
    pairs = [*request.files.items(), *(("set", own) for own in request.settings)]
    pairs += [("stage", request.stage)] if request.stage else []
    return [word for name, value in pairs for word in (f"--{name}", str(value))]


def _show(found: Calibrated, certainty: float) -> None:
    size = counted(found.utterances, "utterance")
    say(f"Of {size}, {found.accuracy:.1%} are wholly right without review", "bold")
    sure = f"{100 * certainty:g}% sure of"
    curve = table("Rejected", "Threshold", "Wrongly accepted", "Accuracy", sure, "", left=0)
    steps = (step / SHOWN_STEPS for step in range(1, SHOWN_STEPS + 1))
    near = {min(found.points, key=lambda point: abs(point.accepted - step)) for step in steps}
    for point in sorted({*near, *filter(None, [found.chosen])}, key=lambda point: point.threshold):
        shares = (
            f"{max(x, 0):.1%}" for x in (point.wrongly_accepted, point.accuracy, point.assured)
        )
        cells = (f"{1 - point.accepted:.1%}", f"{point.threshold:.4f}")
        is_chosen = point is found.chosen
        curve.add_row(*cells, *shares, "chosen" * is_chosen, style="bold cyan" * is_chosen)
    out.print(curve, "")
    if found.word_cross_entropy is not None:
        say(
            f"Words: normalised cross-entropy {found.word_cross_entropy:.2f},"
            f" calibration error {found.word_calibration_error:.3f}."
        )
    if 0 < found.speakers < ENOUGH_SPEAKERS:
        say(f"With only {counted(found.speakers, 'speaker')}, the figures may not hold for others.")
    if grammar := found.grammar:
        say(f"Inside the grammar: {grammar.inside_accepted:,} of {grammar.inside:,} accepted.")
        false = f"{grammar.outside_accepted:,} of {grammar.outside:,}"
        false = false if grammar.outside else "unknown, as the corpus has no such speech"
        say(f"False accepts outside it: {false}.")
    if chosen := found.chosen:
        say(
            f"At a threshold of {chosen.threshold:g}, {chosen.accepted:.1%} need no review."
            f" An oracle would reach {found.oracle:.1%}.",
            "bold",
        )
