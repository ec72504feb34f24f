"""Scoring beside jiwer, in CPU time, on sentences of the books with a word in seven changed.

usage: python benchmarks/scoring.py BOOKS

It needs jiwer. Each time is the least of three.
"""

import lzma
import random
import sys
import time
from functools import partial
from itertools import islice

import jiwer

from senone.language.text import Normalizer
from senone.scoring import Reference, score
from timing import least_seconds

SIZES = ((200, 1), (2600, 1), (50_000, 1), (20, 300))
"""Utterances, and the sentences in each."""


def ours(said: list[str], heard: list[str]) -> float:
    references = [Reference(str(number), text) for number, text in enumerate(said)]
    hypotheses = {str(number): text for number, text in enumerate(heard)}
    return score(references, hypotheses, Normalizer()).words.rate


def main() -> None:
    with lzma.open(sys.argv[1], "rt") as lines:
        sentences = [line.strip() for line in islice(lines, 50_000)]
    chance = random.Random(0)
    for count, length in SIZES:
        said = [" ".join(sentences[n * length : (n + 1) * length]) for n in range(count)]
        changed = ([w if chance.random() > 1 / 7 else "THE" for w in x.split()] for x in said)
        heard = [*map(" ".join, changed)]
        times = (
            least_seconds(partial(own, said, heard), time.process_time) for own in (ours, jiwer.wer)
        )
        words = sum(len(text.split()) for text in said) // count
        print(f"| {count:,} of {words:,} words |", *(f"{1000 * x:,.0f} ms |" for x in times))


if __name__ == "__main__":
    main()
