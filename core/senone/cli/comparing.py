"""`compare`: a table of runs, and a sentence on each difference."""

from dataclasses import asdict
from pathlib import Path

from rich.console import Group

from senone import comparison
from senone.comparison import Row

from .console import duration, out, plain, print_json, sizes, table

SIGNIFICANCE = 0.05


def compare(runs: list[Path], as_json: bool) -> None:
    rows = comparison.compare(runs)
    if as_json:
        print_json({"runs": [*map(asdict, rows)]})
        return
    listing, *sentences = summary(rows).renderables
    out.print(listing)
    out.print(*sentences, sep="\n", soft_wrap=True)


def summary(rows: list[Row]) -> Group:
    name = "/".join(dict.fromkeys(row.measure.upper() for row in rows))
    listing = table("Run", "Size", f"Dev\n{name}", f"Test\n{name}", "Training", "Decoding", left=2)
    for row in rows:
        listing.add_row(
            plain(row.run).append(f"\n{row.seeds} seeds" * (row.seeds > 1), "dim"),
            sizes(row.size).append(f"\n{row.megabytes:,.1f} MB", "dim"),
            f"{row.dev:.2f}%",
            _test_rate(row),
            duration(row.training_seconds),
            f"{row.speed:,.0f}x" if row.speed else "-",
        )
    spread = " Seeds show their mean, deviation and range." * any(row.seeds > 1 for row in rows)
    note = f"Decoding is in times real time, as measured when the run was trained.{spread}"
    return Group(
        listing, "", *(plain(_verdict(row, rows[0])) for row in rows[1:]), plain(note, "dim")
    )


def _test_rate(row: Row) -> str:
    if row.test is None:
        return "-"
    if row.spread is None:
        return f"{row.test:.2f}%"
    low, high = min(row.test_by_seed), max(row.test_by_seed)
    return f"{row.test:.2f}%\n± {row.spread:.2f}\n{low:.1f}–{high:.1f}"


def _verdict(row: Row, baseline: Row) -> str:
    if row.difference is None or row.p_value is None:
        if untested := [one.run for one in (baseline, row) if one.test is None]:
            return (
                f"{row.run} cannot be paired with {baseline.run}: {untested[0]} has no data.test."
            )
        return f"{row.run} cannot be paired with {baseline.run}: their test sets differ."
    if not row.difference:
        return f"{row.run} makes as many errors as {baseline.run}."
    gap = f"{abs(row.difference):.2f} points {'better' if row.difference < 0 else 'worse'}"
    meaning = (
        "which is unlikely to be chance" if row.p_value < SIGNIFICANCE else "which may be chance"
    )
    p_value = "p < 0.001" if row.p_value < 0.001 else f"p = {row.p_value:.2g}"
    return (
        f"{row.run} is {gap} than {baseline.run}, {meaning} ({p_value}, paired by {row.paired_by})."
    )
