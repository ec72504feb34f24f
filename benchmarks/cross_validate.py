"""Cross-validate a spec over its training speakers, which is how defaults are chosen.

usage: python benchmarks/cross_validate.py SPEC [--set KEY=VALUE]... [--folds N]

Each fold runs the whole of `senone train`, dev and tuning included, and is decoded three ways.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import senone
from senone.corpus.splits import read_splits
from senone.interfaces import Utterance
from senone.scoring import Counts, Reference, score
from senone.spec import load_spec
from senone.training.pipeline import manifest_row

MIXED_GROUP = 12


def train_on(utterances: list[Utterance], spec: Path, settings: list[str], folder: Path) -> Path:
    """With dev held out of them, and no test set. A run that is there is not trained again."""
    folder.mkdir(parents=True, exist_ok=True)
    manifest, run = folder / "train.jsonl", folder / "run"
    if not (run / "run.json").exists():
        manifest.write_text("".join(json.dumps(manifest_row(u)) + "\n" for u in utterances))
        senone.train(spec, run, [f"data.train={manifest}", "data.dev=", "data.test=", *settings])
    return run


def folds(spec: Path, settings: list[str], count: int) -> Iterator[tuple[list[Utterance], ...]]:
    """The training and test utterances of each."""
    splits = read_splits(load_spec(spec, settings), False, [])
    utterances = splits.train + splits.dev
    speakers = sorted({utterance.speaker for utterance in utterances})
    for held in (set(speakers[fold::count]) for fold in range(count)):
        yield tuple(
            [u for u in utterances if (u.speaker in held) == side] for side in (False, True)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", type=Path)
    parser.add_argument("--set", action="append", default=[], dest="settings")
    parser.add_argument("--folds", type=int, default=4)
    arguments = parser.parse_args()
    totals: dict[str, Counts] = {}
    for fold, (train, test) in enumerate(
        folds(arguments.spec, arguments.settings, arguments.folds)
    ):
        with tempfile.TemporaryDirectory() as scratch:
            run = train_on(train, arguments.spec, arguments.settings, Path(scratch))
            recognizer, groups = senone.Recognizer.load(run), len(test) // MIXED_GROUP
            for name, given in {
                "speakers known": test,
                "each file alone": [replace(u, speaker=None, session=None) for u in test],
                "speakers mixed up": [
                    replace(u, speaker=f"group {n % groups}", session=None)
                    for n, u in enumerate(test)
                ],
            }.items():
                heard = {result.id: result.text for result in recognizer.transcribe_all(given)}
                references = [Reference(u.id, u.text) for u in test]
                counts = score(references, heard, recognizer.language.normalizer).words
                totals[name] = totals.get(name, Counts()) + counts
                print(f"fold {fold}, {name}: {counts.errors} errors in {counts.total} words")
    for name, counts in totals.items():
        print(f"{name}: WER {counts.rate:.2%}")


if __name__ == "__main__":
    main()
