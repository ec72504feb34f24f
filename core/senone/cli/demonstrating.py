"""`demo`: the whole job on the synthetic corpus in the package."""

import tempfile
from pathlib import Path

from senone import scoring
from senone.demo import SPEC
from senone.language.text import Normalizer
from senone.training import pipeline

from .console import err, print_json, say
from .scoring import show_alignment, show_rates
from .training_view import watching

SHOWN = 6


def demo(output: Path | None, as_json: bool) -> None:
    err.print("Training on synthetic speech. The first run also compiles the kernels.")
    with tempfile.TemporaryDirectory(prefix="senone-demo-") as scratch, watching() as listener:
        result = pipeline.train(SPEC, output or Path(scratch), listener=listener)
        references = scoring.read_transcripts(result.run / "test.jsonl")
        heard = {
            h.id: h.text for h in scoring.read_transcripts(result.run / "test-hypotheses.jsonl")
        }
    scored = scoring.score(references, heard, Normalizer())
    if as_json:
        print_json(scored.summary() | {"transcripts": heard})
        return
    say("Transcripts of synthetic voices that it did not train on:", "bold")
    for utterance in scored.utterances[:: max(len(scored.utterances) // SHOWN, 1)][:SHOWN]:
        show_alignment(utterance)
    show_rates(scored)
    say("")
    say("Next, for your own recordings: senone init CORPUS")
