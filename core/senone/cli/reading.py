"""The options that say how to read a corpus named on the command line."""

from typing import get_args

from senone.errors import SenoneError, suggest
from senone.interfaces import Place, ReadOptions
from senone.spec.schema import Column


def options(
    columns: list[str] | None, tiers: list[str] | None, allow_commands: bool
) -> ReadOptions:
    mapped: dict[str, str | int] = {}
    for column in columns or ():
        field, _, heading = column.partition("=")
        if field not in get_args(Column) or not heading:
            advice = suggest(field, get_args(Column))
            raise SenoneError(f"Write FIELD=HEADING. {advice}", Place(f"--column {column}"))
        mapped[field] = int(heading) if heading.isdecimal() else heading
    return ReadOptions(None, mapped, tuple(tiers or ()), allow_commands)
