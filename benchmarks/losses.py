"""Time a training step with each loss against CTC's, on one encoder; and its memory on 30 s.

usage: python benchmarks/losses.py CORPORA RUNS [LOSS...]

RUNS/ctc, RUNS/attention and RUNS/hybrid-cnn are from neural.py. The losses that start from them, or
that prune, are timed on trained weights.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile

import senone
from senone.corpus.audio import read_audio
from senone.training.loop import Trainer
from timing import timed

EXAMPLES = Path(__file__).parents[1] / "examples/an4"
STEPS, TIMED_STEPS, LONG_SECONDS = 260, 120, 30
ALIGNED = "align_with: gmm"
LOSSES = {
    "ctc": "loss: ctc",
    "gram-ctc": "loss: gram-ctc",
    "scrf": "loss: scrf",
    "scrf-hinge": "loss: {use: scrf, criterion: hinge}",
    "attention": "loss: attention",
    "transformer": "loss: {use: attention, decoder: transformer}",
    "transducer": "loss: transducer",
    "crf": f"loss: crf, {ALIGNED}",
    "lf-mmi": f"loss: lf-mmi, {ALIGNED}",
    "smbr": "loss: smbr, init_from: RUNS/hybrid-cnn, optimizer: {lr: 0.0003}",
    "smbr-6": "loss: {use: smbr, beam: 6}, init_from: RUNS/hybrid-cnn, optimizer: {lr: 0.0003}",
    "mbr": "loss: mbr, init_from: RUNS/ctc, optimizer: {lr: 0.0003}",
    "mbr-attention": "loss: mbr, init_from: RUNS/attention, optimizer: {lr: 0.0003}",
}
MODEL = """[{use: cnn, over: time-frequency, channels: 32, stride: 3, norm: batch},
    {use: cnn, channels: 160, dilation: [1, 1, 2, 2, 3], norm: batch}]"""


def train(spec: str, run: str, steps: str, *settings: str) -> None:
    """In a child process. Prints the mean seconds of the last steps, without the optimizer's."""
    seconds, add_up = [], Trainer._add_up

    def timing(trainer: Trainer, *given: object) -> object:
        started, tally = time.perf_counter(), add_up(trainer, *given)
        if trainer.optimizer.cadence == "batch":
            seconds.append(time.perf_counter() - started)
        if len(seconds) == int(steps):
            print(json.dumps(statistics.mean(seconds[-TIMED_STEPS:])))
            sys.exit()
        return tally

    with mock.patch.object(Trainer, "_add_up", timing):
        senone.train(spec, run, settings)


def long_corpus(an4: Path, folder: Path) -> Path:
    """Training utterances laid end to end."""
    rows, samples, texts = [], [], []
    for utterance in senone.read_corpus(an4 / "etc/an4_train.fileids"):
        samples.append(read_audio(utterance.audio, 16000))
        texts.append(utterance.text)
        if sum(map(len, samples)) >= LONG_SECONDS * 16000:
            soundfile.write(path := folder / f"{len(rows)}.wav", np.concatenate(samples), 16000)
            rows.append(json.dumps({"audio": str(path), "text": " ".join(texts)}))
            samples, texts = [], []
    (folder / "long.jsonl").write_text("\n".join(rows))
    return folder / "long.jsonl"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("losses", nargs="*", default=LOSSES)
    given = parser.parse_args()
    an4, first = (given.corpora / "an4").resolve(), None
    with tempfile.TemporaryDirectory() as name:
        folder, root = Path(name), f"data.root={an4}"
        long = [f"data.train={long_corpus(an4, folder)}", "stages.net.training.batch_frames=1"]
        for loss in given.losses:
            own = LOSSES[loss].replace("RUNS", str(given.runs.resolve()))
            stage = f"{{name: net, frontend: {{use: fbank, bins: 40}}, model: {MODEL}, {own}}}"
            base = (EXAMPLES / "ctc.yaml").read_text().partition("stages:")[0]
            stages = "{model: gmm}, " * (ALIGNED in own) + stage
            (spec := folder / "spec.yaml").write_text(f"{base}stages: [{stages}]")
            child = sys.executable, __file__, "train", spec
            step = float(timed(*child, folder / "short", STEPS, root).output)
            megabytes = timed(*child, folder / "long", 3, root, *long).megabytes
            first = first or step
            print(
                f"{loss:14}{1000 * step:6.1f} ms {step / first:5.2f}x {megabytes:6.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    train(*sys.argv[2:]) if sys.argv[1:2] == ["train"] else main()
