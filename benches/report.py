"""Results as Markdown: for each suite, a table for each figure."""

from __future__ import annotations

from statistics import geometric_mean
from typing import Any

Row = dict[str, Any]  # one case: its suite, name and size, and each library's figures or a note
SCORE_MARGIN = 0.01  # a peer that scores further below rforest has done a smaller job


def is_cost(figure: str) -> bool:
    return figure != "score" and "share" not in figure


def show(figure: str, value: float) -> str:
    if not is_cost(figure):
        return f"{value:.4f}" if figure == "score" else f"{value:.1%}"
    if figure in ("peak memory", "file size"):
        return f"{value / 1e6:,.{2 if value < 1e7 else 0}f} MB"
    unit, scale = ("s", 1) if value >= 1 else ("ms", 1e3) if value >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{value * scale:.3g}'):g} {unit}"


def figures_of(row: Row, figure: str) -> dict[str, float]:
    return {library: found[figure] for library, found in row["libraries"].items() if figure in found}


def lead(row: Row, figure: str, peer: str | None = None) -> float | None:
    """How many times rforest's cost goes into that of a peer: by default the best that scores as well."""
    costs, scores = figures_of(row, figure), figures_of(row, "score")
    ours, needed = costs.pop("rforest", None), scores.get("rforest", 0) - SCORE_MARGIN
    rivals = (
        cost
        for library, cost in costs.items()
        if library == "sklearn" or scores.get(library, needed) >= needed
    )
    theirs = costs.get(peer) if peer else min(rivals, default=None)
    return theirs / ours if ours and theirs else None


def _table(rows: list[Row], figure: str) -> list[str]:
    libraries = list(dict.fromkeys(library for row in rows for library in row["libraries"]))
    peers: dict[str, str | None] = {}
    if is_cost(figure) and len(libraries) > 1:
        peers = {"best peer ÷ rforest": None}
        if len(libraries) > 2 and "sklearn" in libraries:
            peers["sklearn ÷ rforest"] = "sklearn"
    ratios = [[lead(row, figure, peer) for row in rows] for peer in peers.values()]
    lines = [
        [figure, "training data", "trees", *libraries, *peers],
        [":--", *["--:"] * (2 + len(libraries) + len(peers))],
    ]
    for index, row in enumerate(rows):
        found = [row["libraries"].get(library, {}) for library in libraries]
        cells = [show(figure, one[figure]) if figure in one else one.get("note", "") for one in found]
        leads = [f"{column[index]:.1f}" if column[index] else "" for column in ratios]
        lines.append([row["case"], "{:,} x {:,}".format(*row["shape"]), str(row["trees"]), *cells, *leads])
    known = [[ratio for ratio in column if ratio] for column in ratios]
    if len(rows) > 1 and known and all(known):
        for title, summary in ("geometric mean", geometric_mean), ("smallest", min):
            lines.append(
                [
                    f"**{title}**",
                    *[""] * (2 + len(libraries)),
                    *(f"**{summary(column):.1f}**" for column in known),
                ]
            )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return [
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)) + " |"
        for line in lines
    ]


def _comparisons(rows: list[Row]) -> list[str]:
    ours = {row["case"]: row["libraries"].get("rforest", {}) for row in rows}
    lines = []
    for row in rows:
        mine, base = ours[row["case"]], ours.get(row["versus"], {})
        ratios = [
            f"{name} {mine[name] / base[name]:.2f}"
            for name in mine
            if is_cost(name) and name != "note" and base.get(name)
        ]
        if ratios:
            lines += [f"{row['case']} ÷ {row['versus']}: {', '.join(ratios)}", ""]
    return lines


def markdown(rows: list[Row]) -> str:
    lines = []
    for suite in dict.fromkeys(row["suite"] for row in rows):
        members = [row for row in rows if row["suite"] == suite]
        lines += [f"## {suite}", ""]
        figures = dict.fromkeys(
            name for row in members for found in row["libraries"].values() for name in found
        )
        figures.pop("note", None)
        for figure in figures:
            lines += [*_table([row for row in members if figures_of(row, figure)], figure), ""]
        lines += _comparisons(members)
    return "\n".join(lines)
