"""Large LMs, long recordings, tuning and threads, with librispeech.py's run of gmm.yaml.

usage: python benchmarks/scale.py CORPORA BOOKS LEXICON WORK [PART...]

The parts are in PARTS. `lm` needs IRSTLM's `irstlm` command.
"""

import argparse
import json
import lzma
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import soundfile

import senone
from curves import wer
from senone.corpus.audio import duration, read_audio
from senone.kernels import in_threads
from timing import SENONE, Timing, timed

RATE, FAULT_SHARE = 16000, 0.03
# A child's peak memory is at least its parent's, so the parts that load a model here come last.
PARTS = ("lm", "four_gram", "tuning", "long_audio", "alignment", "graph", "threads")


def show(name: str, timing: Timing, more: str = "") -> None:
    print(f"{name:44}{timing.seconds:7.1f} s {timing.megabytes:6.0f} MB  {more}", flush=True)


def texts(timing: Timing) -> list[str]:
    return [line.partition("\t")[2] for line in timing.output.splitlines()]


class Scale:
    def __init__(self, given: argparse.Namespace) -> None:
        self.given, self.work, self.run = given, given.work, given.work / "senone"
        self.tune, self.test = (given.corpora / "librispeech" / part for part in ("tune", "eval"))
        self.utterances = senone.read_corpus(self.test)
        self.estimate = SENONE, "lm", "estimate", given.books, "--vocabulary", given.lexicon

    def lm(self) -> None:
        """On all the words of the books, as IRSTLM gives `<unk>` less than its count."""
        said, marked = self.work / "transcripts.txt", self.work / "marked.txt"
        said.write_text("".join(f"{u.text}\n" for u in self.utterances))
        with lzma.open(self.given.books, "rt") as lines, marked.open("w") as file:
            file.writelines(f"<s> {line.strip()} </s>\n" for line in lines)
        theirs, ours = self.work / "irstlm.arpa", self.work / "3gram.arpa"
        for name, path, command in (
            (
                "IRSTLM",
                theirs,
                ("irstlm", "tlm", f"-tr={marked}", "-n=3", "-lm=ikn", "-ps=no", f"-o={theirs}"),
            ),
            ("Senone", ours, (SENONE, "lm", "estimate", self.given.books, "-o", ours)),
        ):
            timing = timed(*command)
            show(
                f"trigram, {name}",
                timing,
                timed(SENONE, "lm", "perplexity", path, said).output.splitlines()[0],
            )

    def four_gram(self) -> None:
        lm, references = self.work / "4gram.arpa", [u.text for u in senone.read_corpus(self.tune)]
        show(
            "estimating an unpruned 4-gram",
            timing := timed(*self.estimate, "--order", 4, "-o", lm),
            timing.output.strip(),
        )
        clip = self.utterances[0].audio.path
        for option in ("--lm", "--rescore"):
            show(
                f"one file with {option}, compiling",
                timed(SENONE, "decode", self.run, clip, option, lm),
            )
            show(f"one file with {option}", timed(SENONE, "decode", self.run, clip, option, lm))
            timing = timed(SENONE, "decode", self.run, self.tune, option, lm)
            show(f"tune with {option}", timing, f"WER {wer(references, texts(timing)):.2f}%")

    def recording(self, minutes: int, repeats: int = 1) -> tuple[Path, list[str], np.ndarray]:
        """Utterances of `eval` end to end: the file, their texts, and where each starts."""
        starts = np.cumsum([0, *(duration(u.audio) for u in self.utterances)])
        own = self.utterances[: np.searchsorted(starts, 60 * minutes) - 1] * repeats
        with soundfile.SoundFile(path := self.work / "long.wav", "w", RATE, 1) as file:
            for utterance in own:
                file.write(read_audio(utterance.audio, RATE))
        return path, [utterance.text for utterance in own], starts

    def long_audio(self) -> None:
        for minutes, repeats in ((10, 1), (60, 3)):
            path, said, _ = self.recording(minutes, repeats)
            timing = timed(SENONE, "decode", self.run, path)
            errors = wer([" ".join(said)], texts(timing))
            show(f"decoding {minutes * repeats} minutes", timing, f"WER {errors:.2f}%")

    def alignment(self) -> None:
        path, said, starts = self.recording(60)
        others = [utterance.text for utterance in senone.read_corpus(self.tune)]
        path.with_suffix(".txt").write_text("\n".join(faulty(said, others)))
        timing = timed(SENONE, "align", self.run, path, "--format", "segments")
        rows = [*map(json.loads, timing.output.splitlines())]
        aligned = senone.Recognizer.load(self.run).align_all(self.utterances[: len(said)])
        truth = [
            (at + (word.start + word.end) / 2, word.word)
            for one, at in zip(aligned, starts, strict=False)
            for word in getattr(one, "words", ())
        ]
        inside = [" ".join(w for at, w in truth if row["start"] < at < row["end"]) for row in rows]
        kept = sum(len(row["text"].split()) for row in rows) / len(truth)
        errors = wer(inside, [row["text"] for row in rows])
        outcome = f"{len(rows)} with {kept:.1%} of the words, and a WER of {errors:.2f}%"
        show("aligning an hour into segments", timing, outcome)

    def tuning(self) -> None:
        show("decoding tune", timed(SENONE, "decode", self.run, self.tune))
        timing = timed(
            SENONE, "tune", self.run, self.tune, "--json", "-o", self.work / "tuned.yaml"
        )
        found = json.loads(timing.output)
        show(
            "senone tune",
            timing,
            f"{np.size(found['grid']['errors'])} points and {len(found['beams'])} beams",
        )

    def graph(self) -> None:
        passes, started = senone.Recognizer.load(self.run).pipeline.passes, time.perf_counter()
        arcs = len(passes.compile().graph.arcs)
        print(f"compiling the graph: {time.perf_counter() - started:.1f} s, {arcs:,} arcs")

    def threads(self) -> None:
        both = search_seconds(self.run, self.tune, 2)
        with ProcessPoolExecutor(2) as pool:
            apart = max(pool.map(search_seconds, [self.run] * 2, [self.tune] * 2, [1, 1]))
        print(f"two threads: {apart / both:.0%} of the throughput of two processes")


