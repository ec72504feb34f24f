"""Train the neural examples on AN4, from audio to a scored test set, and compare them.

usage: python benchmarks/neural.py CORPORA RUNS [EXAMPLE...]

The runs are kept in RUNS. One that is already there is not trained again. Times are of the CPU, so
run it on one core.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import senone
from senone.comparison import compare
from senone.corpus.audio import read_audio
from senone.run import Run
from timing import SENONE, timed

EXAMPLES = Path(__file__).parents[1] / "examples/an4"
UNADAPTED, TWINS = "unadapted-gmm", ("hybrid-dnn", "subsampled")
ATTENDING = "attention", "ctc-attention"
NAMES = (
    *(UNADAPTED, "gmm", *TWINS, "hybrid-cnn", "hybrid-lstm", "tandem", "lf-mmi", "smbr"),
    *("ctc", "gram-ctc", "scrf", "ctc-scrf", "transducer", "attention", "ctc-attention", "mbr"),
    "streaming",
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
    recognizer, utterances = senone.Recognizer.load(run), senone.read_corpus(run / "test.jsonl")
    recognizer.transcribe(utterances[0].audio.path)
    started = time.process_time()
    heard = sum(one.duration for one in recognizer.transcribe_all(utterances, confidence=False))
    speed, training = heard / (time.process_time() - started), run.with_suffix(".seconds")
    rates = (f"{rate:.2f}%" for rate in (own.dev, test["wer"], test["cer"]))
    figures = (
        f"{own.megabytes:.1f} MB",
        f"{float(training.read_text()) / 60:.1f} min",
        f"{speed:.0f}",
    )
    return [f"`{run.name}`", *rates, *figures]


def draw_attention(runs: Path, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((5.5, 3.2), layout="constrained")
    axes = figure.subplots()
    for name in ATTENDING:
        rows = map(json.loads, (runs / name / "metrics.jsonl").read_text().splitlines())
        points = [(row["epoch"], row["value"]) for row in rows if row["name"].endswith("accuracy")]
        axes.plot(*zip(*points, strict=True), label=name)
    axes.set(xlabel="Epoch", ylabel="Next label right on dev, %")
    axes.legend()
    axes.grid(alpha=0.25)
    figure.savefig(path, metadata={"Date": None})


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
            (runs / f"{name}.seconds").write_text(f"{timing.cpu_seconds:.1f}")
    for cells in (
        COLUMNS,
        ["---"] * len(COLUMNS),
        *(row(runs / name) for name in arguments.examples),
    ):
        print("|", " | ".join(cells), "|")
    if set(ATTENDING) <= set(arguments.examples):
        draw_attention(runs, runs / "attention.svg")
    if set(TWINS) <= set(arguments.examples):
        full, subsampled = (network_seconds(runs / name) for name in TWINS)
        print(f"The network: {full:.3f} s; subsampled {subsampled:.3f} s, {full / subsampled:.2f}x")


if __name__ == "__main__":
    main()
