"""Stream a run's test set: its words against whole files', the delay, and many streams at once.

usage: python benchmarks/streaming.py RUN [--streams N]
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import senone
from senone.corpus.audio import read_audio
from senone.kernels import core_count
from senone.scoring import Counts, count_errors

RATE, FINE, USUAL, LIVE_SECONDS = 16_000, 0.02, 0.1, 20


def streamed(
    recognizer: senone.Recognizer, samples: np.ndarray, seconds: float, **options: object
) -> list:
    """Each result, after the time in the audio at which it could be had."""
    stream, size, results = recognizer.stream(RATE, **options), round(seconds * RATE), []
    for end in range(size, len(samples) + size, size):
        started, found = time.thread_time(), stream.feed(samples[end - size : end])
        results += [(end / RATE + time.thread_time() - started, one) for one in found]
    return results + [(len(samples) / RATE, one) for one in stream.finish()]


def final_words(results: list) -> list[senone.Word]:
    return [word for _, one in results if one.final for word in one.words]


def delays(results: list) -> list[float]:
    """From the end of each word to the first result that has it in its place."""
    return [
        next(
            at
            for at, one in results
            if any(
                own.word == word.word and abs(own.start - word.start) < 0.15 for own in one.words
            )
        )
        - word.end
        for word in final_words(results)
    ]


def live(run: Path, audio: np.ndarray, count: int) -> str:
    """One thread serves them all, each chunk when its time has come."""
    streamed(recognizer := senone.Recognizer.load(run), audio[: 10 * RATE], USUAL)
    streams, size, late = [recognizer.stream(RATE) for _ in range(count)], round(USUAL * RATE), []
    starts = np.linspace(0, len(audio) - LIVE_SECONDS * RATE, count).astype(int)
    began, spent = time.perf_counter(), time.process_time()
    for step in range(round(LIVE_SECONDS / USUAL)):
        for rank, (stream, start) in enumerate(zip(streams, starts, strict=True)):
            due = began + USUAL * (step + rank / count)
            time.sleep(max(due - time.perf_counter(), 0))
            stream.feed(audio[start + step * size :][:size])
            late.append(1000 * (time.perf_counter() - due))
    load = (time.process_time() - spent) / LIVE_SECONDS
    return f"{load:.0%} of a core; a chunk takes {np.median(late):.1f} ms, at worst {max(late):.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--streams", type=int, default=50)
    given = parser.parse_args()
    recognizer = senone.Recognizer.load(given.run)
    test = senone.read_corpus(given.run / "test.jsonl")
    audio = [read_audio(utterance.audio, RATE) for utterance in test]
    whole = [recognizer.transcribe(samples, RATE).text.split() for samples in audio]
    errors = sum(map(count_errors, (u.text.split() for u in test), whole), Counts())
    print(f"Whole files: WER {errors.rate:.2%}")
    for name, options in ("no end-pointing", {"pause": None}), ("end-pointing", {}):
        results = [streamed(recognizer, samples, FINE, **options) for samples in audio]
        words = [[word.word for word in final_words(own)] for own in results]
        print(
            f"With {name}, {sum(map(list.__eq__, words, whole))} of {len(test)} have the same words"
        )
    waits = 1000 * np.concatenate([*map(delays, results)])
    quantiles = ", ".join(
        f"{q:.0%} within {np.quantile(waits, q):.0f} ms" for q in (0.5, 0.9, 0.95)
    )
    print(f"After a word's end, in chunks of {1000 * FINE:.0f} ms: {quantiles}")
    joined = [word.word for word in final_words(streamed(recognizer, np.concatenate(audio), USUAL))]
    errors = count_errors([word for u in test for word in u.text.split()], joined)
    print(f"All the files as one stream: WER {errors.rate:.2%}")
    cores = core_count()
    with ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        serve = partial(live, given.run, np.concatenate(audio))
        for served in pool.map(serve, [count := -(-given.streams // cores)] * cores):
            print(f"A process with {count} streams: {served}")


if __name__ == "__main__":
    main()
