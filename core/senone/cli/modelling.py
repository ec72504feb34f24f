"""`lm`: estimating, pruning, mixing and measuring n-gram models."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from senone.errors import SenoneError, counted
from senone.files import numbered_lines, protect_inputs
from senone.interfaces import FILLERS, UNKNOWN, Place
from senone.language import interpolation, kneser_ney, pruning
from senone.language.arpa import normalized, read_arpa
from senone.language.arpa_writing import write_arpa
from senone.language.lexicon import read_words
from senone.language.ngram import NgramModel
from senone.language.perplexity import perplexity
from senone.language.text import Normalizer

from .console import print_json, say
from .reading import normalizer_for

SAMPLED_LINES = 10_000


def estimate(
    texts: list[Path],
    output: Path,
    order: int,
    vocabulary: Path | None,
    threshold: float | None,
    size: int | None,
    run: Path | None,
    as_json: bool,
) -> None:
    _protect(output, [*texts, *filter(None, [vocabulary])])
    sample = (line for path in texts for _, line in islice(numbered_lines(path), SAMPLED_LINES))
    normalizer = normalizer_for(run, sample)
    sentences, words = _sentences(texts, normalizer), set[str]()
    if vocabulary:
        words = read_words(vocabulary, normalizer)
        sentences = ([w if w in words else FILLERS[UNKNOWN] for w in own] for own in sentences)
    model = kneser_ney.estimate(sentences, order, words)
    _write(
        pruning.prune(model, threshold or 0, size) if threshold or size else model, output, as_json
    )


def prune(
    path: Path, output: Path, threshold: float | None, size: int | None, as_json: bool
) -> None:
    if threshold is None and size is None:
        raise SenoneError("Say how far to prune, as in --size 500000 or --threshold 1e-7.")
    _protect(output, [path])
    _write(pruning.prune(read_arpa(path, None), threshold or 0, size), output, as_json)


def interpolate(
    paths: list[Path],
    output: Path,
    weights: list[float],
    text: Path | None,
    run: Path | None,
    as_json: bool,
) -> None:
    if len(paths) < 2:
        raise SenoneError("Give two or more models to mix.")
    if weights and (text or len(weights) != len(paths) or not all(0 < w < 1e9 for w in weights)):
        raise SenoneError(
            f"Give a positive --weight for each of the {len(paths)} models, or else --tune."
        )
    _protect(output, [*paths, *filter(None, [text])])
    models, normalizer = _read_models(paths, run)
    if text:
        weights = interpolation.best_weights(models, _sentences([text], normalizer))
    weights = [weight / sum(weights) for weight in weights] or [1 / len(paths)] * len(paths)
    _write(interpolation.interpolate(models, weights), output, as_json, weights)


def measure(path: Path, texts: list[Path], run: Path | None, as_json: bool) -> None:
    (model,), normalizer = _read_models([path], run)
    found = perplexity(model, _sentences(texts, normalizer))
    if as_json:
        print_json(asdict(found) | {"ngrams": [*map(len, model.orders)]})
        return
    say(f"Perplexity {found.perplexity:,.1f}", "bold")
    say(
        f"{counted(found.words, 'word')} in {counted(found.sentences, 'sentence')}. The model lacks"
        f" {found.unknown:,} ({found.unknown / found.words:.2%}), which are not counted."
    )


def _read_models(paths: Sequence[Path], run: Path | None) -> tuple[list[NgramModel], Normalizer]:
    written = [read_arpa(path, None) for path in paths]
    # Longer words mean that the script has spaces; single characters alone, that it has none.
    sample = "".join(word + " " * (len(word) > 1) for word in written[0].vocabulary)
    normalizer, files = normalizer_for(run, [sample]), zip(written, paths, strict=True)
    return [
        normalized(model, normalizer, path, keep_unknown=True) for model, path in files
    ], normalizer


def _sentences(paths: Sequence[Path], normalizer: Normalizer) -> Iterator[list[str]]:
    for path in paths:
        sentences = filter(None, (normalizer.words(line) for _, line in numbered_lines(path)))
        if not (first := next(sentences, None)):
            raise SenoneError("There are no words in this file.", Place(path))
        yield first
        yield from sentences


def _protect(output: Path, inputs: Sequence[Path]) -> None:
    protect_inputs(output, inputs)
    if output.exists() and not _is_arpa(output):
        message = "This is there already, and is no language model. Name a file such as lm.arpa.gz."
        raise SenoneError(message, Place(output))


def _is_arpa(path: Path) -> bool:
    with suppress(SenoneError):
        opening = islice(numbered_lines(path), SAMPLED_LINES) if path.is_file() else ()
        return any(line.lower() == "\\data\\" for _, line in opening)
    return False


def _write(model: NgramModel, output: Path, as_json: bool, weights: Sequence[float] = ()) -> None:
    write_arpa(model, output)
    counts = [*map(len, model.orders)]
    if as_json:
        print_json(
            {"lm": str(output), "ngrams": counts} | ({"weights": weights} if weights else {})
        )
        return
    if weights:
        say(f"Weights: {', '.join(f'{weight:.3f}' for weight in weights)}.")
    listed = ", ".join(counted(count, f"{order}-gram") for order, count in enumerate(counts, 1))
    say(f"Wrote {output}: {listed}.")
