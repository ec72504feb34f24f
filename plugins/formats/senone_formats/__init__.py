"""Ways to write transcripts."""

from senone.interfaces import Registration
from senone.plugins import hookimpl


@hookimpl
def senone_components() -> list[Registration]:
    module = "senone_formats.lines"
    return [
        Registration("format", "text", "The id, a tab and the text", f"{module}:Text"),
        Registration("format", "jsonl", "JSON Lines, with word times", f"{module}:JsonLines"),
    ]
