"""How soon a hybrid DNN reaches a word error rate on LibriSpeech, by each way of training it.

usage: python benchmarks/time_to_accuracy.py CORPORA LEXICON LM RUN [STAGE...]

The ways are the stages of time_to_accuracy.yaml and quick.yaml. Times are of the CPU, and of the
training loop alone. With `--curve`, dev is also scored at each tenth of the training.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path
from unittest import mock

from ruamel.yaml import YAML

import senone
from senone.training.decoding import TUNING_SECONDS
from senone.training.loop import Trainer
from senone.training.stage import StageWork

SPEC = Path(__file__).with_suffix(".yaml")
EXAMPLES = Path(__file__).resolve().parents[1] / "examples/librispeech"
POINTS = 10


class Stopwatch:
    """Stands in for three steps of training."""

    def __init__(self, wants_curve: bool) -> None:
        self.wants_curve, self.kept, self.seconds = wants_curve, [], 0.0
        self.originals = Trainer.run, Trainer._update, StageWork.tune

    def run(self, trainer: Trainer, *given: object) -> None:
        self.kept, self.started = [], time.process_time()
        self.originals[0](trainer, *given)
        self.seconds = time.process_time() - self.started

    def update(self, trainer: Trainer, epoch, tally, done: float, batches) -> None:
        is_due = done * POINTS >= len(self.kept) + 1
        if self.wants_curve and is_due and trainer.optimizer.cadence == "batch":
            state = {name: array.copy() for name, array in trainer.model.state().items()}
            self.kept.append((time.process_time() - self.started, state))
        self.originals[1](trainer, epoch, tally, done, batches)

    def tune(self, work: StageWork) -> dict:
        record, model, curve = self.originals[2](work), work.parts.model, {}
        last = {name: array.copy() for name, array in model.state().items()}
        for seconds, state in self.kept:
            model.restore(state, model.state_version)
            curve[round(seconds)] = dev_wer(work)
        model.restore(last, model.state_version)
        curve[round(self.seconds)] = record["dev"]["wer"]
        print(work.stage.name, "dev WER by seconds:", json.dumps(curve), flush=True)
        self.kept, self.seconds = [], 0.0
        return record


def dev_wer(work: StageWork) -> float:
    """At the weights that were best for the finished model."""
    decoding = work.decoding
    searcher = work.parts.passes.searcher(decoding._tuning_graph, decoding.settings)
    searcher = replace(searcher, lm=decoding.prepared.tuning_lm)
    counts, _ = decoding._scored(work.supply.dev, TUNING_SECONDS, searcher).errors(searcher)
    return round(100 * counts.rate, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpora", "lexicon", "lm", "run"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("stages", nargs="*")
    parser.add_argument("--curve", action="store_true")
    parser.add_argument("--set", action="append", default=[], dest="settings")
    given, yaml = parser.parse_args(), YAML(typ="safe")
    spec = yaml.load(SPEC)
    stages = [*yaml.load(EXAMPLES / "quick.yaml")["stages"], *spec["stages"]]
    spec["extends"] = str(EXAMPLES / "gmm.yaml")
    spec["stages"] = [one for one in stages if one["name"] in (given.stages or [one["name"]])]
    yaml.dump(spec, chosen := given.run.with_suffix(".yaml"))
    settings = [f"data.root={given.corpora / 'librispeech'}", *given.settings]
    settings += [f"language.lexicon={given.lexicon}", f"language.lm={given.lm}"]
    watch = Stopwatch(given.curve)
    with (
        mock.patch.object(Trainer, "run", lambda *own: watch.run(*own)),
        mock.patch.object(Trainer, "_update", lambda *own: watch.update(*own)),
        mock.patch.object(StageWork, "tune", lambda *own: watch.tune(*own)),
    ):
        result = senone.train(chosen, given.run, settings, overwrite=True)
    print(*map(json.dumps, result.stages), sep="\n")


if __name__ == "__main__":
    main()
