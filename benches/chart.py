"""Draws how many times faster rforest is than each peer: python benches/chart.py results.json chart.svg"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from matplotlib.figure import Figure
from report import lead

PEERS = {
    "sklearn": ("scikit-learn", "#e69f00", "o"),
    "intel": ("Intel", "#0072b2", "s"),
    "amd": ("AMD", "#cc79a7", "D"),
    "ydf": ("YDF", "#009e73", "^"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the --out file of compare.py")
    parser.add_argument("picture", type=Path)
    parser.add_argument("--suite", default="default", choices=["default", "options", "shapes"])
    arguments = parser.parse_args()
    results = json.loads(arguments.results.read_text())
    rows = [row for row in results["rows"] if row["suite"] == arguments.suite and lead(row, "fit")]
    if not rows:
        parser.error(f"{arguments.results} compares no case of the suite {arguments.suite}")
    rows.sort(key=lambda row: lead(row, "fit") or 0)

    figure = Figure(figsize=(9, 1.6 + 0.26 * len(rows)), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, call in zip(panels, ("fit", "predict"), strict=True):
        for peer, (name, colour, marker) in PEERS.items():
            if points := [(ratio, at) for at, row in enumerate(rows) if (ratio := lead(row, call, peer))]:
                axes.scatter(
                    *zip(*points, strict=True), label=f"than {name}", color=colour, marker=marker, zorder=3
                )
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_xscale("log")
        low, high = axes.get_xlim()
        ticks = [tick for tick in (0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500) if low <= tick <= high]
        axes.set_xticks(ticks, [f"{tick:g}\N{MULTIPLICATION SIGN}" for tick in ticks])
        axes.minorticks_off()
        axes.grid(color="#e4e4e4")
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_title(f"{call}: times faster")
    panels[0].set_yticks(range(len(rows)), [row["case"] for row in rows])
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    figure.supxlabel(
        "{CPU}, {threads} threads, {instruction set}".format(**results["machine"]), fontsize="small"
    )
    figure.savefig(arguments.picture, dpi=150)


if __name__ == "__main__":
    main()