def faulty(said: list[str], others: list[str]) -> list[str]:
    """Of the sentences and of the words, a few are lost, a few replaced and a few added."""
    rng, words = np.random.default_rng(0), " ".join(others).split()

    def spoiled(items: list[str], spares: list[str]) -> list[str]:
        ways = rng.choice(4, len(items), p=[1 - FAULT_SHARE, *[FAULT_SHARE / 3] * 3])
        picks = (spares[n] for n in rng.integers(len(spares), size=len(items)))
        return [
            x
            for item, way, other in zip(items, ways, picks, strict=True)
            for x in ([item], [], [other], [item, other])[way]
        ]

    return [" ".join(spoiled(sentence.split(), words)) for sentence in spoiled(said, others)]


def search_seconds(run: Path, corpus: Path, threads: int) -> float:
    """For each thread to search the same few minutes of scores several times."""
    pipeline = senone.Recognizer.load(run).pipeline
    frontend, searcher = pipeline.frontend, pipeline.searcher
    audio = [frontend.extract(read_audio(u.audio, RATE)) for u in senone.read_corpus(corpus)[::8]]
    scores = [[*searcher.scores(features)] for features in frontend.finish(audio)]
    searcher.hear(scores[0])
    started = time.perf_counter()
    for _ in in_threads(searcher.hear, scores * 4 * threads, threads):
        pass
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpora", "books", "lexicon", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS)
    given = parser.parse_args()
    scale = Scale(given)
    for part in given.parts:
        getattr(scale, part)()


if __name__ == "__main__":
    main()
