"""The arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def _format_names() -> list[str]:
    from senone.plugins import installed

    return installed().names("format")


Spec = Annotated[Path, Argument(metavar="SPEC", help="A YAML spec.")]
Model = Annotated[
    str, Argument(metavar="MODEL", help="A run; hf:NAME or hf:FOLDER; or a file from `tune`.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a dotted key of the spec. May be repeated."),
]
Json = Annotated[bool, Option("--json", help="Print the summary as JSON.")]
Commands = Annotated[
    bool, Option("--allow-commands", help="Run the shell commands in a Kaldi wav.scp.")
]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="FIELD=HEADING", help="Say which column of a table holds a field."),
]
Tiers = Annotated[
    list[str] | None, Option("--tier", help="A TextGrid or ELAN tier that holds transcripts.")
]
Format = Annotated[
    str | None,
    Option(
        "--format",
        "-f",
        help="text, jsonl, ctm, srt, vtt, textgrid, elan, slf, segments, or a plugin's. Else -o"
        " implies it.",
        autocompletion=_format_names,
    ),
]
Output = Annotated[
    Path | None, Option("--output", "-o", help="A file; or a folder, for a file per recording.")
]
Lexicon = Annotated[Path | None, Option(help="Another lexicon, in the model's phones.")]
Lm = Annotated[Path | None, Option(help="Another language model, as an ARPA file.")]
Rescore = Annotated[
    Path | None, Option(help="An ARPA file to put in the LM's place in the lattices.")
]
Graph = Annotated[Path | None, Option(help="An OpenFst graph to search, with words.txt beside it.")]
Kept = Annotated[
    Path | None,
    Option("--output", "-o", help="A YAML file to decode with. By default a run keeps it."),
]
Stage = Annotated[str | None, Option(help="An earlier stage of the run.")]
Device = Annotated[str | None, Option(help="cuda to score and search on an NVIDIA GPU, or cpu.")]
Channel = Annotated[int | None, Option(min=0, help="Use only this channel, counted from 0.")]
Grammar = Annotated[
    Path | None, Option(help="All that may be said: a JSGF file, or a list of phrases.")
]
Hotwords = Annotated[Path | None, Option(help="A file of words or phrases to favour.")]
Transcribed = Annotated[list[Path], Argument(metavar="CORPUS...", help="Audio with transcripts.")]
