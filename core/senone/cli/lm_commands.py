"""The arguments of `senone lm`. Each command imports its work only when it runs."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from .arguments import Json

app = typer.Typer(help="Estimate, prune, mix and measure n-gram models.", no_args_is_help=True)

Lm = Annotated[Path, Argument(metavar="LM", help="An ARPA file.")]
Texts = Annotated[
    list[Path], Argument(metavar="TEXT...", help="A sentence a line; may be .gz or .xz.")
]
Output = Annotated[
    Path, Option("--output", "-o", help="The ARPA file to write; may be .gz or .xz.")
]
Threshold = Annotated[
    float | None,
    Option(min=0, max=1, help="Drop n-grams that change perplexity by a smaller share."),
]
Size = Annotated[int | None, Option(min=1, help="Keep at most so many n-grams.")]
Model = Annotated[Path | None, Option(help="Normalise text as this run does.")]


@app.command()
def estimate(
    texts: Texts,
    output: Output,
    order: Annotated[int, Option(min=1, max=6, help="The longest n-grams.")] = 3,
    vocabulary: Annotated[
        Path | None, Option(help="A lexicon or a list of words. All others become <unk>.")
    ] = None,
    threshold: Threshold = None,
    size: Size = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Estimate a modified Kneser-Ney model from text."""
    from . import modelling

    modelling.estimate(texts, output, order, vocabulary, threshold, size, model, as_json)


@app.command()
def prune(
    lm: Lm, output: Output, threshold: Threshold = None, size: Size = None, as_json: Json = False
) -> None:
    """Drop the n-grams that matter least."""
    from . import modelling

    modelling.prune(lm, output, threshold, size, as_json)


@app.command()
def interpolate(
    lms: Annotated[list[Path], Argument(metavar="LM...", help="ARPA files.")],
    output: Output,
    weights: Annotated[
        list[float] | None, Option("--weight", help="One for each model, in order.")
    ] = None,
    tune: Annotated[Path | None, Option(help="Pick the weights that suit this text.")] = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Mix models into one, by default in equal shares."""
    from . import modelling

    modelling.interpolate(lms, output, weights or [], tune, model, as_json)


@app.command()
def perplexity(lm: Lm, texts: Texts, model: Model = None, as_json: Json = False) -> None:
    """Measure how well a model predicts text."""
    from . import modelling

    modelling.measure(lm, texts, model, as_json)
