"""Cross-validate a spec over its training speakers, which is how defaults are chosen.

usage: python benchmarks/cross_validate.py SPEC [--set KEY=VALUE]... [--folds N]

Each fold runs the whole of `senone train`, dev and tuning included, and is decoded three ways.
"""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import senone
from senone.corpus.splits import read_splits
from senone.scoring import Counts, Reference, score
from senone.spec import load_spec
from senone.training.pipeline import manifest_row

MIXED_GROUP = 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", type=Path)
    parser.add_argument("--set", action="append", default=[], dest="settings")
    parser.add_argument("--folds", type=int, default=4)
    arguments = parser.parse_args()
    splits = read_splits(load_spec(arguments.spec, arguments.settings), False, [])
    utterances = splits.train + splits.dev
    speakers = sorted({utterance.speaker for utterance in utterances})
    totals: dict[str, Counts] = {}
    for fold in range(arguments.folds):
        held = set(speakers[fold :: arguments.folds])
        test = [utterance for utterance in utterances if utterance.speaker in held]
        with tempfile.TemporaryDirectory() as scratch:
            rows = (manifest_row(u) for u in utterances if u.speaker not in held)
            manifest = Path(scratch, "train.jsonl")
            manifest.write_text("".join(json.dumps(row) + "\n" for row in rows))
            settings = [*arguments.settings, f"data.train={manifest}", "data.dev=", "data.test="]
            run = senone.train(arguments.spec, Path(scratch, "run"), settings).run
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
