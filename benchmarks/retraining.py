"""Which fifth of a pool is worth a reviewer's time: the least confident, or a random one?

usage: python benchmarks/retraining.py CORPORA WORK [--seeds N]

For each seed, AN4's training speakers are shuffled. A GMM of the first 12 hears a pool of the next
38, and is trained again with either fifth, by way of a queue. The last 24 are the test set.
"""

import argparse
import bisect
import itertools
import random
import statistics
from pathlib import Path

import senone
from cross_validate import folds, train_on
from senone.scoring import Reference, score

SPEC, FIRST, POOL = Path(__file__).parents[1] / "examples/an4/gmm.yaml", 12, 38


def error_rate(run: Path, test: list) -> float:
    recognizer = senone.Recognizer.load(run)
    heard = {one.id: one.text for one in recognizer.transcribe_all(test, confidence=False)}
    references = [Reference(u.id, u.text) for u in test]
    return 100 * score(references, heard, recognizer.language.normalizer).words.rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    settings, rates = [f"data.root={given.corpora / 'an4'}", "language.unheard_phones=skip"], {}
    _, everything = next(folds(SPEC, settings, 1))
    for seed in range(given.seeds):
        chance, folder = random.Random(seed), given.work / f"seed-{seed}"
        speakers = chance.sample(
            sorted({u.speaker for u in everything}), k=len({u.speaker for u in everything})
        )
        parts = speakers[:FIRST], speakers[FIRST:][:POOL], speakers[FIRST + POOL :]
        first, pool, test = ([u for u in everything if u.speaker in own] for own in parts)
        run = train_on(first, SPEC, settings, folder / "first")
        heard = [*zip(pool, senone.Recognizer.load(run).transcribe_all(pool), strict=True)]
        doubted = sorted(heard, key=lambda pair: pair[1].confidence)[: len(pool) // 5]
        drawn = chance.sample(heard, len(heard))
        seconds = itertools.accumulate(result.duration for _, result in drawn)
        as_long = bisect.bisect([*seconds], sum(result.duration for _, result in doubted))
        choices = {
            "least confident": doubted,
            "random": drawn[: len(doubted)],
            "random, as long": drawn[:as_long],
        }
        rates.setdefault("none", []).append(error_rate(run, test))
        for name, chosen in choices.items():
            queue = senone.ReviewQueue(path := folder / f"{name.replace(',', '')}.db")
            for number, (utterance, result) in enumerate(chosen, 1):
                queue.add(result, utterance)
                queue.answer(number, utterance.text)
            own = [*settings, f"data.dev={run / 'dev.jsonl'}"]
            held = {u.id for u in senone.read_corpus(run / "dev.jsonl")}
            train = [u for u in first if u.id not in held] + senone.read_corpus(path)
            rates.setdefault(name, []).append(
                error_rate(train_on(train, SPEC, own, path.with_suffix("")), test)
            )
        print(
            f"Seed {seed}:", *(f"{name} {own[-1]:.2f}%;" for name, own in rates.items()), flush=True
        )
    print("Mean:", *(f"{name} {statistics.mean(own):.2f}%;" for name, own in rates.items()))


if __name__ == "__main__":
    main()
