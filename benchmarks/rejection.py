"""What grammars accept of AN4's speech, and of speech and synthetic noise that lie outside them.

usage: python benchmarks/rejection.py CORPORA RUN... [--tune]

The runs are of AN4, and as `train` left them. With --tune, it uses dev and `tune`, and not the test
sets.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import senone
from senone.corpus.audio import read_audio
from senone.interfaces import Utterance

ANSWERS, RATE, COUNT = Path(__file__).parents[1] / "examples/an4/answers.jsgf", 16_000, 100
DIGITS = "public <digits> = (oh|zero|one|two|three|four|five|six|seven|eight|nine)+;"


def noises() -> Iterator[np.ndarray]:
    """From white to brown, steady or in bursts, and some with tones."""
    chance = np.random.default_rng(0)
    for number in range(COUNT):
        times = np.arange(round(chance.uniform(1, 4) * RATE)) / RATE
        spectrum = np.fft.rfft(chance.normal(size=len(times)))
        slope = np.arange(20, 20 + len(spectrum)) ** -chance.uniform(0, 1)
        noise = np.fft.irfft(spectrum * slope, len(times))
        tones = np.sin(2 * np.pi * np.outer(times, chance.uniform(100, 2000, 3))).sum(axis=1)
        sound = noise / noise.std() + 3 * tones * (number % 3 == 0)
        bursts = 0.01 + (np.sin(2 * np.pi * chance.uniform(0.5, 3) * times - 2) > 0.2)
        yield 0.02 * sound * (bursts if number % 2 else 1)


def share(results: Iterator[senone.Hypothesis]) -> str:
    accepted = [result.accepted for result in results]
    return f"{sum(accepted)} of {len(accepted)} ({np.mean(accepted):.1%})"


def excerpt(utterance: Utterance) -> np.ndarray:
    """Short speech is harder to reject."""
    start = utterance.audio.start
    return read_audio(replace(utterance.audio, start=start, end=start + 1.5), RATE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--tune", action="store_true")
    given = parser.parse_args()
    read = senone.read_corpus(given.corpora / "librispeech" / ("tune" if given.tune else "eval"))
    read = [replace(u, speaker=None, session=None) for u in read[:: len(read) // COUNT][:COUNT]]
    with tempfile.TemporaryDirectory() as folder:
        (digits := Path(folder, "digits.jsgf")).write_text(DIGITS)
        for run in given.runs:
            own = senone.read_corpus(run / ("dev.jsonl" if given.tune else "test.jsonl"))
            for grammar in (ANSWERS, digits):
                model = senone.Recognizer.load(run, grammar=grammar)
                sides, allows = {True: [], False: []}, model.language.grammar.interpret
                for utterance, result in zip(own, model.transcribe_all(own), strict=True):
                    sides[bool(allows(utterance.text.split()))].append(result)
                print(f"{run.name}, {grammar.name}: accepted\n  inside: {share(sides[True])}")
                alone = [
                    replace(u, speaker=None, session=None) for u in own if allows(u.text.split())
                ]
                print(f"  inside, each file alone: {share(model.transcribe_all(alone))}")
                if grammar is digits:
                    print(f"  AN4's other speech: {share(sides[False])}")
                    continue
                print(f"  read sentences: {share(model.transcribe_all(read))}")
                for name, sounds in (
                    ("their first 1.5 s", map(excerpt, read)),
                    ("noise", noises()),
                ):
                    print(f"  {name}: {share(model.transcribe(x, RATE) for x in sounds)}")


if __name__ == "__main__":
    main()
