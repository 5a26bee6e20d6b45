"""The bar chart of a number for each feature."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rforest._display.plotting import BLUE, GREY, axes_for, literal_style, space_ticks, width_beside
from rforest._display.text import printable, shorten
from rforest._model.params import check_count
from rforest._spec import Floats


def plot_bars(
    names: Sequence[str], lengths: Floats, errors: Floats | None, title: str, top: int | None, ax: Any
) -> Any:
    if top is not None:
        check_count("top", top, 1)
    order = np.argsort(-lengths, kind="stable")[:top]
    labels = [shorten(printable(names[feature]), 40) for feature in order]
    ax, rows = axes_for(ax, (width_beside(labels), 1 + 0.26 * len(order))), np.arange(len(order))
    ax.barh(rows, lengths[order], xerr=None if errors is None else errors[order], color=BLUE, ecolor=GREY)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_yticks(rows, labels, **literal_style(labels))
    ax.set(xlabel=title, ylim=(len(order) - 0.4, -0.6))
    space_ticks(ax.xaxis)
    ax.tick_params(left=False)
    ax.spines[["left", "right", "top"]].set_visible(False)
    return ax
