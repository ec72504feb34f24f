"""The search alone and with lattices, beside Kaldi's decoders, on Kaldi's own graph and scores.

usage: python benchmarks/search.py WORK PLOT.svg

WORK is where librispeech.py ran Kaldi, whose programs must be on the PATH. Both sides pick their
limit on paths on `tune`, and are measured on `eval`, in CPU time without reading files.
"""

import argparse
import re
import resource
import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np

import senone
from curves import OURS, Point, plot, report, wer
from senone.lattice.lists import oracle_errors

KALDI_BEAMS, OUR_BEAMS, LIMITS = (9, 10, 11, 12), (9, 10, 11, 12, 13, 14), (1500, 3000, 7000)
KALDI_LATTICES = ((10, 5), (11, 6), (13, 6))
OUR_LATTICES = ((11, 5), (12, 6), (13, 6), (14, 6), (15, 6), (16, 7))
GRAPH, MODEL, WORDS = "exp/sat/graph/HCLG.fst", "exp/sat/final.mdl", "exp/sat/graph/words.txt"


class Part:
    """A set's scores under the speaker-adapted model, as a Kaldi archive."""

    def __init__(self, work: Path, name: str) -> None:
        self.work, self.archive = work, f"{name}.scores"
        speakers, decoded = f"--utt2spk=ark:data/{name}/utt2spk", f"exp/sat/decode_{name}"
        if not (work / self.archive).exists():
            self.run(
                f"apply-cmvn {speakers} scp:data/{name}/cmvn.scp scp:data/{name}/feats.scp ark:- |"
                " splice-feats $(cat exp/sat/splice_opts) ark:- ark:- |"
                " transform-feats exp/sat/final.mat ark:- ark:- |"
                f" transform-feats {speakers} 'ark:cat {decoded}/trans.[0-9]*|' ark:- ark:- |"
                f" gmm-compute-likes {MODEL} ark:- ark:{self.archive}"
            )
        self.scores, self.text = read_archive(work / self.archive), f"data/{name}/text"
        said = dict(line.split(" ", 1) for line in (work / self.text).read_text().splitlines())
        self.references = [said[key] for key in self.scores]
        self.seconds = sum(map(len, self.scores.values())) / 100
        self.reading = self.run(
            f"decode-faster-mapped --beam=0.01 --min-active=1 {MODEL} {GRAPH}"
            f" ark:{self.archive} ark:/dev/null"
        )[1]

    def run(self, command: str) -> tuple[str, float]:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        done = subprocess.run(
            command, shell=True, cwd=self.work, capture_output=True, text=True, check=True
        )
        return done.stdout or done.stderr, sum(
            resource.getrusage(resource.RUSAGE_CHILDREN)[:2]
        ) - before

    def kaldi(self, weight: float, lattice_beam: float = 0, **options: float) -> Point:
        flags = f"--acoustic-scale={1 / weight} --beam={options['beam']}"
        flags += f" --max-active={options['max_active']}"
        given = f"--allow-partial {flags} {MODEL} {GRAPH} ark:{self.archive}"
        words = dict(line.split()[::-1] for line in (self.work / WORDS).read_text().splitlines())
        if lattice_beam:
            _, spent = self.run(
                f"latgen-faster-mapped --lattice-beam={lattice_beam} {given} ark:lattices"
            )
            numbered = f"'ark:utils/sym2int.pl --map-oov \"<UNK>\" -f 2- {WORDS} {self.text}|'"
            output, _ = self.run(f"lattice-oracle ark:lattices {numbered} ark,t:-")
            options |= {"lattice_beam": lattice_beam}
        else:
            output, spent = self.run(f"decode-faster-mapped {given} ark,t:-")
        heard = {
            key: " ".join(map(words.get, own)) for key, *own in map(str.split, output.splitlines())
        }
        errors = wer(self.references, [heard.get(key, "") for key in self.scores])
        return Point(options, errors, self.seconds / (spent - self.reading))

    def ours(self, decoder_with, **options: float) -> Point:
        decoder = decoder_with(**options)
        lattices = "lattice_beam" in options
        found = []
        spent = 0.0
        decoder.decode([next(iter(self.scores.values()))[:50]], lattices=lattices)
        for matrix in map(np.array, self.scores.values()):
            started = time.thread_time()
            found += decoder.decode([matrix], lattices=lattices)
            spent += time.thread_time() - started
        errors = wer(self.references, [one.text for one in found])
        if lattices:
            said = [reference.split() for reference in self.references]
            errors = (
                100
                * sum(map(oracle_errors, (one.lattices for one in found), said))
                / sum(map(len, said))
            )
        return Point(options, errors, self.seconds / spent)


def read_archive(path: Path) -> dict[str, np.ndarray]:
    """Binary float matrices: a key, a space, a 15-byte header and the rows."""
    content, matrices, at = np.memmap(path, mode="r"), {}, 0
    while at < len(content):
        key = content[at : at + 200].tobytes().partition(b" ")[0]
        at += len(key) + 16
        rows, columns = (int(content[n : n + 4].view("<i4")[0]) for n in (at - 9, at - 4))
        matrices[key.decode()] = (
            content[at : (at := at + 4 * rows * columns)].view("<f4").reshape(rows, columns)
        )
    return matrices


def graph_decoder(work: Path, **options: float) -> senone.ScoreDecoder:
    shown = subprocess.run(
        ["show-transitions", "data/lang/phones.txt", MODEL],
        cwd=work,
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    states = re.findall(r"pdf = (\d+)\n((?: Transition-id.*\n)+)", shown)
    columns = [int(pdf) for pdf, transitions in states for _ in transitions.splitlines()]
    return senone.ScoreDecoder.for_graph(work / GRAPH, work / WORDS, columns=columns, **options)


def limits_by_beam(measure, beams: tuple[int, ...]) -> list[dict]:
    """For each beam, the smallest limit on paths that is as accurate on `tune` as the largest."""
    chosen = []
    for beam in beams:
        points = [measure(beam=beam, max_active=limit) for limit in LIMITS]
        chosen.append(next(p.settings for p in points if p.wer <= points[-1].wer + 0.1))
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("plot", type=Path)
    given = parser.parse_args()
    work = given.work / "kaldi"
    scored = work.glob("exp/sat/decode_tune/wer_*_0.0")  # Its decoders have no word penalty.
    best = min(scored, key=lambda path: float(path.read_text().partition("%WER")[2].split()[0]))
    weight = float(best.name.split("_")[1])
    decoder = partial(graph_decoder, work, lm_weight=weight, look_ahead=0.03)
    tune, test = Part(work, "tune"), Part(work, "eval")
    best_paths = {
        OURS: [
            test.ours(decoder, **one)
            for one in limits_by_beam(partial(tune.ours, decoder), OUR_BEAMS)
        ],
        "decode-faster-mapped": [
            test.kaldi(weight, **one)
            for one in limits_by_beam(partial(tune.kaldi, weight), KALDI_BEAMS)
        ],
    }
    report(f"Best path, LM weight {weight:g}", best_paths)
    lattices = {
        OURS: [
            test.ours(decoder, beam=a, max_active=7000, lattice_beam=b) for a, b in OUR_LATTICES
        ],
        "latgen-faster-mapped": [
            test.kaldi(weight, b, beam=a, max_active=7000) for a, b in KALDI_LATTICES
        ],
    }
    report("Word lattices, oracle WER", lattices)
    plot({"Best path": best_paths, "Lattices: oracle WER": lattices}, given.plot)


if __name__ == "__main__":
    main()
