"""Input past each stated limit is refused by a process that has little memory."""

import gzip
import json
import os
import struct
import subprocess
import sys

import numpy as np
import pytest
import soundfile

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it caps the address space")

SCRIPT = """
import json, resource, sys
from pathlib import Path
from senone import SenoneError, read_corpus
from senone.corpus.audio import read_blocks
from senone.corpus.utterances import LONGEST_SECONDS, joined
from senone.grammar import Grammar
from senone.interfaces import Audio
from senone.language.arpa import read_arpa
from senone.language.lexicon import read_lexicon
from senone.language.text import Normalizer
from senone.run import Run
from senone.scoring import read_transcripts
from senone.spec import load_spec

READERS = {
    "spec": load_spec,
    "grammar": lambda path: Grammar.read(path, Normalizer())._acceptor,
    "corpus": read_corpus,
    "annotation": lambda path: read_corpus(path.with_suffix(".wav")),
    "transcripts": read_transcripts,
    "lexicon": lambda path: read_lexicon(path, Normalizer()),
    "lm": lambda path: read_arpa(path, None),
    "utterance": lambda path: joined(read_blocks(Audio(path), 16000), 16000, LONGEST_SECONDS),
    "run": lambda path: Run(path.parent).manifest(),
}
used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 400_000_000,) * 2)
for name, reader in json.loads(sys.argv[1]).items():
    try:
        outcome = f"read {type(READERS[reader](Path(name).absolute()))}"
    except SenoneError as error:
        outcome = str(error)[:2000]
    except Exception as error:
        outcome = f"crashed with {type(error)}"
    print(json.dumps([name, outcome]))
"""
HUGE = 1 << 31


def doubled(first, further, count):
    return first + "".join(further.format(n + 1, n) for n in range(count))


def wav_header(rate, size):
    fields = (b"RIFF", size + 36, b"WAVEfmt ", 16, 1, 1, rate, 2 * rate, 2, 16, b"data", size)
    return struct.pack("<4sI8sIHHIIHH4sI", *fields)


ENTITIES = doubled('<!DOCTYPE a [<!ENTITY e0 "ha">', '<!ENTITY e{0} "&e{1};&e{1};">', 40)
NESTED = "a{0}: &a{0} " + "[" * 30 + "*a{1}" + "]" * 30 + "\n"
CASES = {  # Each has its reader, its content, and its refusal. A number pads it with zeros.
    "huge.yaml": ("spec", (b"", HUGE), "A spec may have 1,000,000 characters"),
    "aliases.yaml": ("spec", doubled("a0: &a0 x\n", "a{0}: &a{0} [*a{1}, *a{1}]\n", 60), "expand"),
    "texts.yaml": ("spec", f"a: &a {'x' * 50_000}\nseed: [{'*a, ' * 500}]", "Aliases expand"),
    "deep.yaml": ("spec", "[" * 100_000, "nests at most 32 deep"),
    "deep-aliases.yaml": ("spec", doubled("a0: &a0 x\n", NESTED, 70), "nests at most 32 deep"),
    "base-0.yaml": ("spec", "extends: base-1.yaml", "may build on 32 others"),
    "huge.jsgf": ("grammar", (b"", HUGE), "A grammar may have 10,000,000 characters"),
    "brackets.jsgf": ("grammar", "public <a> = " + "(" * 20_000, "nested 100 deep"),
    "rules.jsgf": ("grammar", doubled("<r0> = a;", "public <r{0}> = <r{1}> a;", 150), "100 deep"),
    "doubling.jsgf": (
        "grammar",
        doubled("<r0> = a;", "<r{0}> = <r{1}> <r{1}>;", 60) + "public <r> = <r60>;",
        "too large",
    ),
    "recursive.jsgf": ("grammar", "public <a> = b | <a> <a>;", "only as its last item"),
    "line.csv": ("corpus", (b"audio,text\n", HUGE), ":2  A line may have 10,000,000 characters"),
    "deep.jsonl": ("corpus", '{"audio": ' + "[" * 100_000, ":1  This line is nested too deeply"),
    "deep.heard": ("transcripts", '{"id": ' + "[" * 100_000, ":1  This line is nested too deeply"),
    "entities.eaf": ("annotation", ENTITIES + "]><a>&e40;</a>", "declares XML entities"),
    "huge.TextGrid": ("annotation", (b"", HUGE), "may have 100,000,000 characters"),
    "line.dict": ("lexicon", (b"", HUGE), "A line may have"),
    "line.arpa.gz": ("lm", gzip.compress(bytes(1 << 20)) * 2000, "A line may have"),
    "count.arpa": ("lm", "\\data\\\nngram 1=9999999999\n\\1-grams:\n\\end\\", "lists 0 1-grams"),
    "day.wav": ("utterance", (wav_header(16000, HUGE - 44), HUGE), "may last 10 minutes"),
    "slow.wav": ("utterance", (wav_header(1, 1 << 20), 1 << 20), "A rate is from 1,000"),
    "run.json": ("run", "[" * 100_000, "This file is damaged"),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, (reader, content, _) in CASES.items():
        opening, size = content if isinstance(content, tuple) else (content, None)
        (folder / name).write_bytes(opening if isinstance(opening, bytes) else opening.encode())
        if size:
            os.truncate(folder / name, size)  # It takes no room on the disk.
        if reader == "annotation":
            soundfile.write((folder / name).with_suffix(".wav"), np.zeros(9), 8000)
    for number in range(1, 40):
        (folder / f"base-{number}.yaml").write_text(f"extends: base-{number + 1}.yaml")
    readers = json.dumps({name: reader for name, (reader, *_) in CASES.items()})
    command = [sys.executable, "-c", SCRIPT, readers]
    printed = subprocess.check_output(command, cwd=folder, text=True, timeout=300)
    return dict(map(json.loads, printed.splitlines()))


@pytest.mark.parametrize("name", CASES)
def test_input_past_a_limit_is_refused_under_a_memory_cap(outcomes, name):
    assert CASES[name][2] in outcomes[name]
