"""The commands and their arguments. Each imports its work only when it runs."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from . import lm_commands, plugin_commands, service_commands
from .arguments import (
    Channel,
    Columns,
    Commands,
    Device,
    Format,
    Grammar,
    Graph,
    Hotwords,
    Json,
    Kept,
    Lexicon,
    Lm,
    Model,
    Output,
    Rescore,
    Settings,
    Spec,
    Stage,
    Tiers,
    Transcribed,
)

app = typer.Typer(
    help="Train speech recognisers from a short YAML spec, and transcribe with them.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
corpus = typer.Typer(help="Fetch public corpora.", no_args_is_help=True)
app.add_typer(service_commands.app)
app.add_typer(lm_commands.app, name="lm")
app.add_typer(plugin_commands.app, name="plugins")
app.add_typer(corpus, name="corpus")


@app.callback(invoke_without_command=True)
def _version(
    version: Annotated[bool, Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        from importlib.metadata import version as version_of

        print(f"senone {version_of('senone')}")
        raise typer.Exit


@app.command()
def init(
    path: Annotated[Path, Argument(metavar="CORPUS", help="A corpus's folder or manifest.")],
    output: Annotated[Path, Option("--output", "-o", help="The spec to write.")] = Path(
        "spec.yaml"
    ),
    columns: Columns = None,
    tiers: Tiers = None,
    allow_commands: Commands = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing spec.")] = False,
    pretrained: Annotated[
        bool, Option("--pretrained", help="Build on a pretrained encoder, for little speech.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Look at a corpus and write a short spec that suits it."""
    from . import preparing, reading

    preparing.init(
        path,
        output,
        reading.options(columns, tiers, allow_commands),
        overwrite,
        pretrained,
        as_json,
    )


@app.command()
def check(
    spec: Spec, settings: Settings = None, allow_commands: Commands = False, as_json: Json = False
) -> None:
    """Validate a spec and its data, and report every problem at once."""
    from . import preparing

    preparing.check(spec, settings or [], allow_commands, as_json)


@app.command()
def train(
    spec: Spec,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The run's folder. By default, runs/SPEC.")
    ] = None,
    settings: Settings = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Redo what has changed in a finished run.")
    ] = False,
    seeds: Annotated[
        int | None,
        Option(min=1, max=100, help="Train so many times, into seed-1, seed-2 and so on."),
    ] = None,
    tensorboard: Annotated[
        bool, Option("--tensorboard", help="Also write the metrics for TensorBoard.")
    ] = False,
    allow_commands: Commands = False,
    as_json: Json = False,
) -> None:
    """Train or resume, tune the decoder on dev, and score the test set."""
    from . import training

    run = output or Path("runs", spec.stem)
    request = training.Request(spec, settings or [], overwrite, allow_commands, tensorboard)
    if seeds:
        training.train_seeds(request, run, seeds, as_json)
    else:
        training.train(request, run, as_json)


@app.command()
def decode(
    model: Model,
    inputs: Annotated[
        list[Path], Argument(metavar="INPUT...", help="Audio files, folders or corpora.")
    ],
    format: Format = None,
    output: Output = None,
    settings: Settings = None,
    lm: Lm = None,
    lexicon: Lexicon = None,
    rescore: Rescore = None,
    graph: Graph = None,
    grammar: Grammar = None,
    hotwords: Hotwords = None,
    queue: Annotated[
        Path | None, Option(help="Keep what is not accepted in this file, for `review`.")
    ] = None,
    threshold: Annotated[
        float | None,
        Option(min=0, max=1, help="The least confidence to accept, if not calibrated."),
    ] = None,
    nbest: Annotated[int, Option(min=0, help="List so many alternatives, in jsonl.")] = 0,
    stage: Stage = None,
    device: Device = None,
    channel: Channel = None,
    columns: Columns = None,
    tiers: Tiers = None,
    allow_commands: Commands = False,
) -> None:
    """Transcribe recordings."""
    from senone.recognition.request import Request

    from . import reading, transcribing

    files = {"lm": lm, "lexicon": lexicon, "rescore": rescore, "graph": graph, "grammar": grammar}
    job = transcribing.Job(inputs, reading.options(columns, tiers, allow_commands), channel)
    request = Request.of(model, settings or [], stage, device, **files)
    transcribing.decode(
        request, job, format, output, transcribing.Extras(nbest, hotwords, queue, threshold)
    )


@app.command()
def align(
    model: Model,
    inputs: Transcribed,
    format: Format = None,
    output: Output = None,
    settings: Settings = None,
    lm: Lm = None,
    lexicon: Lexicon = None,
    stage: Stage = None,
    device: Device = None,
    trust: Annotated[
        bool, Option("--trust", help="Place every word, even in a long recording, or fail.")
    ] = False,
    channel: Channel = None,
    columns: Columns = None,
    tiers: Tiers = None,
    allow_commands: Commands = False,
) -> None:
    """Find the times of the words in known transcripts, or cut long recordings into segments."""
    from senone.recognition.request import Request

    from . import reading, transcribing

    job = transcribing.Job(inputs, reading.options(columns, tiers, allow_commands), channel, True)
    request = Request.of(model, settings or [], stage, device, lm=lm, lexicon=lexicon)
    transcribing.align(request, job, format, output, trust)


