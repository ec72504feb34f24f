"""A first spec for a corpus."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from senone.corpus.audio import readable_duration
from senone.corpus.reading import find_parts, read_corpus
from senone.corpus.speakers import named_speakers
from senone.errors import SenoneError
from senone.interfaces import Place, ReadOptions, Utterance

from .document import as_yaml

TEST_SHARE = "10%"
TINY_MINUTES, SAMPLED = 30, 50
HINTS = {
    "held out": "# A share is held out of train: whole speakers, or if they are few, recordings.\n",
    "lexicon": "# Without language.lexicon, words are spelled in their letters.\n",
    "lm": "# Without language.lm, a trigram is estimated from the transcripts.\n",
}
NETWORK_HINT = "# For a neural model, see docs/networks.md and the specs in examples/an4/.\n"
PRETRAINED = """\
frontend: {use: huggingface, model: facebook/wav2vec2-base-960h, layers: 8}
model: {use: lstm, size: 128, layers: 1, dropout: 0.2}
loss: {use: ctc, units: characters}
"""


@dataclass(frozen=True)
class Draft:
    text: str
    utterances: int
    speakers: int
    is_tiny: bool
    """Whether there is so little speech that a pretrained encoder would help most."""


def draft_spec(corpus: Path, spec: Path, options: ReadOptions, pretrained: bool = False) -> Draft:
    """`spec` is where the text will be saved, which its paths are relative to."""
    parts = find_parts(corpus)
    root = (corpus if corpus.is_dir() else corpus.parent).resolve()
    options = replace(options, root=root)

    def transcribed(path: Path | None) -> list[Utterance]:
        return [u for u in read_corpus(path, options) if u.text is not None] if path else []

    def source(path: Path) -> Any:
        extras = {"columns": dict(options.columns), "tiers": [*options.tiers]}
        given = {key: value for key, value in extras.items() if value}
        return {"path": _relative(path, root), **given} if given else _relative(path, root)

    train = [utterance for path in parts.train for utterance in transcribed(path)]
    if not train:
        raise SenoneError(
            "There are no transcribed recordings here. Give a table of audio paths and text, or a"
            " folder with a .txt, .TextGrid or .eaf file beside each recording. If a table has"
            " headings of its own, name them: --column text=HEADING --column speaker=HEADING.",
            Place(corpus),
        )
    sample = train[:: len(train) // SAMPLED + 1]
    if not any(os.path.exists(utterance.audio.path) for utterance in sample):  # noqa: PTH110
        raise SenoneError(
            f"The recordings cannot be found: there is no {train[0].audio.path}. Write each"
            " one's path from this file's folder, or put them beside it.",
            train[0].place,
        )
    sources = [source(path) for path in parts.train]
    near = os.path.commonpath([root, spec.resolve().parent]) != root.anchor
    data: dict[str, Any] = {"root": _relative(root, spec.resolve().parent) if near else str(root)}
    data["train"] = sources if len(sources) > 1 else sources[0]
    if parts.dev and transcribed(parts.dev):
        data["dev"] = source(parts.dev)
    data["test"] = source(parts.test) if parts.test and transcribed(parts.test) else TEST_SHARE
    files = {"lexicon": parts.lexicon, "lm": parts.lm}
    language = {key: _relative(path, root) for key, path in files.items() if path}
    text = as_yaml({"data": data}) + (HINTS["held out"] if data["test"] == TEST_SHARE else "")
    text += as_yaml({"language": language}) if language else ""
    text += "".join(HINTS[key] for key in files if key not in language)
    text += PRETRAINED if pretrained else "model: gmm\n" + NETWORK_HINT
    minutes = sum(readable_duration(u.audio) for u in sample) / 60 * len(train) / len(sample)
    return Draft(text, len(train), len(named_speakers(train)), minutes < TINY_MINUTES)


def _relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path.parent.resolve() / path.name, folder)).as_posix()
