"""Time the LibriSpeech GMM's training, graph and decoding, beside Kaldi's recipe in the same run.

usage: python benchmarks/librispeech.py CORPORA LEXICON LM WORK [--kaldi SCRIPT]

SCRIPT runs Kaldi's recipe as `SCRIPT librispeech CORPORA WORK/kaldi`, and prints each step's name
and seconds. WORK is kept for search.py.
"""

import argparse
import json
import re
import sys
import time
from pathlib import Path

from timing import SENONE, timed

SPEC = Path(__file__).parents[1] / "examples/librispeech/gmm.yaml"


def train(run: str, *settings: str) -> None:
    """In a child process. Prints the seconds from its start to the graph's start and end."""
    started, marks = time.perf_counter(), []
    import senone

    def listen(event: object) -> None:
        if getattr(event, "step", "") == "graph":
            marks.append(time.perf_counter() - started)

    (stage,) = senone.train(SPEC, run, settings, listener=listen).stages
    print(json.dumps({"training": marks[0], "graph": marks[-1] - marks[0], "stage": stage}))


def kaldi_seconds(script: Path, corpora: Path, work: Path) -> dict[str, float]:
    output = timed(script, "librispeech", corpora, work).output
    print(*(line for line in output.splitlines() if "WER" in line), sep="\n")
    seconds = dict.fromkeys(("training", "graph", "decoding"), 0.0)
    for name, figure in re.findall(r"^(\S+) +([\d.]+) s$", output, re.MULTILINE):
        if name != "decode-tune":
            seconds[{"graph": "graph", "decode-eval": "decoding"}.get(name, "training")] += float(
                figure
            )
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpora", "lexicon", "lm", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--kaldi", type=Path)
    given = parser.parse_args()
    root, run = given.corpora / "librispeech", given.work / "senone"
    kaldi = kaldi_seconds(given.kaldi, given.corpora, given.work / "kaldi") if given.kaldi else {}
    settings = f"data.root={root}", f"language.lexicon={given.lexicon}", f"language.lm={given.lm}"
    training = timed(sys.executable, __file__, "train", run, *settings)
    decoding = timed(SENONE, "decode", run, root / "eval")
    found = json.loads(training.output) | {"decoding": decoding.seconds}
    stage = found["stage"]
    print(
        f"WER {stage['dev']['wer']}% on tune, {stage['test']['wer']}% on eval: {stage['weights']}"
    )
    for name, whole in (("training", training), ("graph", training), ("decoding", decoding)):
        theirs = f"; Kaldi {kaldi[name]:.0f} s, {kaldi[name] / found[name]:.1f}x" if kaldi else ""
        print(f"{name:10}{found[name]:6.1f} s, {whole.megabytes:.0f} MB at most{theirs}")
    print(f"senone train, with tuning and the test set: {training.seconds:.0f} s")
    load = "import senone, sys, time; opened = senone.Recognizer.load; started = time.time()\n"
    load += "opened(sys.argv[1]).pipeline.searcher; print(time.time() - started)"
    seconds = float(timed(sys.executable, "-c", load, run).output)
    print(f"loading the model and its graph: {seconds:.2f} s")


if __name__ == "__main__":
    train(*sys.argv[2:]) if sys.argv[1:2] == ["train"] else main()
