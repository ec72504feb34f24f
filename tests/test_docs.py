"""The README and the docs: their blocks run, their links lead somewhere, and nothing is stale.

A page's blocks run in order, in a folder that has the files which they name, of synthetic speech.
A spec is saved under the name in its first comment, or else as spec.yaml.
"""

import json
import lzma
import re
import runpy
import shlex
import shutil
import string
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pytest
import soundfile
import typer
from markdown_it import MarkdownIt
from ruamel.yaml import YAML

import senone
from senone.cli.app import app
from senone.language.arpa_writing import write_arpa
from senone.language.kneser_ney import estimate
from senone.spec import load_spec

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

CANNOT_RUN = {
    r"^(make|pip) |^senone plugins install": "It installs.",
    r"hf:|use: huggingface": "It downloads a model.",
    r"corpus download|examples/|runs/(gmm|lstm)\b": "It needs a corpus that is downloaded.",
    r"benchmarks/": "It is a benchmark.",
    r"^(srun|torchrun) ": "It needs a cluster.",
    r"--device cuda|^compute-sanitizer ": "It needs a GPU.",
    r"^arecord |^senone listen": "It needs a microphone.",
    r"^senone review": "It serves until it is stopped.",
    r"init_from: runs/": "It needs a network of that very shape.",
}
"""What matches is only parsed: a command with its options, or a spec without its data."""

QUICK_GMM = {"use": "gmm", "context": "monophone", "transform": "deltas", "adapt": "none"}
SPEC = {
    "data": {"train": "recordings.csv", "test": "10%"},
    "language": {"lexicon": "lexicon.txt"},
    "frontend": {"use": "mfcc", "normalize": "running"},
    "model": QUICK_GMM,
}
UNSPOKEN_WORDS = "yes living room one be quiet left atrium hurstwood"
PHONES = {"i": "IY", "o": "AO", "q": "K"}
"""The others are their letters. A page gives a pronunciation that has these."""
TABLES = "test", "calls", "prompts", "new-calls", "held-out"
TEXTS = "transcripts", "books", "held-out-calls", "more-calls"
LMS = "calls.arpa", "talks.arpa", "books.arpa.gz"


def blocks_of(page):
    tokens = MarkdownIt().parse(page.read_text("utf-8"))
    return [(token.info, token.content) for token in tokens if token.type == "fence"]


def can_run(text):
    return not any(re.search(pattern, text) for pattern in CANNOT_RUN)


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")


def write_speech(folder, clips):
    rows = [f"{path},{text}" for path, _, text in clips]
    for name in ("recordings", *TABLES):
        count = {"recordings": 48, "held-out": None}.get(name, 20)
        write_lines(folder / f"{name}.csv", ["audio,text", *rows[:count]])
    for name, (path, _, _) in zip(
        ("calls/a", "more-calls/b", "call", "new-call"), clips, strict=False
    ):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(path, folder / f"{name}.wav")
    interview = np.concatenate([soundfile.read(path)[0] for path, _, _ in clips[:48]])
    soundfile.write(folder / "interview.flac", interview, 16000)
    write_lines(folder / "interview.txt", [text for _, _, text in clips[:48]])
    (sphinx := folder / "corpora/an4/etc").mkdir(parents=True)
    write_lines(sphinx / "an4_train.fileids", [path for path, _, _ in clips[:20]])
    write_lines(sphinx / "an4_train.transcription", [text for _, _, text in clips[:20]])
    shutil.copy(folder / "test.csv", sphinx.parent / "recordings.csv")


def write_language(folder, sentences):
    words = sorted({*" ".join([*sentences, UNSPOKEN_WORDS]).split()})
    entries = (" ".join([word, *(PHONES.get(x, x.upper()) for x in word)]) for word in words)
    write_lines(folder / "lexicon.txt", entries)
    write_lines(folder / "names.txt", ["left atrium"])
    for name in TEXTS:
        write_lines(folder / f"{name}.txt", sentences)
    (folder / "books.txt.xz").write_bytes(lzma.compress((folder / "books.txt").read_bytes()))
    for name in LMS:
        write_arpa(estimate([own.split() for own in sentences], order=2), folder / name)
    (grammar,) = (text for _, text in blocks_of(ROOT / "docs/grammars.md") if "#JSGF" in text)
    (folder / "home.jsgf").write_text(grammar, "utf-8")


