"""The options that say how to read a corpus or a text named on the command line."""

from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from senone.errors import SenoneError, suggest
from senone.interfaces import Place, ReadOptions
from senone.language.text import Normalizer, TextOptions
from senone.run import Run, blaming_damage


def options(
    columns: list[str] | None, tiers: list[str] | None, allow_commands: bool
) -> ReadOptions:
    mapped: dict[str, str | int] = {}
    for column in columns or ():
        from senone.spec.schema import Column  # The spec's models take a while to build.

        field, _, heading = column.partition("=")
        if field not in get_args(Column) or not heading:
            advice = suggest(field, get_args(Column))
            raise SenoneError(f"Write FIELD=HEADING. {advice}", Place(f"--column {column}"))
        mapped[field] = int(heading) if heading.isdecimal() else heading
    return ReadOptions(None, mapped, tuple(tiers or ()), allow_commands)


def normalizer_for(run: Path | None, sample: Iterable[str]) -> Normalizer:
    """That of `--model`, or else one that suits the sample."""
    if run is None:
        return Normalizer.fit(TextOptions(), sample)
    with blaming_damage(run):
        return Normalizer.stored_in(Run(run).manifest())
