"""Writing the report."""

import os
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from senone.corpus.reading import read_corpus
from senone.errors import SenoneError
from senone.files import replacing
from senone.interfaces import Hypothesis, Place, Utterance
from senone.language.text import Normalizer
from senone.run import Run, blaming_damage
from senone.scoring import Reference, score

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
    part = "test" if (folder.folder / "test.jsonl").exists() else "dev"
    listing = folder.folder / f"{part}.jsonl"
    with blaming_damage(folder.folder):
        rows = folder.listing(part)
        utterances = read_corpus(listing) if rows and all("audio" in row for row in rows) else []
        heard = folder.listing("test-hypotheses")
        results = {
            row["id"]: row for row in (heard if part == "test" else _decoded(run, utterances))
        }
        read = rows if part == "test" else [row for row in rows if row["id"] in results]
        references = [Reference(row["id"], row["text"], row.get("speaker")) for row in read]
        texts = {name: row["text"] for name, row in results.items()}
        scored = score(references, texts, normalizer := Normalizer.stored_in(manifest))
        metrics = folder.listing("metrics")
        template = (files(__package__) / "report.html").read_text("utf-8")
        page = (
            Environment(autoescape=True, undefined=StrictUndefined)
            .from_string(template)
            .render(
                name=folder.folder.resolve().name,
                stages=manifest["stages"],
                rate="wer" if normalizer.spaces else "cer",
                training=[*findings.training_charts(metrics)],
                part=part,
                unread=len(rows) - len(read),
                score=scored if results else None,
                speakers=sorted(scored.speakers.items(), key=lambda pair: -pair[1].rate),
                confusions=findings.confusions(scored),
                confidence=findings.confidence_section(scored, results),
                worst=[*findings.worst(scored, results, utterances, worst)],
            )
        )
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8", "backslashreplace")
    return path


def _decoded(run: str | os.PathLike[str], utterances: list[Utterance]) -> list[findings.Row]:
    """A run keeps no results for dev."""
    from senone.recognition.recognizer import Recognizer

    results = Recognizer.load(run).transcribe_all(utterances)
    return [result.as_dict() for result in results if isinstance(result, Hypothesis)]
