"""Every command and public call, on a small input and on a large one: CPU time and peak memory.

usage: python benchmarks/commands.py CORPORA BOOKS LEXICON WORK [WORD...]

With WORDs, only the rows that have one of them in their names are timed.
"""

import argparse
import json
import lzma
import os
import shutil
import sys
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from timing import SENONE, Timing, timed

SPEC = Path(__file__).parents[1] / "examples/an4/gmm.yaml"
STREAMING = ("frontend={use: mfcc, normalize: running}", "model.adapt=none")


@dataclass(frozen=True)
class Size:
    name: str
    trained: int
    """Utterances of AN4's 948 for training, which are listed again under new names if need be."""
    heard: int
    """The same, of its 130 for testing."""
    listed: int
    """Utterances for the commands that decode nothing."""
    lines: int | None
    """Of the books."""
    ngrams: int
    """In the LM of those lines."""


SIZES = (
    Size("small", 948, 130, 1000, 50_000, 40_000),
    Size("large", 9480, 1300, 100_000, None, 400_000),
)
COMMANDS = {
    "init": "init {listed} -o {out}/spec.yaml",
    "check": "check {spec} --set data.root={an4} --set data.train={listed}",
    "train": "train {spec} --set data.root={an4} --set data.train={trained}"
    " --set data.test={heard} -o {own}/run",
    "train, finished": "train {spec} --set data.root={an4} --set data.train={trained}"
    " --set data.test={heard} -o {own}/run",
    "decode": "decode {model} {heard} -o {out}/heard.txt",
    "decode --format jsonl --queue": "decode {model} {heard} --format jsonl -o {out}/heard.jsonl"
    " --threshold 0.9 --queue {own}/queue.db",
    "decode, one recording": "decode {model} {long} -o {out}/long.srt",
    "listen": "listen {live}",
    "align": "align {model} {heard} -o {out}/times.jsonl",
    "tune": "tune {model} {heard} --minutes 100 -o {out}/tuned.yaml",
    "calibrate": "calibrate {model} {heard} -o {out}/calibrated.yaml",
    "score": "score {listed} {guessed}",
    "compare": "compare {own}/run {own}/run",
    "report": "report {own}/run -o {out}/report.html",
    "lm estimate": "lm estimate {text} -o {own}/lm.arpa",
    "lm prune": "lm prune {own}/lm.arpa -o {out}/pruned.arpa --threshold 1e-6",
    "lm interpolate": "lm interpolate {own}/lm.arpa {an4}/etc/an4.lm -o {out}/mixed.arpa",
    "lm perplexity": "lm perplexity {own}/lm.arpa {text}",
    "g2p": "g2p {lexicon} {text}",
    "graph": "graph {model} -o {out}/graph --lexicon {own}/sayable.dic --lm {words}",
}
WITHOUT_INPUT = ("--help", "plugins list", "plugins show gmm", "plugins new loss mine", "schema")
LOADED = "recognizer = senone.Recognizer.load('{model}'); corpus = senone.read_corpus('{heard}'); "
CALLS = {
    "read_corpus": "senone.read_corpus('{listed}')",
    "transcribe": LOADED + "[recognizer.transcribe(one.audio.path) for one in corpus]",
    "transcribe_all": LOADED + "[*recognizer.transcribe_all(corpus)]",
    "align": LOADED + "[recognizer.align(one.audio.path, one.text) for one in corpus]",
    "with_hotwords": LOADED + "recognizer.with_hotwords("
    "[one.text + ' ' + corpus[number // 130].text for number, one in enumerate(corpus)])",
    "ReviewQueue": "import numpy; queue = senone.ReviewQueue('{own}/full.db'); "
    "heard = senone.Hypothesis('a', 'NO', (senone.Word('NO', 0, 1, 0.5),), 1, 0.5); "
    "[queue.add(heard, numpy.random.rand(8000) - 0.5, 8000) for _ in range({trained_count})]; "
    "[queue.answer(item.number, 'YES') for item in iter(lambda: queue.take('me'), None)]",
    "ScoreDecoder": "import numpy; scores = numpy.load('{scores}'); "
    "senone.ScoreDecoder.for_ctc(list({letters!r}), lm='{words}').decode(scores)",
}
"""`train`, `tune`, `calibrate`, `compare`, `report` and `stream` are what their commands call."""
LETTERS = "_ ABCDEFGHIJKLMNOPQRSTUVWXYZ'"


def listed(corpus: Path, count: int, path: Path) -> list[dict]:
    """Each copy has files of its own, or they would be read only once."""
    import senone

    utterances, rows = senone.read_corpus(corpus), []
    (folder := path.with_suffix("")).mkdir()
    for number, one in enumerate(islice(cycle(utterances), count)):
        copy, audio = number // len(utterances), folder / f"{number}{one.audio.path.suffix}"
        os.link(one.audio.path, audio)
        rows.append({"audio": str(audio), "speaker": f"{one.speaker}-{copy}", "text": one.text})
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return rows


