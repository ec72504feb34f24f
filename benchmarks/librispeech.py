"""Time the LibriSpeech GMM's training, graph and decoding, beside Kaldi's recipe in the same run.

usage: python benchmarks/librispeech.py CORPORA LEXICON LM WORK [--kaldi SCRIPT] [--hybrid]

SCRIPT runs Kaldi's recipe as `SCRIPT librispeech CORPORA WORK/kaldi`, and prints each step's name
and seconds. WORK is kept for search.py. --hybrid goes on to train hybrid.yaml.
"""

import argparse
import json
import re
import resource
import sys
import time
from pathlib import Path

from timing import SENONE, timed

SPECS = Path(__file__).parents[1] / "examples/librispeech"


def train(spec: str, run: str, *settings: str) -> None:
    """In a child process. Prints the GMM's seconds up to its graph and in it, and its megabytes."""
    started, marks, peaks = time.perf_counter(), [], []
    import senone

    def listen(event: object) -> None:
        if (getattr(event, "stage", ""), getattr(event, "step", "")) == ("gmm", "graph"):
            marks.append(time.perf_counter() - started)
        if getattr(event, "stage", "") == "gmm":
            processes = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
            peaks.append(max(resource.getrusage(one).ru_maxrss for one in processes) / 1024)

    stages = senone.train(spec, run, settings, listener=listen).stages
    times = {"training": marks[0], "graph": marks[-1] - marks[0]}
    print(json.dumps(times | {"megabytes": peaks[-1], "stages": stages}))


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
    parser.add_argument("--hybrid", action="store_true")
    given = parser.parse_args()
    root, run = given.corpora / "librispeech", given.work / "senone"
    kaldi = kaldi_seconds(given.kaldi, given.corpora, given.work / "kaldi") if given.kaldi else {}
    settings = f"data.root={root}", f"language.lexicon={given.lexicon}", f"language.lm={given.lm}"
    spec = SPECS / ("hybrid.yaml" if given.hybrid else "gmm.yaml")
    whole = timed(sys.executable, __file__, "train", spec, run, *settings)
    found = json.loads(whole.output)
    print(f"senone train {spec.name}: {whole.seconds:.0f} s, {whole.megabytes:.0f} MB")
    for stage in found["stages"]:
        rates = f"{stage['dev']['wer']}% on tune, {stage['test']['wer']}% on eval"
        print(f"{stage['name']}: WER {rates}, with {stage['weights']}", flush=True)
    decoding = timed(SENONE, "decode", run, root / "eval", "--stage", "gmm")
    found["decoding"] = decoding.seconds
    print(f"gmm: {found['megabytes']:.0f} MB to train, {decoding.megabytes:.0f} MB to decode")
    for name in ("training", "graph", "decoding"):
        theirs = f"; Kaldi {kaldi[name]:.0f} s, {kaldi[name] / found[name]:.1f}x" if kaldi else ""
        print(f"{name:10}{found[name]:6.1f} s{theirs}")
    load = "import senone, sys, time; opened = senone.Recognizer.load; started = time.time()\n"
    load += "opened(sys.argv[1], stage='gmm').pipeline.searcher; print(time.time() - started)"
    seconds = float(timed(sys.executable, "-c", load, run).output)
    print(f"loading the model and its graph: {seconds:.2f} s")


if __name__ == "__main__":
    train(*sys.argv[2:]) if sys.argv[1:2] == ["train"] else main()
