"""Optimizers and parallelizers on AN4: the cost of a step and of an exchange, and accuracy.

usage: python benchmarks/parallel.py CORPORA RUNS [PART...]

The parts are in PARTS. Every run of `grid` sees the same frames in all, however many workers share
them. With fewer cores than workers, its times say nothing.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import senone
from senone.training.loop import Trainer
from senone_distributed.synchronous import Synchronous
from timing import timed

GMM = Path(__file__).resolve().parents[1] / "examples/an4/gmm.yaml"
PARTS, WORKERS = ("steps", "throughput", "grid", "averages"), (1, 2, 4, 8)
OPTIMIZERS = ("sgd", "natural-gradient", "feedback-alignment")
LARGE = [{"use": "dnn", "window": 11, "size": 704, "layers": 4}]
"""2.1 million weights."""
SMALL = [{"use": "subsample", "factor": 3}, {"use": "dnn", "window": 3, "size": 256, "layers": 3}]
STEP_SECONDS = 25
FEWEST_BYTES = 1000
"""Of an exchange of weights or gradients, and not of a few figures."""
GRID = {"model": SMALL, "augment": ["speed", "specaugment"], "training": {"epochs": 6}}
AVERAGES = {
    "often": {"frames": 6000},
    "momentum": {"frames": 6000, "momentum": 0.7},
    "unscaled": {"frames": 6000, "momentum": 0.85, "scale_lr": False},
}


def train(spec: str, run: str) -> None:
    """In a child process. Prints each network's summary, with what its loop did."""
    loops, run_loop, add_up = [], Trainer.run, Synchronous.sum
    exchanges = []

    def timed_loop(trainer: Trainer, *given: object) -> None:
        exchanges.clear()
        with mock.patch.object(Trainer, "_epoch", timed_epoch):
            loops.append({"seconds": 0.0, "steps": 0, "frames": 0})
            run_loop(trainer, *given)
        loops[-1]["exchanges"] = [one for one in exchanges if one[0] > FEWEST_BYTES]

    def timed_epoch(trainer: Trainer, *given: object, epoch=Trainer._epoch) -> None:
        started = time.perf_counter()
        epoch(trainer, *given)
        loops[-1]["seconds"] += time.perf_counter() - started
        loops[-1]["steps"] = trainer.at.steps
        loops[-1]["frames"] += trainer.at.count

    def timed_sum(parallelizer: Synchronous, tensors: list) -> None:
        started = time.perf_counter()
        add_up(parallelizer, tensors)
        exchanges.append((sum(x.nbytes for x in tensors), time.perf_counter() - started))

    with (
        mock.patch.object(Trainer, "run", timed_loop),
        mock.patch.object(Synchronous, "sum", timed_sum),
    ):
        stages = senone.train(spec, run, borrow_from=Path(run).with_name("gmm")).stages[1:]
    metrics = [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]
    losses = {
        one["stage"]: -one["value"] for one in metrics if one["name"] == "dev log-probability"
    }
    rows = zip(stages, loops, strict=True)
    print(json.dumps([stage | loop | {"loss": losses[stage["name"]]} for stage, loop in rows]))


class Benchmark:
    def __init__(self, corpora: Path, runs: Path) -> None:
        self.runs, self.data = runs, {"root": str(corpora.resolve() / "an4")}
        senone.train(GMM, runs / "gmm", [f"data.root={self.data['root']}"])

    def command(self, name: str, stages: dict[str, dict], **shared: object) -> list[str]:
        """The stages are of one run, so that its workers start and its speech is aligned once."""
        shared |= {"align_with": "gmm", "features_from": "gmm"}
        listed = [{"name": stage} | shared | own for stage, own in stages.items()]
        spec = self.runs / f"{name}.yaml"
        spec.write_text(json.dumps({"extends": str(GMM), "data": self.data, "stages": listed}))
        return [sys.executable, __file__, "train", str(spec), str(self.runs / name)]

    def steps(self) -> None:
        stages = {name: {"optimizer": name} for name in (*OPTIMIZERS, "adamw")}
        training = {"minutes": STEP_SECONDS / 60, "average": 1}
        one_core = {"use": "threads", "workers": 1}
        command = self.command(
            "steps", stages, model=LARGE, training=training, parallelizer=one_core
        )
        print(f"| Optimizer | A step | Dev's loss after {STEP_SECONDS} s |")
        for row in json.loads(timed(*command).output):
            step = f"{1000 * row['seconds'] / row['steps']:.0f} ms"
            print(f"| `{row['name']}` | {step} | {row['loss']:.3f} |", flush=True)

    def throughput(self) -> None:
        shared = {"model": LARGE, "training": {"epochs": 1, "average": 1}}
        one_core = {"apart": {"parallelizer": {"use": "threads", "workers": 1}}}
        apart = [self.command(f"apart-{number}", one_core, **shared) for number in (0, 1)]
        children = [subprocess.Popen(one, stdout=subprocess.PIPE) for one in apart]
        rows = [json.loads(child.communicate()[0])[0] for child in children]
        alone = sum(row["frames"] / row["seconds"] for row in rows)
        stages = {use: {"parallelizer": {"use": use, "workers": 2}} for use in ("averaging", "ddp")}
        print("| Two workers | Of two processes | An exchange |")
        for row in json.loads(timed(*self.command("together", stages, **shared)).output):
            size, seconds = min(row["exchanges"], key=lambda one: one[1])
            share = row["frames"] / row["seconds"] / alone
            exchange = f"{size / 1e6:.1f} MB in {1000 * seconds:.0f} ms"
            print(f"| `{row['name']}` | {share:.0%} | {exchange} |", flush=True)

    def grid(self) -> None:
        stages = {name: {"optimizer": name} for name in OPTIMIZERS}
        print("| Workers | Frames for each |", *(f"`{name}` |" for name in OPTIMIZERS))
        for count in WORKERS:
            averaging = {"use": "averaging", "workers": count}
            command = self.command(f"grid-{count}", stages, parallelizer=averaging, **GRID)
            rows = json.loads(timed(*command).output)
            print(f"| {count} | {rows[0]['frames'] / count:,.0f} |", *map(cell, rows), flush=True)

    def averages(self) -> None:
        averaging = {"use": "averaging", "workers": max(WORKERS)}
        stages = {name: {"parallelizer": averaging | own} for name, own in AVERAGES.items()}
        command = self.command("averages", stages, optimizer="natural-gradient", **GRID)
        for row in json.loads(timed(*command).output):
            print(f"| {AVERAGES[row['name']]} |", cell(row), flush=True)


def cell(row: dict) -> str:
    return f"{row['loss']:.2f}; {row['dev']['wer']:.1f}%; {row['test']['wer']:.1f}% |"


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
