"""The chart of a selection: each column's importance over the rounds, beside the best shadow's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rforest._display.plotting import BLUE, GREY, axes_for, literal_style
from rforest._display.text import printable, shorten
from rforest._spec import Floats

_COLOURS = {"confirmed": BLUE, "tentative": "#e69f00", "rejected": "#999999"}


def plot_ranges(
    names: Sequence[str], history: Floats, decisions: Sequence[str], shadows: Floats, ax: Any
) -> Any:
    """A dot for the median, a bar for the middle half and a line for the range."""
    labels = [shorten(printable(name), 40) for name in names]
    ax = axes_for(ax, (6.4, 1.3 + 0.26 * len(labels)))
    least, low, median, high, most = np.nanpercentile(history, [0, 25, 50, 75, 100], axis=0)
    for decision, colour in _COLOURS.items():
        if rows := [row for row, own in enumerate(decisions) if own == decision]:
            ax.hlines(rows, least[rows], most[rows], color=colour, linewidth=1)
            ax.hlines(rows, low[rows], high[rows], color=colour, linewidth=4)
            ax.plot(median[rows], rows, "o", color=colour, markeredgecolor="white", label=decision)
    ax.axvspan(*np.percentile(shadows, [25, 75]), color=GREY, alpha=0.12, linewidth=0, zorder=0)
    ax.axvline(np.median(shadows), color=GREY, linewidth=0.8, linestyle="--", label="best shadow")
    ax.set_yticks(np.arange(len(labels)), labels, **literal_style(labels))
    ax.set(xlabel="Out-of-bag permutation importance (z-score)", ylim=(len(labels) - 0.4, -0.6))
    ax.legend(
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=4,
        frameon=False,
        columnspacing=1,
        handletextpad=0.4,
    )
    ax.tick_params(left=False)
    ax.spines[["left", "right", "top"]].set_visible(False)
    return ax
