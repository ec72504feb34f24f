"""Train a spec, and keep a moment of the live view as docs/training.svg.

python scripts/make_training_picture.py examples/an4/gmm.yaml data.root=CORPORA/an4
"""

import io
import re
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

import senone
from senone.cli.training_view import TrainingView
from senone.events import Event, Progressed

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "training.svg"
MOMENT, COLUMNS = "tuning", 80
"""The picture is taken while the last stage is at this step."""


def drawn(view: TrainingView, command: str) -> str:
    console = Console(file=io.StringIO(), record=True, width=COLUMNS, color_system="truecolor")
    console.print(Text.assemble(("$ ", "dim"), command), view, sep="\n")
    svg = console.export_svg(title="senone", unique_id="view")
    return re.sub(r"@font-face \{.*?\}\s*", "", svg, flags=re.DOTALL)  # They are on the web.


def main(spec: str, *settings: str) -> None:
    view = TrainingView()

    def watch(event: Event) -> None:
        view(event)
        if isinstance(event, Progressed) and event.step == MOMENT and event.fraction < 0.9:
            PICTURE.write_text(drawn(view, f"senone train {spec}"), "utf-8")

    with tempfile.TemporaryDirectory() as run:
        senone.train(spec, run, settings, listener=watch)


if __name__ == "__main__":
    main(*sys.argv[1:])
