"""Training a spec into a run."""

import json
import shutil
import time
from collections.abc import Iterable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from senone.corpus.splits import read_splits
from senone.errors import Problem, SenoneError
from senone.events import Listener, ignore
from senone.files import replacing, write_text
from senone.interfaces import Hypothesis, Job, LabelDecoder, Place, UnitDecoder, Utterance
from senone.kernels import single_threaded_blas
from senone.recognition.request import PathLike
from senone.run import Run
from senone.spec import Spec, load_spec
from senone.spec.document import as_yaml
from senone.spec.merging import listed

from .evaluation import evaluate
from .fingerprints import RunKeys, run_keys
from .journal import Journal
from .preparation import Preparation, prepare
from .rehearsal import measure_durations, rehearse
from .stage import StageWork
from .teaming import require_agreement, teamed
from .workshop import Workshop


@dataclass(frozen=True)
class TrainingResult:
    run: Path
    stages: list[dict[str, Any]]
    """For each stage: `name`, `size`, `weights`, `dev`, `test` and `seconds`."""
    unreadable: list[Problem]
    """The recordings that were left out."""
    already_finished: bool
    leads: bool = True
    """False in all but the first of the processes that torchrun starts."""


def train(
    spec: PathLike,
    run: PathLike,
    settings: Sequence[str] = (),
    *,
    overwrite: bool = False,
    allow_commands: bool = False,
    tensorboard: bool = False,
    borrow_from: PathLike | None = None,
    listener: Listener = ignore,
) -> TrainingResult:
    """Train or resume, tune the decoder on dev, and score the test set.

    `settings` are as for `--set`. A finished run whose inputs have changed is refused unless
    `overwrite` is given; only the stages that depend on the change are then trained again.
    Stages that the run `borrow_from` has trained from the same inputs are copied.
    """
    loaded, folder = load_spec(Path(spec), settings), Run(Path(run))
    if any(stage.init_from == folder.folder.resolve() for stage in loaded.stages):
        message = "This is the run that init_from starts from. Choose another folder with -o."
        raise SenoneError(message, Place(folder.folder))
    problems: list[Problem] = []
    prepared = prepare(loaded, read_splits(loaded, allow_commands, problems), problems)
    job = Job(str(spec), str(run), (*listed(settings),), allow_commands)
    with (
        teamed(loaded, job) as team,
        folder.writing() if team.leads else nullcontext(),
        single_threaded_blas(),
    ):
        keys, unreadable = run_keys(loaded, prepared), list[Problem]()
        is_finished = team.leads and _is_finished(folder, keys, overwrite)
        if team.leads and not is_finished:
            _check_stages(loaded, prepared, problems)
            if borrow_from:
                _borrow(Run(Path(borrow_from)), folder, keys)
        require_agreement(team, keys, folder)
        shop = Workshop(folder, loaded, prepared, ignore, team)
        is_finished = bool(team.agreed(is_finished)[0])
        if not is_finished and team.leads:
            with closing(Journal(folder.folder, keys, listener, tensorboard)) as journal:
                unreadable = _lead(replace(shop, listener=journal), keys, journal)
        elif not is_finished:
            _train_stages(shop, keys)
        team.agreed()
    return TrainingResult(folder.folder, _summaries(folder), unreadable, is_finished, team.leads)


def _is_finished(run: Run, keys: RunKeys, overwrite: bool) -> bool:
    if not run.manifest_path.exists():
        return False
    before = run.manifest()["inputs"]
    changed = [name for name, key in keys.inputs.items() if before.get(name) != key]
    if changed and not overwrite:
        raise SenoneError(
            f"This run is finished, and since then there are changes to {', '.join(changed)}."
            " Choose another folder with -o, or give --overwrite to redo what depends on them.",
            Place(run.folder),
        )
    stored = [run.model_path(name, stage.model) for name, stage in keys.stages.items()]
    return not changed and all(
        path.exists() for path in (*stored, run.language_path(keys.language))
    )


def _check_stages(spec: Spec, prepared: Preparation, problems: list[Problem]) -> None:
    if len(spec.stages) > 1:  # A later stage's fault should not wait for the first.
        rehearse(spec, prepared, measure_durations(prepared.splits.train, True, []), problems)
    if problems:
        raise SenoneError(problems)


