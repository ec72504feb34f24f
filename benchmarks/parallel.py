"""Optimizers and parallelizers on AN4: accuracy by workers, throughput, and the cost of a step.

usage: python benchmarks/parallel.py CORPORA RUNS [PART...]

The parts are in PARTS. Every run of `grid` sees the same frames in all, however many workers share
them. With fewer cores than workers, its times say nothing.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import senone
from senone.training.loop import Trainer
from timing import timed

EXAMPLES = Path(__file__).parents[1] / "examples/an4"
PARTS, WORKERS = ("steps", "throughput", "grid"), (1, 2, 4, 8)
OPTIMIZERS = ("sgd", "natural-gradient", "feedback-alignment")


def train(spec: str, run: str, *settings: str) -> None:
    """In a child process. Prints the network's epochs in seconds, and its summary."""
    epochs, epoch = [], Trainer._epoch

    def timed_epoch(trainer: Trainer, *given: object) -> None:
        started = time.perf_counter()
        epoch(trainer, *given)
        if trainer.optimizer.cadence == "batch":
            epochs.append(time.perf_counter() - started)

    with mock.patch.object(Trainer, "_epoch", timed_epoch):
        stages = senone.train(spec, run, settings, borrow_from=Path(run).with_name("gmm")).stages
    print(json.dumps({"epochs": epochs, "last": stages[-1]}))


class Benchmark:
    def __init__(self, corpora: Path, runs: Path) -> None:
        self.runs, self.root = runs, f"data.root={corpora / 'an4'}"
        senone.train(EXAMPLES / "gmm.yaml", runs / "gmm", [self.root])

    def command(self, spec: str, name: str, **stage: object) -> list[object]:
        settings = (f"stages.hybrid.{key}={json.dumps(value)}" for key, value in stage.items())
        return [
            sys.executable,
            __file__,
            "train",
            EXAMPLES / spec,
            self.runs / name,
            self.root,
            *settings,
        ]

    def epoch_seconds(self, output: str) -> float:
        return statistics.median(json.loads(output)["epochs"][1:])

    def steps(self) -> None:
        first = None
        for name in (*OPTIMIZERS, "adamw"):
            command = self.command(
                "hybrid-dnn.yaml", f"step-{name}", optimizer=name, training={"epochs": 2}
            )
            output = timed(*command).output
            first = first or self.epoch_seconds(output)
            print(
                f"{name:20}{self.epoch_seconds(output) / first:5.2f} times SGD's epoch", flush=True
            )

    def throughput(self) -> None:
        def command(name: str, **parallelizer: object) -> list[str]:
            given = {"parallelizer": parallelizer, "training": {"epochs": 2}}
            return [*map(str, self.command("hybrid-dnn.yaml", name, **given))]

        apart = [command(f"apart-{number}", use="threads", workers=1) for number in (0, 1)]
        children = [subprocess.Popen(one, stdout=subprocess.PIPE, text=True) for one in apart]
        alone = max(self.epoch_seconds(child.communicate()[0]) for child in children)
        for name in ("averaging", "ddp"):
            together = self.epoch_seconds(timed(*command(name, use=name, workers=2)).output)
            print(f"{name:20}{alone / together / 2:5.0%} of two separate processes", flush=True)

    def grid(self) -> None:
        print("| Dev and test WER by workers |", *(f"{n} |" for n in WORKERS))
        for name in OPTIMIZERS:
            cells = []
            for count in WORKERS:
                given = {"optimizer": name, "parallelizer": {"use": "averaging", "workers": count}}
                output = timed(*self.command("subsampled.yaml", f"{name}-{count}", **given)).output
                last = json.loads(output)["last"]
                cells.append(f"{last['dev']['wer']:.1f}, {last['test']['wer']:.1f} |")
            print(f"| `{name}` |", *cells, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS)
    given = parser.parse_args()
    benchmark = Benchmark(given.corpora, given.runs)
    for part in given.parts:
        getattr(benchmark, part)()


if __name__ == "__main__":
    train(*sys.argv[2:]) if sys.argv[1:2] == ["train"] else main()
