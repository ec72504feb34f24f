"""What the framework costs: time against a bare PyTorch loop, and memory as a corpus grows.

usage: python benchmarks/overhead.py CORPORA

Senone's time runs from the first update of an epoch to that of the next, so it includes reading,
masking and padding the features, making the labels, judging dev and saving checkpoints.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import torch

import senone
from senone.hmm.tree import aligned_outputs
from senone.neural.descent import Descent
from senone.neural.loss import NetworkLoss
from senone.training.pipeline import manifest_row
from timing import SENONE, timed

EXAMPLES = Path(__file__).parents[1] / "examples/an4"
TIMES_LARGER = 10


def train_recording(spec: Path, run: Path, settings: list[str]):
    """Returns the network, the second epoch's batches, and Senone's time for them."""
    batches, ticks, models = [], [], []
    add, update = NetworkLoss.add, Descent.update

    def adding(self, model, epoch, batch, tally):
        models[:] = [model]
        batches.append(batch)
        add(self, model, epoch, batch, tally)

    def updating(*given):
        update(*given)
        ticks.append(time.perf_counter())

    ends = []

    def listener(event):
        if getattr(event, "name", "") == "log-probability":
            ends.append(len(ticks))

    with (
        mock.patch.object(NetworkLoss, "add", adding),
        mock.patch.object(Descent, "update", updating),
    ):
        senone.train(spec, run, settings, listener=listener)
    return models[0], batches[ends[0] : ends[1]], ticks[ends[1] - 1] - ticks[ends[0] - 1]


def bare_seconds(model, batches) -> float:
    """The same layers, on tensors, masks and labels that are all made beforehand."""
    encoder, head, prepared = model.encoder, model.head, []
    for batch in batches:
        with torch.no_grad():
            frames, first = encoder(batch.features, batch.lengths, 0)
        paddings = {stride: first.strided(stride) for stride in encoder.strides}
        _ = [padding.real_rows for padding in paddings.values()]
        outputs, durations = aligned_outputs(batch.alignments, head.units.tree)
        if head.units.topology == "ctc":
            ends = np.cumsum([len(alignment.phones) for alignment in batch.alignments])
            labels = [own[own > 0] for own in np.split(outputs[::2], ends[:-1])]
            targets = torch.tensor(np.concatenate(labels)), torch.tensor([*map(len, labels)])
        else:
            targets = (torch.tensor(np.repeat(outputs, durations)).long(),)
        prepared.append((frames, [paddings[stride] for stride in encoder.strides], targets))
    weights = [*model.weights.train().parameters()]
    optimizer = torch.optim.AdamW(weights, fused=True)
    started = time.perf_counter()
    for frames, paddings, targets in prepared:
        for layer, padding in zip(encoder.stack, paddings, strict=False):
            frames = layer(frames, padding)
        if len(targets) == 2:
            scores = head.linear(frames).log_softmax(2).transpose(0, 1)
            loss = torch.nn.functional.ctc_loss(
                scores, targets[0], paddings[-1].lengths, targets[1]
            )
        else:
            loss = torch.nn.functional.cross_entropy(
                head.linear(paddings[-1].real(frames)), *targets
            )
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        optimizer.zero_grad()
    return time.perf_counter() - started


def peak_memory(an4: Path, scratch: Path, times: int) -> float:
    """Of one epoch of CTC and all around it, on AN4 listed so many times under new names."""
    rows = [manifest_row(u) for u in senone.read_corpus(an4 / "etc/an4_train.fileids")]
    copies = (
        row | {"id": f"{row['id']}-{n}", "speaker": f"{row['speaker']}-{n}"}
        for n in range(times)
        for row in rows
    )
    manifest = scratch / f"times{times}.jsonl"
    manifest.write_text("".join(json.dumps(row) + "\n" for row in copies))
    settings = (f"data.root={an4}", f"data.train={manifest}", "stages.ctc.training.epochs=1")
    options = (word for setting in settings for word in ("--set", setting))
    return timed(
        SENONE, "train", EXAMPLES / "ctc.yaml", *options, "-o", manifest.with_suffix("")
    ).megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    an4 = parser.parse_args().corpora.resolve() / "an4"
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        # First, since a child's peak starts from its parent's.
        for times in (1, TIMES_LARGER):
            print(f"{times} x AN4: {peak_memory(an4, scratch, times):.0f} MB", flush=True)
        for name, stage in (("hybrid-dnn", "hybrid"), ("subsampled", "hybrid"), ("ctc", "ctc")):
            settings = [f"data.root={an4}", "data.test=", f"stages.{stage}.training.epochs=2"]
            model, batches, ours = train_recording(
                EXAMPLES / f"{name}.yaml", scratch / name, settings
            )
            bare = bare_seconds(model, batches)
            step = f"{len(batches)} steps in {ours:.1f} s, bare {bare:.1f} s"
            print(f"{name}: {step}: {bare / ours:.0%} of its speed", flush=True)


if __name__ == "__main__":
    main()
