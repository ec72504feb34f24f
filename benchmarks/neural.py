"""Train the neural examples on AN4, from audio to a scored test set, and compare them.

usage: python benchmarks/neural.py CORPORA RUNS [EXAMPLE...]

The runs are kept in RUNS. One that is already there is not trained again.
"""

import argparse
import statistics
import subprocess
import time
from pathlib import Path

import senone
from senone.comparison import compare
from senone.corpus.audio import read_audio
from senone.run import Run
from timing import SENONE, timed

EXAMPLES = Path(__file__).parents[1] / "examples/an4"
UNADAPTED, TWINS = "unadapted-gmm", ("hybrid-dnn", "subsampled")
NAMES = (
    *(UNADAPTED, "gmm", *TWINS, "hybrid-cnn", "hybrid-lstm", "tandem", "lf-mmi", "smbr"),
    *("ctc", "gram-ctc", "scrf", "ctc-scrf", "transducer", "attention", "ctc-attention", "mbr"),
)
COLUMNS = "Spec", "Dev WER", "Test WER", "Test CER", "Size", "Training", "Decoding, times real time"


def network_seconds(run: Path) -> float:
    """To score the test set on one thread, given the network's input."""
    recognizer = senone.Recognizer.load(run)
    frontend, feeder = recognizer.pipeline.frontend, recognizer.pipeline.feeder
    utterances = senone.read_corpus(run / "test.jsonl")
    extracted = [frontend.extract(read_audio(u.audio, frontend.sample_rate)) for u in utterances]
    inputs = [*frontend.finish(extracted)]
    if feeder:
        inputs = [*feeder.passes.features(inputs, [None] * len(inputs))]
    times = []
    for _ in range(7):
        started = time.perf_counter()
        for features in inputs:
            _ = [*recognizer.pipeline.passes.head.score(features)]
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def row(run: Path) -> list[str]:
    (own,), test = compare([run]), Run(run).manifest()["stages"][-1]["test"]
    rates = (f"{rate:.2f}%" for rate in (own.dev, test["wer"], test["cer"]))
    figures = f"{own.megabytes:.1f} MB", f"{own.training_seconds:.0f} s", f"{own.speed:.0f}"
    return [f"`{run.name}`", *rates, *figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("examples", nargs="*", default=NAMES)
    arguments = parser.parse_args()
    an4, runs = arguments.corpora / "an4", arguments.runs
    for name in arguments.examples:
        spec = [EXAMPLES / f"{name}.yaml"]
        if name == UNADAPTED:
            spec = [EXAMPLES / "gmm.yaml", "--set", "model.adapt=none"]
        if not (runs / name).exists():
            timing = timed(SENONE, "train", *spec, "--set", f"data.root={an4}", "-o", runs / name)
            print(f"{name:16}{timing.seconds:6.0f} s {timing.megabytes:6.0f} MB", flush=True)
        short = min((an4 / "wav/an4test_clstk").rglob("cen1-*"))
        seconds = statistics.median(
            timed(SENONE, "decode", runs / name, short).seconds for _ in range(3)
        )
        print(f"{name:16}{seconds:6.1f} s to decode one short file", flush=True)
    subprocess.run([SENONE, "compare", *arguments.examples], cwd=runs, check=True)
    for cells in (
        COLUMNS,
        ["---"] * len(COLUMNS),
        *(row(runs / name) for name in arguments.examples),
    ):
        print("|", " | ".join(cells), "|")
    if set(TWINS) <= set(arguments.examples):
        full, subsampled = (network_seconds(runs / name) for name in TWINS)
        print(f"The network: {full:.3f} s; subsampled {subsampled:.3f} s, {full / subsampled:.2f}x")


if __name__ == "__main__":
    main()