def _borrow(lender: Run, run: Run, keys: RunKeys) -> None:
    for name, stage in keys.stages.items():
        if (path := lender.model_path(name, stage.model)).exists():
            with replacing(run.model_path(name, stage.model)) as scratch:
                shutil.copyfile(path, scratch)


def _train_stages(shop: Workshop, keys: RunKeys) -> tuple[list[dict[str, Any]], list[Hypothesis]]:
    """A record of each, and what the last one heard in the test set."""
    works: dict[str, StageWork] = {}
    records, hypotheses = [], list[Hypothesis]()
    for stage in shop.spec.stages:
        works[stage.name] = work = StageWork(stage, keys.stages[stage.name], shop, works)
        trained, started = work.train(), time.monotonic()
        record = stage.resolved() | {"decoder": stage.decoder.resolved()}
        record |= {"by_labels": isinstance(work.parts.passes.decoder, LabelDecoder)}
        record |= {"by_units": isinstance(work.parts.passes.decoder, UnitDecoder)}
        record |= {"key": work.keys.model, "graph": work.keys.graph}
        record |= {"processes": trained["processes"]}
        record |= {"size": dict(work.parts.model.describe()), **work.tune()}
        record["dev"] |= {name.replace(" ", "_"): x for name, x in trained["accuracy"].items()}
        hypotheses, record["test"], record["speed"] = evaluate(work)
        seconds = trained["seconds"] + time.monotonic() - started
        records.append(record | {"seconds": round(seconds, 1)})
    return records, hypotheses


def _lead(shop: Workshop, keys: RunKeys, journal: Journal) -> list[Problem]:
    run, spec, prepared = shop.run, shop.spec, shop.prepared
    shop.report(prepared.notes)
    records, hypotheses = _train_stages(shop, keys)
    prepared.language.save(run.language_path(keys.language))
    _write_listings(run, spec, prepared, hypotheses)
    journal.tidy()
    for before in run.manifest()["stages"] if run.manifest_path.exists() else ():
        for record in records:  # Each threshold knows which model it holds for.
            if record["name"] == before["name"] and "policies" in before:
                record["policies"] = before["policies"]
    manifest = {
        "senone": version("senone"),
        "language": keys.language,
        "text": prepared.language.facts()["text"],
        "seed": spec.seed,
        "stages": records,
        "notes": journal.notes,
        "inputs": keys.inputs,
    }
    run.finish(manifest, keys.in_use())
    return [*shop.unreadable]


def _write_listings(run: Run, spec: Spec, prepared: Preparation, found: list[Hypothesis]) -> None:
    """For people to read. Decoding needs none of them."""
    listings = {
        "spec.yaml": as_yaml(spec.resolved()),
        "dev.jsonl": _json_lines(map(manifest_row, prepared.splits.dev)),
        "test.jsonl": _json_lines(map(manifest_row, prepared.splits.test)),
        "test-hypotheses.jsonl": _json_lines(hypothesis.as_dict() for hypothesis in found),
        "unknown-words.txt": "".join(
            f"{w}\t{n}\n" for w, n in prepared.unknown_words.most_common()
        ),
    }
    for name, text in listings.items():
        if text:
            write_text(run.folder / name, text)
        else:
            (run.folder / name).unlink(missing_ok=True)


def manifest_row(utterance: Utterance) -> dict[str, Any]:
    """A command is left out, since only a wav.scp may hold one."""
    audio = utterance.audio
    row = {
        "id": utterance.id,
        "audio": None if audio.command else str(audio.path),
        "start": audio.start or None,
        "end": audio.end,
        "channel": audio.channel,
        "speaker": utterance.speaker,
        "session": utterance.session,
        "text": utterance.text,
        "intent": utterance.intent,
    }
    return {key: value for key, value in row.items() if value is not None}


def _json_lines(rows: Iterable[dict[str, Any]]) -> str:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _summaries(run: Run) -> list[dict[str, Any]]:
    names = ("name", "size", "weights", "dev", "test", "seconds")
    return [{name: stage[name] for name in names} for stage in run.manifest()["stages"]]
