"""Writing the report."""

import os
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from senone.comparison import scored_test
from senone.corpus.reading import read_corpus
from senone.errors import SenoneError
from senone.files import replacing
from senone.interfaces import Hypothesis, Place, Utterance
from senone.language.text import Normalizer
from senone.run import Run, blaming_damage
from senone.scoring import Reference, Score, score

from . import findings

USUAL_WORST = 10


def report(
    run: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    worst: int = USUAL_WORST,
) -> Path:
    """One page that needs no other file. It holds the audio of the `worst` utterances."""
    folder = Run(Path(run))
    manifest, path = folder.manifest(), Path(output or folder.folder / "report.html")
    if path.suffix.lower() not in (".html", ".htm"):
        raise SenoneError("Name a page, such as report.html.", Place(path))
    with blaming_damage(folder.folder):
        contents = _contents(folder, manifest, worst)
        template = (files(__package__) / "report.html").read_text("utf-8")
        environment = Environment(autoescape=True, undefined=StrictUndefined)
        page = environment.from_string(template).render(contents)
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8", "backslashreplace")
    return path


def _contents(run: Run, manifest: dict[str, Any], worst: int) -> dict[str, Any]:
    part = "test" if (run.folder / "test.jsonl").exists() else "dev"
    rows, normalizer = run.listing(part), Normalizer.stored_in(manifest)
    has_audio = rows and all("audio" in row for row in rows)
    utterances = read_corpus(run.folder / f"{part}.jsonl") if has_audio else []
    if part == "test":
        scored, heard = scored_test(run, manifest), run.listing("test-hypotheses")
    else:
        scored, heard = _decode_and_score(run, utterances, normalizer)
    results = {row["id"]: row for row in heard}
    return {
        "name": run.folder.resolve().name,
        "stages": manifest["stages"],
        "rate": "wer" if normalizer.spaces else "cer",
        "training": [*findings.training_charts(run.metrics())],
        "part": part,
        "unread": len(rows) - len(scored.utterances),
        "score": scored if results else None,
        "speakers": sorted(scored.speakers.items(), key=lambda pair: -pair[1].rate),
        "confusions": findings.confusions(scored),
        "confidence": findings.confidence_section(scored, results),
        "worst": [*findings.worst(scored, results, utterances, worst)],
    }


def _decode_and_score(
    run: Run, utterances: list[Utterance], normalizer: Normalizer
) -> tuple[Score, list[dict[str, Any]]]:
    """A run keeps no results for dev."""
    from senone.recognition.recognizer import Recognizer

    results = Recognizer.load(run.folder).transcribe_all(utterances)
    heard = [result for result in results if isinstance(result, Hypothesis)]
    texts = {result.id: result.text for result in heard}
    references = [Reference(u.id, u.text or "", u.speaker) for u in utterances if u.id in texts]
    return score(references, texts, normalizer), [result.as_dict() for result in heard]
