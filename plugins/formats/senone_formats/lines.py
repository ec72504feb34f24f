"""Formats with one line for each recording."""

import json

from senone.interfaces import Format, Hypothesis


class Text(Format):
    def render(self, hypothesis: Hypothesis) -> str:
        one_line_id = " ".join(hypothesis.id.replace("\t", " ").splitlines())
        return f"{one_line_id}\t{hypothesis.text}\n"


class JsonLines(Format):
    def render(self, hypothesis: Hypothesis) -> str:
        return json.dumps(hypothesis.as_dict(), ensure_ascii=False) + "\n"
