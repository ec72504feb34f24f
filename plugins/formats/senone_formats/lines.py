"""Formats whose lines, for many recordings, go in one file."""

import json

from senone.interfaces import Format, Hypothesis


class Text(Format):
    def render(self, hypothesis: Hypothesis) -> str:
        one_line_id = " ".join(hypothesis.id.replace("\t", " ").splitlines())
        return f"{one_line_id}\t{hypothesis.text}\n"


class JsonLines(Format):
    def render(self, hypothesis: Hypothesis) -> str:
        return json.dumps(hypothesis.as_dict(), ensure_ascii=False) + "\n"


class Ctm(Format):
    def render(self, hypothesis: Hypothesis) -> str:
        name, lines = "_".join(hypothesis.id.split()), []
        for word in hypothesis.words:
            confidence = "" if word.confidence is None else f" {word.confidence:.3f}"
            lines.append(
                f"{name} 1 {word.start:.3f} {word.end - word.start:.3f} {word.word}{confidence}\n"
            )
        return "".join(lines)
