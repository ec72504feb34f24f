"""CMU Sphinx's layout: etc/NAME.fileids, etc/NAME.transcription and wav/."""

import re
from collections import defaultdict, deque
from dataclasses import replace
from pathlib import Path

from senone.corpus.naming import named
from senone.errors import Problem, SenoneError
from senone.files import numbered_lines
from senone.interfaces import Audio, CorpusParts, Layout, Place, ReadOptions, Utterance

from .locating import AudioFinder, names_in
from .splits import parts_among

TRAILING_ID = re.compile(r"(?:^|(?<=[\s>]))\(([^()]+)\)$")
SENTENCE_MARK = re.compile(r"</?s>", re.IGNORECASE)


class Sphinx(Layout):
    priority = 30

    def recognizes(self, path: Path) -> bool:
        return path.suffix in (".fileids", ".transcription")

    def read(self, path: Path, options: ReadOptions) -> list[Utterance]:
        listing, transcription = path.with_suffix(".fileids"), path.with_suffix(".transcription")
        if not listing.exists():
            raise SenoneError(f"There is no {listing.name} to list the audio.", Place(path))
        top = path.resolve().parent.parent
        finder = AudioFinder(top / "wav", options.root, top, path.parent)
        utterances = []
        for number, line in numbered_lines(listing):
            audio = Audio(finder.locate(line))
            speaker = audio.path.parent.name if re.search(r"[/\\]", line) else None
            utterances.append(Utterance("", audio, None, speaker, Place(listing, number)))
        if transcription.exists():
            utterances = _transcribed(utterances, transcription)
        return named(utterances)

    def parts(self, folder: Path) -> CorpusParts | None:
        files = [folder / "etc" / name for name in names_in(folder / "etc")]

        def ending(*suffixes: str) -> list[Path]:
            return [file for file in files if file.name.endswith(suffixes)]

        if not (listings := ending(".fileids")):
            return None
        return replace(
            parts_among(listings, folder) or CorpusParts(tuple(listings)),
            lexicon=next(iter(ending(".dic", ".dict")), None),
            lm=next(iter(ending(".lm", ".lm.gz", ".arpa", ".arpa.gz")), None),
        )


def _transcribed(utterances: list[Utterance], transcription: Path) -> list[Utterance]:
    """Pair recordings with transcripts by id, and in order where ids are alike or left out."""
    waiting: defaultdict[str, deque[tuple[str, Place]]] = defaultdict(deque)
    for number, line in numbered_lines(transcription):
        name = found[1].strip() if (found := TRAILING_ID.search(line)) else ""
        text = SENTENCE_MARK.sub("", line[: found.start()] if found else line).strip()
        waiting[name].append((text, Place(transcription, number)))
    paired, problems = [], []
    for utterance in utterances:
        parts = (*utterance.audio.path.parent.parts, utterance.audio.path.stem)
        names = ["/".join(parts[depth:]) for depth in range(1, len(parts))]
        if queue := next(filter(None, map(waiting.get, [*names, ""])), None):
            text, place = queue.popleft()
            paired.append(replace(utterance, text=text, place=place))
        else:
            message = f'"{parts[-1]}" has no line in {transcription.name}.'
            problems.append(Problem(message, utterance.place))
    # A list may pick some of the transcripts, but only ids can say which.
    if problems := problems + [
        Problem("This transcript has no id, and no recording is left for it.", place)
        for _, place in waiting[""]
    ]:
        raise SenoneError(problems)
    return paired
