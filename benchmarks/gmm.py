"""Time Senone from audio to a scored test set, beside Kaldi's recipe in the same run.

usage: python benchmarks/gmm.py CORPORA [--kaldi SCRIPT] [--repeats N]

CORPORA holds an4/. SCRIPT runs Kaldi's recipe as `SCRIPT an4 CORPORA WORK` and prints its WER.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from timing import SENONE, Timing, timed

SPEC = Path(__file__).parents[1] / "examples/an4/gmm.yaml"


def report(name: str, timings: list[Timing], kaldi: Timing | None = None) -> None:
    seconds = statistics.median(timing.seconds for timing in timings)
    ratio = f"{kaldi.seconds / seconds:5.1f}x Kaldi's speed" if kaldi else ""
    print(f"{name:34}{seconds:8.2f} s {max(t.megabytes for t in timings):6.0f} MB  {ratio}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--kaldi", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    an4, kaldi = arguments.corpora / "an4", None
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.kaldi:
            kaldi = timed(arguments.kaldi, "an4", arguments.corpora, Path(scratch, "kaldi"))
            print(*(line for line in kaldi.output.splitlines() if "WER" in line), sep="\n")
            report("Kaldi", [kaldi])
        cache = {"NUMBA_CACHE_DIR": str(Path(scratch, "kernels"))}
        runs = [Path(scratch, f"run{number}") for number in range(arguments.repeats + 1)]
        train = (SENONE, "train", SPEC, "--set", f"data.root={an4}", "--json", "-o")
        first, *cached = (timed(*train, run, **cache) for run in runs)
        report("senone train, compiling kernels", [first], kaldi)
        report("senone train", cached, kaldi)
        stage = json.loads(first.output)["stages"][-1]
        print(f"test WER {stage['test']['wer']:.2f}%, with {stage['weights']} from dev")
        test_audio = an4 / "wav/an4test_clstk"
        short = min(test_audio.rglob("cen1-*"))
        api = f"import senone; senone.Recognizer.load({str(runs[0])!r}).transcribe({str(short)!r})"
        for name, command in {
            "senone decode, the test set": (SENONE, "decode", runs[0], test_audio),
            "senone decode, one short file": (SENONE, "decode", runs[0], short),
            "Python API, one short file": (sys.executable, "-c", api),
            "senone --help": (SENONE, "--help"),
        }.items():
            report(name, [timed(*command, **cache) for _ in range(5)])


if __name__ == "__main__":
    main()
