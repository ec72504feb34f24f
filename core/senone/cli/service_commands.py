"""The commands that a voice application needs around decoding."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from .arguments import (
    Channel,
    Columns,
    Commands,
    Device,
    Grammar,
    Graph,
    Hotwords,
    Json,
    Kept,
    Lexicon,
    Lm,
    Model,
    Rescore,
    Settings,
    Stage,
    Tiers,
    Transcribed,
)

app = typer.Typer()


def _share(written: str | float) -> float:
    """As 0.95 or as 95%."""
    text = str(written).strip()
    return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


def _share_option(help: str) -> object:
    return Option(parser=_share, metavar="SHARE", help=help)


@app.command()
def calibrate(
    model: Model,
    inputs: Transcribed,
    target_accuracy: Annotated[
        float, _share_option("The share of all utterances that are to be wholly right.")
    ] = 0.95,
    reviewer_error: Annotated[float, _share_option("The share that a reviewer gets wrong.")] = 0.0,
    certainty: Annotated[float, _share_option("How sure to be that the target will hold.")] = 0.9,
    output: Kept = None,
    settings: Settings = None,
    lm: Lm = None,
    lexicon: Lexicon = None,
    grammar: Grammar = None,
    rescore: Rescore = None,
    graph: Graph = None,
    stage: Stage = None,
    device: Device = None,
    channel: Channel = None,
    columns: Columns = None,
    tiers: Tiers = None,
    allow_commands: Commands = False,
    as_json: Json = False,
) -> None:
    """Find the confidence below which a person has to check a result."""
    from senone.recognition.request import Request

    from . import calibrating, reading, transcribing

    job = transcribing.Job(inputs, reading.options(columns, tiers, allow_commands), channel, True)
    files = {"lm": lm, "lexicon": lexicon, "grammar": grammar, "rescore": rescore, "graph": graph}
    request = Request.of(model, settings or [], stage, device, **files)
    aims = target_accuracy, reviewer_error, certainty
    calibrating.calibrate(request, job, aims, output, as_json)


@app.command()
def review(
    queue: Annotated[Path, Argument(metavar="QUEUE", help="What `decode --queue` wrote.")],
    port: Annotated[int, Option(min=0, max=65535, help="By default, any that is free.")] = 0,
    export: Annotated[
        Path | None, Option(help="Write the queue as CSV, and serve nothing.")
    ] = None,
) -> None:
    """Serve a page on this machine, for people to check and correct queued results."""
    from . import reviewing

    reviewing.export(queue, export) if export else reviewing.serve(queue, port)


@app.command()
def listen(
    model: Model,
    rate: Annotated[
        int | None, Option(help="Of raw audio on stdin. By default the model's.")
    ] = None,
    device: Annotated[str | None, Option(help="A microphone's name or number.")] = None,
    pause: Annotated[float, Option(help="So many seconds of it end an utterance.")] = 1.0,
    format: Annotated[str, Option("--format", "-f", help="text, jsonl or ctm.")] = "text",
    partial: Annotated[
        bool, Option("--partial", help="Also write partial results, in jsonl.")
    ] = False,
    settings: Settings = None,
    lm: Lm = None,
    lexicon: Lexicon = None,
    grammar: Grammar = None,
    hotwords: Hotwords = None,
    stage: Stage = None,
) -> None:
    """Transcribe a microphone as it is spoken to; or stdin, as WAV or raw 16-bit mono."""
    from senone.recognition.request import Request

    from . import listening

    files = {"lm": lm, "lexicon": lexicon, "grammar": grammar}
    request = Request.of(model, settings or [], stage, "cpu", **files)
    listening.listen(request, hotwords, listening.Source(rate, device), pause, format, partial)


@app.command()
def report(
    run: Annotated[Path, Argument(metavar="RUN", help="A finished run.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="By default, report.html in the run.")
    ] = None,
    worst: Annotated[
        int, Option(min=0, max=500, help="How many of the worst utterances to show, with audio.")
    ] = 10,
) -> None:
    """Write one page with a run's curves, errors, confidence and worst utterances."""
    from senone.reporting.page import report

    from .console import say

    say(f"Wrote {report(run, output, worst)}")
