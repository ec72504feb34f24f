"""Telling a corpus's splits by their names."""

import re
from collections.abc import Iterable
from pathlib import Path

from senone.interfaces import CorpusParts

SPLIT_WORDS = {
    "train": ("train", "training"),
    "dev": ("dev", "devel", "development", "valid", "validation", "val", "tune"),
    "test": ("test", "testing", "eval", "evaluation"),
}


def split_of(name: str) -> str | None:
    """The split that a name such as `train-clean-5` or `an4_test` belongs to."""
    words = re.findall("[a-z]+", name.lower())
    # Kaldi's `train_dev` is a dev set, so the last such word counts.
    return next(
        (s for word in reversed(words) for s in SPLIT_WORDS if word in SPLIT_WORDS[s]), None
    )


def parts_among(paths: Iterable[Path], folder: Path) -> CorpusParts | None:
    """The splits among some paths below `folder`, if there is one to train on."""
    found: dict[str | None, list[Path]] = {split: [] for split in (*SPLIT_WORDS, None)}
    for path in sorted(paths):
        found[split_of(str(path.relative_to(folder)))].append(path)
    if not found["train"]:
        return None
    # Beside a plain `train`, the likes of `train_2k` are subsets of it.
    whole = [path for path in found["train"] if path.name.lower().partition(".")[0] == "train"]
    dev, test = (next(iter(found[split]), None) for split in ("dev", "test"))
    return CorpusParts(tuple(whole or found["train"]), dev, test)