def furnish(an4: Path, books: Path, own: Path, size: Size) -> None:
    """In a child process, since the peak memory of every later child starts from its parent's."""
    import numpy as np
    import soundfile

    own.mkdir(parents=True)
    listed(an4 / "etc/an4_train.fileids", size.trained, own / "trained.jsonl")
    heard = listed(an4 / "etc/an4_test.fileids", size.heard, own / "heard.jsonl")
    rows = listed(an4 / "etc/an4_train.fileids", size.listed, own / "listed.jsonl")
    guesses = ({"id": str(n), "text": row["text"].replace("E ", "")} for n, row in enumerate(rows))
    (own / "guessed.jsonl").write_text("".join(json.dumps(row) + "\n" for row in guesses))
    samples = [soundfile.read(row["audio"], dtype="int16")[0] for row in heard]
    soundfile.write(own / "long.wav", np.concatenate(samples), 16000)
    with lzma.open(books, "rt") as lines:
        text = [*islice(lines, size.lines)]
    (own / "text.txt").write_text("".join(text))
    # Synthetic scores: the letters of the books, with a blank after each, in noise.
    letters = "".join(text[: 10 * size.heard]).upper().replace("\n", " ")
    columns = np.array([(LETTERS.find(x), 0) for x in letters[: 100 * size.heard]])
    scores = np.random.default_rng(0).normal(0, 1.5, (columns.size, len(LETTERS)))
    scores[np.arange(columns.size), columns.ravel().clip(0)] += 10
    np.save(own / "scores.npy", scores.astype(np.float32).reshape(size.heard, 200, -1))
    estimate = "lm", "estimate", own / "text.txt", "--size", size.ngrams
    timed(SENONE, *estimate, "-o", own / "words.arpa")


def places(given: argparse.Namespace, size: Size) -> dict[str, object]:
    own, an4 = given.work / size.name, given.corpora / "an4"
    if not own.exists():
        timed(sys.executable, __file__, "furnish", an4, given.books, own, SIZES.index(size))
    phones, entries = {*(an4 / "etc/an4.phone").read_text().split()}, given.lexicon.read_text()
    sayable = (line for line in entries.splitlines(True) if {*line.split()[1:]} <= phones)
    (own / "sayable.dic").write_text("".join(sayable))
    found = {file.stem: file for file in own.iterdir() if file.is_file()}
    found |= {"own": own, "out": given.work / "out", "an4": an4, "spec": SPEC, "letters": LETTERS}
    found |= {"trained_count": size.trained}
    return (
        found | {name: given.work / name for name in ("model", "live")} | {"lexicon": given.lexicon}
    )


def measure(name: str, written: str, known: dict[str, object], is_call: bool) -> Timing:
    own, out = Path(known["own"]), Path(known["out"])
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    os.chdir(out)
    if name == "train":
        shutil.rmtree(own / "run", ignore_errors=True)
    if "--queue" in name:
        (own / "queue.db").unlink(missing_ok=True)
    if "ReviewQueue" in name:
        (own / "full.db").unlink(missing_ok=True)
    if is_call:
        code = f"import senone; {written.format(**known)}"
        return timed(sys.executable, "-c", code, XDG_CACHE_HOME=str(out))
    words = [word.format(**known) for word in written.split()]
    return timed(SENONE, *words, stdin=own / "long.wav", XDG_CACHE_HOME=str(out))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpora", "books", "lexicon", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("words", nargs="*")
    given = parser.parse_args()
    for name, settings in (("model", ()), ("live", STREAMING)):
        options = (
            w for x in (f"data.root={given.corpora / 'an4'}", *settings) for w in ("--set", x)
        )
        if not (given.work / name / "run.json").exists():
            timed(SENONE, "train", SPEC, *options, "-o", given.work / name)
    known = [places(given, size) for size in SIZES]
    rows = [(name, name, known[:1], False) for name in WITHOUT_INPUT]
    rows += [(name, written, known, False) for name, written in COMMANDS.items()]
    rows += [(f"Python: {name}", written, known, True) for name, written in CALLS.items()]
    rows += [("review --export", "review {own}/full.db --export {out}/queue.csv", known, False)]
    for name, written, sizes, is_call in rows:
        if any(word in name for word in given.words or [""]):
            timings = (measure(name, written, own, is_call) for own in sizes)
            cells = (f"{one.cpu_seconds:.1f} s, {one.megabytes:.0f} MB |" for one in timings)
            print(f"| `{name}` |", *cells, flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["furnish"]:
        furnish(*map(Path, sys.argv[2:5]), SIZES[int(sys.argv[5])])
    else:
        main()
