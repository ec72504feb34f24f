"""Errors against speed: each decoder's points, the ratios at equal errors, and a plot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rapidfuzz.distance import Levenshtein

OURS = "Senone"
EQUAL = 0.05
"""Error rates this close, in points, are taken as equal."""


@dataclass(frozen=True)
class Point:
    settings: dict
    wer: float
    speed: float


def wer(references: Sequence[str], texts: Sequence[str]) -> float:
    pairs = [(said.split(), heard.split()) for said, heard in zip(references, texts, strict=True)]
    return 100 * sum(Levenshtein.distance(*pair) for pair in pairs) / sum(len(a) for a, _ in pairs)


def frontier(points: Sequence[Point]) -> list[Point]:
    """Those that no faster one matches, the fastest first."""
    kept: list[Point] = []
    for point in sorted(points, key=lambda point: -point.speed):
        if not kept or point.wer < kept[-1].wer:
            kept.append(point)
    return kept


def report(title: str, curves: Mapping[str, Sequence[Point]]) -> None:
    print(f"\n{title}")
    for name, points in curves.items():
        for point in points:
            line = f"  {name:22}{point.wer:6.2f}% {point.speed:9,.0f}x  {point.settings}"
            matches = [p.speed for p in curves[OURS] if p.wer <= point.wer + EQUAL]
            if name != OURS:
                line += f"  {OURS}: {max(matches) / point.speed:.1f}x" if matches else "  unmatched"
            print(line, flush=True)


def plot(panels: Mapping[str, Mapping[str, Sequence[Point]]], path: Path) -> None:
    from matplotlib import rcParams, ticker
    from matplotlib.figure import Figure

    rcParams["svg.fonttype"] = "none"
    figure = Figure((4.2 * len(panels), 3.4), layout="constrained")
    for axes, (title, curves) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for name, points in curves.items():
            own = frontier(points)
            axes.semilogx([p.speed for p in own], [p.wer for p in own], "o-", ms=4, label=name)
        axes.set(title=title, xlabel="times real time, one thread", ylabel="WER, %")
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
        axes.xaxis.set(major_formatter="{x:,.0f}", minor_formatter=ticker.NullFormatter())
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    figure.savefig(path, metadata={"Date": None})
