"""Finished runs side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import numpy as np

from senone.errors import SenoneError
from senone.interfaces import Array, Place
from senone.language.text import Normalizer
from senone.run import Run, blaming_damage, seeded_runs
from senone.scoring import Reference, Score, score
from senone.scoring.rates import independent_blocks
from senone.scoring.significance import paired_p_value
from senone.spec.schema import STAGE_KEYS
from senone.storage import digest

Manifests = dict[Run, dict[str, Any]]
"""Of each seed."""
Sentences = tuple[tuple[str, tuple[str, ...]], ...]


@dataclass(frozen=True)
class Row:
    """A run's last stage, or the mean over a folder of seeds. Rates are in percent."""

    run: str
    seeds: int
    measure: str
    """wer, or cer for a script without spaces."""
    dev: float
    test: float | None
    test_by_seed: list[float]
    spread: float | None
    """The standard deviation of those."""
    size: dict[str, int]
    megabytes: float
    training_seconds: float
    """Of all stages, from audio to a scored test set."""
    speed: float | None
    """Seconds of the test set decoded in a second."""
    difference: float | None
    """From the first row, if it has the same test set."""
    p_value: float | None
    paired_by: str | None


@dataclass(frozen=True)
class _Tested:
    sentences: Sentences
    speakers: list[str | None]
    errors: Array
    """(seeds, utterances)."""


def compare(runs: Sequence[str | Path]) -> list[Row]:
    """Each is a run, or a folder that `train --seeds` made. The first is the baseline."""
    rows: list[Row] = []
    baseline = None
    for folder in map(Path, runs):
        seeds = seeded_runs(folder) or [Run(folder)]
        with blaming_damage(folder):
            manifests = {run: run.manifest() for run in seeds}
            tested = _tested(manifests)
            rows.append(_row(folder, manifests, tested, baseline))
        baseline = tested if len(rows) == 1 else baseline
    return rows


def _row(folder: Path, seeds: Manifests, tested: _Tested | None, baseline: _Tested | None) -> Row:
    manifests = seeds.values()
    last = [manifest["stages"][-1] for manifest in manifests]
    measure = "wer" if "wer" in last[0]["dev"] else "cer"
    rates = [stage["test"][measure] for stage in last if stage["test"]]
    speeds = [stage["speed"] for stage in last if stage.get("speed")]
    return Row(
        str(folder),
        len(seeds),
        measure,
        mean(stage["dev"][measure] for stage in last),
        mean(rates) if rates else None,
        rates,
        stdev(rates) if len(rates) > 1 else None,
        {str(name): int(count) for name, count in last[0]["size"].items()},
        sum(path.stat().st_size for path in next(iter(seeds)).files()) / 1e6,
        mean(sum(stage["seconds"] for stage in manifest["stages"]) for manifest in manifests),
        mean(speeds) if speeds else None,
        *_against(baseline, tested),
    )


def _against(
    baseline: _Tested | None, other: _Tested | None
) -> tuple[float | None, float | None, str | None]:
    if not (baseline and other and baseline.sentences == other.sentences):
        return None, None, None
    unit, blocks = independent_blocks(baseline.speakers)
    first, second = (
        np.stack([one.errors[:, block].sum(axis=1) for block in blocks], axis=1)
        for one in (baseline, other)
    )
    words = max(sum(len(said) for _, said in baseline.sentences), 1)
    difference = 100 * (second.sum(axis=1).mean() - first.sum(axis=1).mean()) / words
    return float(difference), paired_p_value(first, second), unit


def _tested(seeds: Manifests) -> _Tested | None:
    if len(seeds) > 1 and len({*map(_recipe, seeds.values())}) > 1:
        message = "These seeds come from different specs. Run `senone train --seeds` again."
        raise SenoneError(message, Place(next(iter(seeds)).folder.parent))
    if not all((run.folder / "test.jsonl").exists() for run in seeds):
        return None
    scored = [scored_test(run, manifest).utterances for run, manifest in seeds.items()]
    return _Tested(
        tuple((one.id, one.reference) for one in scored[0]),
        [one.speaker for one in scored[0]],
        np.array([[one.words.errors for one in own] for own in scored]),
    )


def scored_test(run: Run, manifest: dict[str, Any]) -> Score:
    references = [Reference(r["id"], r["text"], r.get("speaker")) for r in run.listing("test")]
    heard = {record["id"]: record["text"] for record in run.listing("test-hypotheses")}
    if references and not (path := run.folder / "test-hypotheses.jsonl").exists():
        raise SenoneError(
            "This file is missing. `senone decode -o` can write it again.", Place(path)
        )
    return score(sorted(references, key=lambda r: r.id), heard, Normalizer.stored_in(manifest))


def _recipe(manifest: dict[str, Any]) -> str:
    """All that went into a run but its seed."""
    stages = [[stage[key] for key in STAGE_KEYS] for stage in manifest["stages"]]
    inputs = {
        name: key for name, key in manifest["inputs"].items() if not name.startswith("the stage")
    }
    return digest(stages, inputs)
