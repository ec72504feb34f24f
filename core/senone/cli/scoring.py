"""`score`: error rates, figures by speaker, and coloured alignments."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from rich.cells import cell_len
from rich.text import Text

from senone import scoring
from senone.errors import Problem, SenoneError, counted
from senone.interfaces import Place, ReadOptions
from senone.scoring.references import read_references

from .console import out, plain, print_json, say, show_problem, table
from .reading import normalizer_for

STYLES = {"C": "", "S": "bold yellow", "D": "bold red", "I": "bold magenta"}
LABELS = ("  ref ", "  hyp ", "      ")
MOST_SPEAKERS = 40
Column = tuple[str, list[str]]
"""An edit, and its cell for each of the labelled lines."""


def score(
    reference: Path,
    hypotheses: Path,
    options: ReadOptions,
    model: Path | None,
    show: int,
    as_json: bool,
) -> None:
    references = read_references(reference, options)
    heard = {one.id: one.text for one in scoring.read_transcripts(hypotheses)}
    if heard and not any(one.id in heard for one in references):
        examples = f'"{next(iter(heard))}", while the references have "{references[0].id}"'
        raise SenoneError(
            f"No id matches. The hypotheses have ids such as {examples}.", Place(hypotheses)
        )
    normalizer = normalizer_for(model, (one.text for one in references))
    result = scoring.score(references, heard, normalizer)
    for ids, lacking, file, outcome in (
        (result.missing, "hypothesis", hypotheses, "Their words count as deleted"),
        (result.extra, "reference", reference, "They are not scored"),
    ):
        if ids:
            which = f'{counted(len(ids), "utterance")}, such as "{ids[0]}"'
            show_problem(Problem(f"No {lacking} for {which}. {outcome}.", Place(file)))
    if as_json:
        print_json(result.summary())
        return
    for utterance in result.worst(show):
        show_alignment(utterance)
    show_speakers(result)
    show_rates(result)


def show_alignment(utterance: scoring.UtteranceScore) -> None:
    say(utterance.id, "dim")
    out.print(Text("\n").join(alignment_lines(utterance, out.width)), soft_wrap=True)


def alignment_lines(utterance: scoring.UtteranceScore, room: int) -> Iterator[Text]:
    """The reference over the hypothesis, with a letter under each error for want of colour."""
    columns, used = list[Column](), len(LABELS[0])
    for pair, edit in zip(utterance.pairs, utterance.edits, strict=True):
        width = max(cell_len(word or "") for word in pair)
        if used + width >= room:
            yield from _lines(columns)
            columns, used = [], len(LABELS[0])
        cells = (*(word or "*" * width for word in pair), edit.replace("C", ""))
        columns.append((edit, [cell + " " * (width + 1 - cell_len(cell)) for cell in cells]))
        used += width + 1
    yield from _lines(columns)


def _lines(columns: list[Column]) -> Iterator[Text]:
    # Drawing takes time for each piece, so neighbours in one style are a single piece.
    runs = [(edit, [cells for _, cells in run]) for edit, run in groupby(columns, itemgetter(0))]
    for row, label in enumerate(LABELS):
        pieces = (plain("".join(cells[row] for cells in run), STYLES[edit]) for edit, run in runs)
        yield Text.assemble((label, "dim"), *pieces)


def show_speakers(result: scoring.Score) -> None:
    if len(result.speakers) < 2:
        return
    speakers = table("Speaker", "Words", "Sub", "Del", "Ins", "WER")
    worst_first = sorted(result.speakers.items(), key=lambda item: -item[1].rate)
    for name, counts in worst_first[:MOST_SPEAKERS]:
        speakers.add_row(plain(name), *_figures(counts), f"{counts.rate:.1%}")
    out.print(speakers)
    hidden = len(worst_first) - MOST_SPEAKERS
    say(f"--json lists the other {counted(hidden, 'speaker')}." if hidden > 0 else "")


def show_rates(result: scoring.Score) -> None:
    rates = table("", "Rate", "95% interval", "Reference", "Sub", "Del", "Ins")
    for name, counts, (low, high) in (
        ("WER", result.words, result.word_interval),
        ("CER", result.characters, result.character_interval),
    ):
        rate = Text(f"{counts.rate:.2%}", "bold")
        rates.add_row(name, rate, f"{100 * low:.1f} to {high:.1%}", *_figures(counts))
    out.print(rates)


def _figures(counts: scoring.Counts) -> list[str]:
    figures = (counts.total, counts.substitutions, counts.deletions, counts.insertions)
    return [f"{figure:,}" for figure in figures]
