"""Decode wav2vec2's scores with an n-gram LM, beside pyctcdecode, Flashlight and kaldi-decoder.

usage: python benchmarks/ctc.py CORPORA LM.arpa WORK PEERS_PYTHON PLOT.svg

Every decoder gets its weights by coordinate descent on `tune`, and is then measured on `eval` at
several beams, in CPU time on one thread. Scores are kept in WORK. See ctc_peers.py for the peers.
"""

import argparse
import gc
import json
import subprocess
import time
import zlib
from functools import cache, partial
from pathlib import Path

import numpy as np

import senone
from curves import OURS, Point, plot, report, wer
from senone.corpus.audio import read_audio
from senone.kernels import in_threads
from senone.language.arpa import read_arpa
from senone.plugins import installed
from timing import SENONE, timed

MODEL, SNR, TUNE_WORDS = "facebook/wav2vec2-base-960h", 10, 3060
WEIGHTS, BONUSES = (0.2, 0.3, 0.4, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0), (-2, -1, 0, 1, 2, 3)
# For each decoder: where tuning starts, the values that it tries, and the beams that are measured.
PLANS = {
    OURS: (
        {"lm_weight": 0.2, "word_penalty": 0, "unknown_penalty": 0, "prior_scale": 0},
        {
            "lm_weight": WEIGHTS,
            "word_penalty": BONUSES,
            "unknown_penalty": (-3, 0, 3, 6, 9),
            "prior_scale": (0, 0.15, 0.3),
        },
        [
            {"beam": b, "max_active": n}
            for b, n in ((9, 20), (12, 20), (12, 30), (16, 30), (16, 50), (20, 50), (24, 100))
        ],
    ),
    "pyctcdecode": (
        {"weight": 0.3, "bonus": 1, "unknown": -10, "width": 16, "beam": 10, "least": 5},
        {"weight": WEIGHTS, "bonus": BONUSES, "unknown": (-15, -10, -7, -4)},
        [
            {"width": w, "beam": b, "least": t}
            for w, b, t in ((4, 6, 3), (8, 8, 4), (16, 10, 5), (32, 10, 6))
        ],
    ),
    "flashlight": (
        {"weight": 1.5, "bonus": 0, "width": 20, "beam": 15, "tokens": 10},
        {"weight": WEIGHTS, "bonus": BONUSES},
        [
            {"width": w, "beam": b, "tokens": t}
            for w, b, t in ((5, 10, 5), (10, 12, 8), (20, 15, 10), (50, 20, 15))
        ],
    ),
    "kaldi_decoder": (
        {"weight": 0.7, "beam": 20, "width": 1000},
        {"weight": WEIGHTS},
        [{"beam": b, "width": w} for b, w in ((10, 50), (12, 100), (16, 300), (20, 1000))],
    ),
}


def margin(rate: float) -> float:
    """Half a standard deviation of the error rate on `tune`. A smaller gain is noise."""
    return 50 * (rate / 100 / TUNE_WORDS) ** 0.5


class Bench:
    def __init__(self, given: argparse.Namespace) -> None:
        self.given, self.work = given, given.work
        self.work.mkdir(exist_ok=True)
        self.model = installed().find("source", "hf").create().open(MODEL)
        self.tokens = [token or f"<{n}>" for n, token in enumerate(self.model.tokens)]
        self.tokens[self.model.blank] = "<pad>"
        if not (self.work / "graph").exists():
            closed = self.work / "closed.yaml"
            closed.write_text(
                json.dumps({"model": f"hf:{MODEL}", "settings": ["language.vocabulary=closed"]})
            )
            timed(
                SENONE, "graph", closed, "--lm", given.lm, "--words-only", "-o", self.work / "graph"
            )
        words = [
            word for word in read_arpa(given.lm, None).vocabulary if set(word) <= set(self.tokens)
        ]
        setup = {
            "tokens": self.tokens,
            "blank": self.model.blank,
            "words": words,
            "lm": str(given.lm),
        }
        (self.work / "setup.json").write_text(
            json.dumps(setup | {"graph": str(self.work / "graph")})
        )
        command = [given.python, Path(__file__).with_name("ctc_peers.py"), self.work / "setup.json"]
        self.peers = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    @cache  # noqa: B019
    def scores(self, part: str, condition: str) -> tuple[Path, list[np.ndarray], list[str]]:
        said = {u.id: u for u in senone.read_corpus(self.given.corpora / "librispeech" / part)}

        def score(key: str) -> np.ndarray:
            samples = read_audio(said[key].audio, 16000)
            noise = np.random.default_rng(zlib.crc32(key.encode())).standard_normal(
                len(samples), "f4"
            )
            noise *= np.sqrt(np.mean(samples**2) / 10 ** (SNR / 10)) * (condition == "noisy")
            logits = self.model.scorer.extract(samples + noise)
            return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

        if not (path := self.work / f"{part}-{condition}.npz").exists():
            np.savez(path, **dict(zip(said, in_threads(score, said), strict=True)))
        stored = np.load(path)
        return path, [*stored.values()], [said[key].text for key in stored]

    def measure(self, name: str, part: str, condition: str, fixed: dict, settings: dict) -> Point:
        path, matrices, references = self.scores(part, condition)
        if name == OURS:
            decoder = senone.ScoreDecoder.for_ctc(
                self.tokens, self.model.blank, lm=self.given.lm, **fixed | settings
            )
            decoder.decode(matrices[:20])
            gc.freeze()  # Collecting among transformers' objects would take as long as decoding.
            started = time.thread_time()
            texts = [one.text for one in decoder.decode(matrices, threads=1)]
            seconds = time.thread_time() - started
        else:
            print(json.dumps([name, str(path), settings]), file=self.peers.stdin, flush=True)
            texts, seconds = json.loads(self.peers.stdout.readline())
        return Point(settings, wer(references, texts), sum(map(len, matrices)) / 50 / seconds)

    def curve(self, name: str, condition: str, fixed: dict) -> list[Point]:
        (settings, axes, beams), tried = PLANS[name], {}
        if fixed and name == OURS:  # The default for a closed vocabulary.
            settings = settings | {"lm_weight": 0.7}

        def errors(settings: dict) -> float:
            if (key := json.dumps(settings)) not in tried:
                tried[key] = self.measure(name, "tune", condition, fixed, settings).wer
            return tried[key]

        while True:  # One or two steps along any axis, while one clearly helps.
            places = {axis: values.index(settings[axis]) for axis, values in axes.items()}
            steps = [
                settings | {axis: value}
                for axis, at in places.items()
                for value in axes[axis][max(at - 2, 0) : at + 3]
            ]
            if errors(best := min(steps, key=errors)) > errors(settings) - margin(errors(settings)):
                return [
                    *map(
                        partial(self.measure, name, "eval", condition, fixed),
                        (settings | b for b in beams),
                    )
                ]
            settings = best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpora", "lm", "work", "python", "plot"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    bench, panels = Bench(given), {}
    for condition in ("clean", "noisy"):
        print(condition, "with default options:", bench.measure(OURS, "eval", condition, {}, {}))
    for title, condition, fixed, names in (
        ("Clean", "clean", {}, (OURS, "pyctcdecode")),
        (f"White noise at {SNR} dB", "noisy", {}, PLANS),
        (
            "Clean, lexicon words only",
            "clean",
            {"vocabulary": "closed"},
            (OURS, "flashlight", "kaldi_decoder"),
        ),
    ):
        panels[title] = {name: bench.curve(name, condition, fixed) for name in names}
        report(title, panels[title])
    plot(panels, given.plot)


if __name__ == "__main__":
    main()
