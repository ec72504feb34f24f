"""`init`, `check` and `corpus download`: what comes before training."""

import shlex
from dataclasses import asdict
from pathlib import Path

import typer
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from senone.errors import SenoneError, counted
from senone.files import write_text
from senone.interfaces import Place, ReadOptions

from .console import duration, err, out, print_json, say, show_error, show_problem, table


def init(
    corpus: Path,
    output: Path,
    options: ReadOptions,
    overwrite: bool,
    pretrained: bool,
    as_json: bool,
) -> None:
    from senone.spec.drafting import draft_spec

    if output.exists() and not overwrite:
        message = "This exists already. Choose another name with -o, or give --overwrite."
        raise SenoneError(message, Place(output))
    draft = draft_spec(corpus, output, options, pretrained)
    write_text(output, draft.text)
    if as_json:
        print_json(
            {"spec": str(output), "utterances": draft.utterances, "speakers": draft.speakers}
        )
        return
    speakers = counted(draft.speakers, "speaker") if draft.speakers else "unnamed speakers"
    say(f"Found {counted(draft.utterances, 'utterance')} by {speakers}, and wrote {output}:")
    out.print(f"\n{draft.text}", style="cyan", soft_wrap=True)
    flag = " --allow-commands" if options.allow_commands else ""
    if not draft.speakers:
        say("Knowing the speakers helps. If a column names them, give --column speaker=HEADING.")
    if draft.is_tiny and not pretrained:
        say(
            "That is little speech. A pretrained encoder needs less: run this again with"
            " --pretrained --overwrite. It takes `pip install transformers` and a 380 MB download."
        )
    say(f"Next: senone train {shlex.quote(str(output))}{flag}")


def check(spec: Path, settings: list[str], allow_commands: bool, as_json: bool) -> None:
    from senone.training.checking import check_spec

    report = check_spec(spec, settings, allow_commands)
    if as_json:
        problems = {"errors": [*map(str, report.errors)], "notes": [*map(str, report.notes)]}
        parts = {name: asdict(part) for name, part in report.parts.items()}
        print_json({"ok": not report.errors, **problems, "data": parts, "removed": report.removed})
    else:
        sizes = table("Set", "Utterances", "Speakers", "Audio", "Words", "Not in the LM")
        for name, part in report.parts.items():
            figures = (f"{part.utterances:,}", f"{part.speakers:,}", duration(part.seconds))
            sizes.add_row(name, *figures, f"{part.words:,}", f"{part.unrecognizable_words:,}")
        if report.parts:
            out.print(sizes)
        for note in report.notes:
            show_problem(note)
        if report.errors:
            show_error(SenoneError(report.errors))
        else:
            say(f"{spec} is ready to train.", "green")
    if report.errors:
        raise typer.Exit(1)


def download(name: str, folder: Path, mirror: str | None) -> None:
    from senone.corpus import download as corpora

    columns = (TextColumn("{task.description}"), BarColumn(), DownloadColumn())
    with Progress(
        *columns, TimeRemainingColumn(), console=err, disable=not err.is_terminal
    ) as bars:
        task = bars.add_task(name)
        top = corpora.download(
            name,
            folder,
            mirror=mirror,
            progress=lambda file, done, total: bars.update(
                task, description=file, completed=done, total=total
            ),
        )
    say(str(top))
