"""SubRip and WebVTT."""

import html
from collections.abc import Iterator

from senone.interfaces import DocumentFormat, Segments

from .phrases import LINE_CHARACTERS, phrases


class SubRip(DocumentFormat):
    suffix = ".srt"

    def render(self, segments: Segments) -> str:
        cues = enumerate(_cues(segments), 1)
        return "".join(f"{n}\n{times.replace('.', ',')}\n{text}\n\n" for n, (times, text) in cues)


class WebVtt(DocumentFormat):
    suffix = ".vtt"

    def render(self, segments: Segments) -> str:
        cues = (f"\n{times}\n{html.escape(text, quote=False)}\n" for times, text in _cues(segments))
        return "WEBVTT\n" + "".join(cues)


def _cues(segments: Segments) -> Iterator[tuple[str, str]]:
    found = (phrase for _, hypothesis in segments for phrase in phrases(hypothesis))
    for phrase in sorted(found, key=lambda phrase: phrase.start):
        yield f"{_clock(phrase.start)} --> {_clock(phrase.end)}", _in_lines(phrase.text)


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def _in_lines(text: str) -> str:
    """Two, of nearly one length, if it is too long for one."""
    spaces = [at for at, character in enumerate(text) if character == " "]
    if len(text) <= LINE_CHARACTERS or not spaces:
        return text
    at = min(spaces, key=lambda at: abs(2 * at - len(text)))
    return f"{text[:at]}\n{text[at + 1 :]}"
