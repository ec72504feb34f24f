"""How much of AN4 can be handled without a person, cross-validated over its training speakers.

usage: python benchmarks/acceptance.py CORPORA WORK [--spec SPEC] [--grammar FILE]

Each of four folds is heard by a model of the other three. Its calibration and its threshold come
from the other three too.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import senone
from cross_validate import folds, train_on
from senone.confidence.command import USUAL_CERTAINTY, fit_policy, listen, outcomes
from senone.events import SILENT

EXAMPLES, FOLDS, TARGET = Path(__file__).parents[1] / "examples/an4", 4, 0.95


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--spec", type=Path, default=EXAMPLES / "gmm.yaml")
    parser.add_argument("--grammar", type=Path)
    given = parser.parse_args()
    settings, heard = [f"data.root={given.corpora / 'an4'}"], []
    for fold, (train, test) in enumerate(folds(given.spec, settings, FOLDS)):
        run = train_on(train, given.spec, settings, given.work / f"{given.spec.stem}-{fold}")
        recognizer = senone.Recognizer.load(run, grammar=given.grammar)
        heard.append((recognizer.pipeline.judge, listen(recognizer, test, [], SILENT)))
    accepted, right = [], []
    for judge, trials in heard:
        others = [trial for _, own in heard if own is not trials for trial in own]
        policy = fit_policy(judge, others, TARGET, 0, USUAL_CERTAINTY).policy
        found = outcomes(replace(judge, policy=policy), trials)
        accepted += [*(found.chances >= (policy.threshold or 1))]
        right += [*found.right]
    accepted, right = np.array(accepted), np.array(right)
    print(f"{len(right)} utterances, {right.mean():.1%} of them wholly right without review")
    print(f"Handled alone: {accepted.mean():.1%}, for {1 - (accepted & ~right).mean():.1%} right")
    print(f"An oracle: {min(right.mean() + 1 - TARGET, 1):.1%}")


if __name__ == "__main__":
    main()
