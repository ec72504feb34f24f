"""Praat's TextGrid, in its long form."""

from collections.abc import Iterator

from senone.interfaces import DocumentFormat, Segments

from .tiers import TRANSCRIPTS, Interval, tiers


class TextGrid(DocumentFormat):
    suffix, rivals = ".TextGrid", TRANSCRIPTS

    def render(self, segments: Segments) -> str:
        found = tiers(segments)
        ends = [u.audio.start + hypothesis.duration for u, hypothesis in segments]
        end = round(max([*ends, *(t.intervals[-1].end for t in found if t.intervals), 0.001]), 3)
        lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
        lines += [
            "xmin = 0",
            f"xmax = {end}",
            "tiers? <exists>",
            f"size = {len(found)}",
            "item []:",
        ]
        for number, tier in enumerate(found, 1):
            intervals = [*_without_gaps(tier.intervals, end)]
            facts = [
                'class = "IntervalTier"',
                f"name = {_quoted(tier.name)}",
                "xmin = 0",
                f"xmax = {end}",
            ]
            facts.append(f"intervals: size = {len(intervals)}")
            for index, (start, stop, text) in enumerate(intervals, 1):
                facts += [f"intervals [{index}]:", f"    xmin = {start}", f"    xmax = {stop}"]
                facts.append(f"    text = {_quoted(text)}")
            lines += [f"    item [{number}]:", *(f"        {fact}" for fact in facts)]
        return "\n".join(lines) + "\n"


def _without_gaps(intervals: list[Interval], end: float) -> Iterator[Interval]:
    reached = 0.0
    for interval in [*intervals, Interval(end, end, "")]:
        if interval.start > reached:
            yield Interval(reached, interval.start, "")
        if interval.end > interval.start:
            yield interval
        reached = interval.end


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
