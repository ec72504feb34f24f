"""Word confidence on LibriSpeech: calibrated on `tune` as training does, and measured on `eval`.

usage: python benchmarks/confidence.py CORPORA RUN [--set KEY=VALUE]...
"""

import argparse
from dataclasses import replace
from pathlib import Path

import senone
from senone.confidence import measures
from senone.confidence.command import USUAL_CERTAINTY, fit_policy, listen, outcomes
from senone.events import SILENT


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--set", action="append", default=[], dest="settings")
    given = parser.parse_args()
    recognizer = senone.Recognizer.load(given.run, given.settings, stage="gmm")
    tune, test = (
        listen(recognizer, senone.read_corpus(given.corpora / "librispeech" / part), [], SILENT)
        for part in ("tune", "eval")
    )
    judge = recognizer.pipeline.judge
    judge = replace(judge, policy=fit_policy(judge, tune, 0.5, 0, USUAL_CERTAINTY).policy)
    for name, own in ("posteriors", replace(judge, keeps_posteriors=True)), ("calibrated", judge):
        words = (found := outcomes(own, test)).word_chances, found.right_words
        entropy = measures.normalized_cross_entropy(*words)
        error = measures.calibration_error(*words)
        print(f"{name}: normalised cross-entropy {entropy:.3f}, calibration error {error:.3f}")
    print(f"Of utterances: {measures.calibration_error(found.chances, found.right):.3f}")


if __name__ == "__main__":
    main()
