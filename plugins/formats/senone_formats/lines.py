"""Formats whose lines, for many recordings, go in one file."""

import json
from dataclasses import replace

from senone.interfaces import Format, Hypothesis, Utterance


class Text(Format):
    needs_confidence = False

    def render(self, hypothesis: Hypothesis) -> str:
        one_line_id = " ".join(hypothesis.id.replace("\t", " ").splitlines())
        return f"{one_line_id}\t{hypothesis.text}\n"


class JsonLines(Format):
    def render(self, hypothesis: Hypothesis) -> str:
        return json.dumps(hypothesis.as_dict(), ensure_ascii=False) + "\n"


class Ctm(Format):
    def render_for(self, utterance: Utterance, hypothesis: Hypothesis) -> str:
        """Times count from the start of the file, so a segment goes by its file's name."""
        audio = utterance.audio
        is_segment = (audio.start or audio.end) and not audio.command
        named = replace(hypothesis, id=audio.path.stem) if is_segment else hypothesis
        return self.render(named, 1 + (audio.channel or 0))

    def render(self, hypothesis: Hypothesis, channel: int = 1) -> str:
        name, lines = "_".join(hypothesis.id.split()), []
        for word in hypothesis.words:
            confidence = "" if word.confidence is None else f" {word.confidence:.3f}"
            times = f"{word.start:.3f} {word.end - word.start:.3f}"
            lines.append(f"{name} {channel} {times} {word.word}{confidence}\n")
        return "".join(lines)
