"""`score`: error rates, figures by speaker, and coloured alignments."""

from collections.abc import Iterator
from pathlib import Path

from rich.cells import cell_len
from rich.text import Text

from senone import scoring
from senone.errors import Problem, SenoneError, counted
from senone.interfaces import Place, ReadOptions
from senone.language.text import Normalizer, TextOptions
from senone.run import Run
from senone.scoring.references import read_references

from .console import out, plain, print_json, say, show_problem, table

STYLES = {"C": "", "S": "bold yellow", "D": "bold red", "I": "bold magenta"}
MOST_SPEAKERS = 40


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
    if model:
        normalizer = Normalizer.stored_in(Run(model).manifest())
    else:
        normalizer = Normalizer.fit(TextOptions(), (one.text for one in references))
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
    worst = sorted(result.utterances, key=lambda one: -one.words.errors)[:show]
    for utterance in (one for one in worst if one.words.errors):
        show_alignment(utterance)
    show_speakers(result)
    show_rates(result)


def show_alignment(utterance: scoring.UtteranceScore) -> None:
    say(utterance.id, "dim")
    out.print(*alignment_lines(utterance, out.width), sep="\n")


def alignment_lines(utterance: scoring.UtteranceScore, room: int) -> Iterator[Text]:
    """The reference over the hypothesis, with a letter under each error for want of colour."""
    lines = _fresh_lines()
    for pair, edit in zip(utterance.pairs, utterance.edits, strict=True):
        width = max(cell_len(word or "") for word in pair)
        if lines[0].cell_len + width >= room:
            yield from lines
            lines = _fresh_lines()
        cells = (*(word or "*" * width for word in pair), edit.replace("C", ""))
        for line, cell in zip(lines, cells, strict=True):
            line.append(plain(cell + " " * (width + 1 - cell_len(cell)), STYLES[edit]))
    yield from lines


def _fresh_lines() -> list[Text]:
    return [Text.assemble((label, "dim")) for label in ("  ref ", "  hyp ", "      ")]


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