@app.command()
def tune(
    model: Model,
    inputs: Transcribed,
    output: Kept = None,
    settings: Settings = None,
    lm: Lm = None,
    lexicon: Lexicon = None,
    grammar: Grammar = None,
    stage: Stage = None,
    device: Device = None,
    minutes: Annotated[float, Option(min=0.1, help="Use at most so much of the speech.")] = 30,
    channel: Channel = None,
    columns: Columns = None,
    tiers: Tiers = None,
    allow_commands: Commands = False,
    as_json: Json = False,
) -> None:
    """Pick the decoder's weights and beam, and show errors against speed."""
    from senone.recognition.request import Request

    from . import reading, transcribing, tuning

    job = transcribing.Job(inputs, reading.options(columns, tiers, allow_commands), channel, True)
    request = Request.of(
        model, settings or [], stage, device, lm=lm, lexicon=lexicon, grammar=grammar
    )
    tuning.tune(request, job, minutes, output, as_json)


@app.command()
def graph(
    model: Model,
    output: Annotated[Path, Option("--output", "-o", help="A new folder.")],
    lm: Lm = None,
    lexicon: Lexicon = None,
    grammar: Grammar = None,
    stage: Stage = None,
    words_only: Annotated[
        bool, Option("--words-only", help="Leave out the marks that give times and spellings.")
    ] = False,
) -> None:
    """Write a model's graph for OpenFst, as graph.fst and words.txt."""
    from senone.recognition.request import Request

    from . import exporting

    request = Request.of(model, [], stage, "cpu", lm=lm, lexicon=lexicon, grammar=grammar)
    exporting.write_graph(request, output, words_only)


@app.command()
def g2p(
    lexicon: Annotated[Path, Argument(help="The pronunciations to learn from.")],
    texts: Annotated[list[Path], Argument(metavar="TEXT...", help="Text, or a list of words.")],
) -> None:
    """Print pronunciations for the words that a lexicon lacks."""
    from . import exporting

    exporting.guess(lexicon, texts)


@app.command()
def score(
    reference: Annotated[Path, Argument(help="A corpus, or a file of transcripts.")],
    hypotheses: Annotated[Path, Argument(help="What `senone decode` wrote.")],
    model: Annotated[Path | None, Option(help="Normalise text as this run does.")] = None,
    show: Annotated[int, Option(min=0, help="How many of the worst alignments to show.")] = 10,
    columns: Columns = None,
    tiers: Tiers = None,
    as_json: Json = False,
) -> None:
    """Count word and character errors, with intervals, speakers and alignments."""
    from . import reading, scoring

    # Scoring opens no audio, so a wav.scp's commands are never run.
    options = reading.options(columns, tiers, allow_commands=True)
    scoring.score(reference, hypotheses, options, model, show, as_json)


@app.command()
def compare(
    runs: Annotated[
        list[Path],
        Argument(metavar="RUN...", help="Runs, or folders of seeds. The first is the baseline."),
    ],
    as_json: Json = False,
) -> None:
    """Set runs side by side, and test whether their error rates really differ."""
    from . import comparing

    comparing.compare(runs, as_json)


@app.command()
def demo(
    output: Annotated[Path | None, Option("--output", "-o", help="Keep the run here.")] = None,
    as_json: Json = False,
) -> None:
    """Train on a small synthetic corpus, and transcribe voices that were not in it."""
    from . import demonstrating

    demonstrating.demo(output, as_json)


@app.command()
def schema(
    output: Annotated[Path | None, Option("--output", "-o", help="By default, stdout.")] = None,
) -> None:
    """Write a JSON Schema of specs, for completion in editors."""
    import json

    from senone.files import write_text
    from senone.spec.json_schema import spec_schema

    text = json.dumps(spec_schema(), indent=2)
    write_text(output, text + "\n") if output else print(text)


@app.command()
def browse(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Runs, finished or in progress.")],
) -> None:
    """Follow runs, step through their errors and compare them, in a full-screen view."""
    from . import browsing

    browsing.browse(runs)


@corpus.command()
def download(
    name: Annotated[str, Argument(help="an4 or mini-librispeech.")],
    output: Annotated[Path, Option("--output", "-o", help="Where corpora go.")] = Path("corpora"),
    mirror: Annotated[str | None, Option(help="Another address that has the archives.")] = None,
) -> None:
    """Download and unpack a corpus."""
    from . import preparing

    preparing.download(name, output, mirror)


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="senone")
    except Exception as error:
        from senone.errors import SenoneError

        from .console import show_error

        if not isinstance(error, SenoneError | OSError):
            raise
        if isinstance(error, BrokenPipeError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        else:
            show_error(error)
        sys.exit(1)
