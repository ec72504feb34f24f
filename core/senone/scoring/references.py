"""The references to score against: a corpus, or a file of transcripts."""

import re
from itertools import islice
from pathlib import Path

from senone.corpus.audio import audio_suffixes
from senone.corpus.reading import read_corpus
from senone.errors import SenoneError
from senone.files import numbered_lines
from senone.interfaces import Place, ReadOptions

from .rates import Reference
from .transcripts import read_transcripts


def read_references(path: Path, options: ReadOptions) -> list[Reference]:
    try:
        utterances = read_corpus(path, options)
        references = [Reference(u.id, u.text, u.speaker) for u in utterances if u.text is not None]
    except SenoneError:
        if not path.is_file() or options.columns or _mentions_audio(path):
            raise
        references = []
    if not references and path.is_file() and not _mentions_audio(path):
        references = read_transcripts(path)
    if not references:
        raise SenoneError("There are no transcripts here to score against.", Place(path))
    return references


def _mentions_audio(path: Path) -> bool:
    opening = " ".join(line for _, line in islice(numbered_lines(path), 20)).lower()
    return not audio_suffixes().isdisjoint(re.findall(r"\.\w+", opening))
