"""`demo`: the whole job on the synthetic corpus in the package."""

import tempfile
from pathlib import Path

from senone.comparison import scored_test
from senone.demo import SPEC
from senone.run import Run
from senone.training import pipeline

from .console import err, print_json, say
from .scoring import show_alignment, show_rates
from .training_view import watching

SHOWN = 6


def demo(output: Path | None, as_json: bool) -> None:
    err.print("Training on synthetic speech. The first run also compiles the kernels.")
    with tempfile.TemporaryDirectory(prefix="senone-demo-") as scratch, watching() as listener:
        run = Run(pipeline.train(SPEC, output or Path(scratch), listener=listener).run)
        scored = scored_test(run, run.manifest())
        heard = {row["id"]: row["text"] for row in run.listing("test-hypotheses")}
    if as_json:
        print_json(scored.summary() | {"transcripts": heard})
        return
    say("Transcripts of synthetic voices that it did not train on:", "bold")
    for utterance in scored.utterances[:: max(len(scored.utterances) // SHOWN, 1)][:SHOWN]:
        show_alignment(utterance)
    show_rates(scored)
    say("")
    say("Next, for your own recordings: senone init CORPUS")