@pytest.fixture(scope="module")
def furnished(clips, tmp_path_factory):
    folder = tmp_path_factory.mktemp("furnished")
    write_speech(folder, clips)
    write_language(folder, [text for _, _, text in clips])
    (folder / "spec.yaml").write_text(json.dumps(SPEC))
    run = senone.train(folder / "spec.yaml", folder / "runs/first").run
    shutil.copytree(run, folder / "runs/live")  # It can stream.
    (folder / "calls.yaml").write_text("model: runs/first")  # As `senone tune -o` writes.
    path, _, text = clips[-1]
    queue = senone.ReviewQueue(folder / "queue.db")
    queue.add(senone.Recognizer.load(run).transcribe(path), path)
    queue.answer(1, text)
    return folder


def commands_of(block):
    """Each as its words, and the file that takes its output."""
    for line in block.replace("\\\n", " ").splitlines():
        for part in re.split(r" (?:&&|\|) ", re.sub(r"(^|\s)#.*", "", line)):
            command, _, output = part.partition(" > ")
            if command.strip():
                yield shlex.split(command), output.strip()


def parse(words):
    """Its options have to exist, and so have the repository's files that it names."""
    for word in words:
        if re.match(r"(\./)?(benchmarks|core|examples|plugins)\b", word) and "/" in word:
            assert (ROOT / word.rstrip("]")).exists()
        if word.endswith(".py"):
            options = re.findall(r"--[\w-]+", " ".join(words[words.index(word) :]))
            assert all(option in (ROOT / word).read_text() for option in options), words
    if words[0] == "make":
        assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text()
    if "senone" in words:
        command, arguments = typer.main.get_command(app), words[words.index("senone") + 1 :]
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        command.make_context("senone", arguments)


def specs_of(block):
    """A block that repeats a key shows an alternative on each line. What it omits is filled in."""
    keys = re.findall(r"^\w+:", block, re.MULTILINE)
    for text in block.splitlines() if len(keys) > len({*keys}) else [block]:
        spec = {"data": SPEC["data"]} | YAML(typ="safe").load(text)
        yield spec if "stages" in spec else {"model": ["subsample", "dnn"]} | spec


class Reader:
    """Does what a page says."""

    def __init__(self, cli, as_if_installed, clips):
        self.cli, self.as_if_installed = cli, as_if_installed
        samples = soundfile.read(clips[0][0])[0][::2]
        tokens = ["<pad>", "|", *string.ascii_lowercase]
        self.names = {"senone": senone, "samples": samples, "chunks": np.array_split(samples, 3)}
        self.names |= {"tokens": tokens, "log_probs": 9 * np.eye(28)[[16, 15]]}

    def senone(self, *arguments):
        code, out, err = self.cli(*arguments)
        assert code == 0, f"senone {shlex.join(map(str, arguments))}\n{err}"
        return out

    def sh(self, block):
        subprocess.run(["bash", "-n"], input=block, text=True, check=True)
        for words, output in commands_of(block):
            parse(words)
            if words[:3] == ["senone", "plugins", "install"] and Path(words[-1]).is_dir():
                self.as_if_installed(Path(words[-1]).resolve())
            if not can_run(" ".join(words)):
                continue
            assert words[0] == "senone", f"List {words[0]} in CANNOT_RUN."
            if words[1] == "init":  # It begins with nothing but the corpus.
                Path("spec.yaml").unlink()
                shutil.rmtree("runs")
            printed = self.senone(*words[1:])
            if output:
                Path(output).write_text(printed, "utf-8")

    def yaml(self, block):
        named = re.match(r"# (\S+\.yaml)\n", block)
        path = Path(named[1] if named else "spec.yaml")
        for spec in specs_of(block):
            path.write_text(json.dumps(spec))
            self.senone("check", path) if can_run(block) else load_spec(path)
            if "training" in spec:
                path.write_text(json.dumps(spec | {"training": {"steps": 2}}))

    def python(self, block):
        if not block.startswith(">>>"):  # Those are doctests.
            code = compile(block, "<block>", "exec")
            if can_run(block):
                exec(code, self.names)

    json, toml = staticmethod(json.loads), staticmethod(tomllib.loads)


@pytest.mark.parametrize("page", [*filter(blocks_of, PAGES)], ids=lambda page: page.name)
def test_a_pages_commands_specs_and_code_work(
    page, furnished, cli, as_if_installed, clips, tmp_path, monkeypatch
):
    monkeypatch.chdir(shutil.copytree(furnished, tmp_path / "work"))
    reader = Reader(cli, as_if_installed, clips)
    for language, block in blocks_of(page):
        if language:
            getattr(reader, language)(block)


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    assert all(f"(docs/{page.name})" in PAGES[0].read_text("utf-8") for page in PAGES[1:])


def test_the_reference_of_components_is_current():
    script = runpy.run_path(ROOT / "scripts/make_component_reference.py")
    assert script["PAGE"].read_text("utf-8") == script["reference"](), "Run `make docs`."
