"""Partial dependence as lines, bars or a heat map."""

from __future__ import annotations

from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rforest._data.table import Column
from rforest._data.table.values import NANOS, label_of, read_value, spell
from rforest._display.plotting import BLUE, GREY, axes_for, literal_style, pyplot, space_ticks, width_beside
from rforest._display.text import printable, shorten
from rforest._model.params import check_count
from rforest._spec import Floats, Indices

_MOST_ROWS = 200
_MOST_OUTPUTS = 20
_LONGEST_LABEL, _LONGEST_TITLE = 32, 50
_SECONDS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}


class Scale(NamedTuple):
    """The values of one feature."""

    name: str
    column: Column
    values: NDArray[Any]
    counts: Indices | None  # how many rows have each, if it is known


class _Placed(NamedTuple):
    """The values of a scale that are drawn, and where."""

    title: str
    kept: Indices
    positions: NDArray[Any]
    labels: list[str] | None  # None along a continuous axis


def plot_dependence(
    scales: list[Scale],
    average: Floats | None,
    individual: Floats | None,
    outputs: list[str],
    quantity: str,
    top: int | None,
    ax: Any,
) -> Any:
    """`average` is outputs x grid, and `individual` is outputs x rows x grid."""
    if top is not None:
        check_count("top", top, 1)
    if len(outputs) > (1 if average is None or len(scales) == 2 else _MOST_OUTPUTS):
        raise ValueError(f"This plot cannot show {len(outputs)} outputs. Pick one: output={outputs[0]!r}.")
    outputs = [shorten(printable(name), _LONGEST_LABEL) for name in outputs]
    title = f"{quantity} of {outputs[0]}" if len(outputs) == 1 and outputs[0] else quantity
    first, *others = (_place(scale, top) for scale in scales)
    if others:
        if average is None:
            raise ValueError("A heat map shows the average: use kind='average' or 'both'.")
        return _heat_map(first, others[0], average[0], title, ax)
    if scales[0].column.kind == "category" and average is not None and len(outputs) == 1:
        order = np.argsort(-average[0, first.kept], kind="stable")
        first = first._replace(kept=first.kept[order], labels=np.array(first.labels, object)[order].tolist())
    means = np.empty((0, len(first.kept))) if average is None else average[:, first.kept]
    rows = means[:0]
    if individual is not None and len(outputs) == 1:
        rows = individual[0, :: -(-individual.shape[1] // _MOST_ROWS)][:, first.kept]
    ax, marks = (_lines if first.labels is None else _bars)(first, means, rows, title, ax)
    if len(outputs) > 1:
        legend = ax.legend(marks, outputs, frameon=False, loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
        pyplot().setp(legend.get_texts(), **literal_style(outputs))
    ax.spines[["right", "top"]].set_visible(False)
    return ax


def _place(scale: Scale, top: int | None) -> _Placed:
    title, column = shorten(printable(scale.name), _LONGEST_TITLE), scale.column
    read = [read_value(value) for value in scale.values]
    # Text and missing values have no place along a line.
    if (
        column.has_labels
        or column.kind == "boolean"
        or not all(f == column.holds[0] != "text" for f, _ in read)
    ):
        kept = np.arange(len(read))
        if top is not None and len(kept) > top and scale.counts is not None:
            kept = np.sort(np.argsort(-scale.counts, kind="stable")[:top])
            title += f" ({top} commonest of {len(read):,})"
        texts = (spell(label_of(family, plain)) if family else "missing" for family, plain in read)
        labels = np.array([shorten(printable(text), _LONGEST_LABEL) for text in texts], object)
        return _Placed(title, kept, np.arange(len(kept)), labels[kept].tolist())
    positions = np.array([plain for _, plain in read], np.float64)
    kept = np.argsort(positions)
    if column.kind == "instant":
        positions = (positions / 1000).round().astype(np.int64).astype("M8[us]")
        title += " (UTC)" * (column.holds[0] == "zoned instant")
    elif column.kind == "duration":
        longest = np.abs(positions).max() / NANOS
        unit = next((unit for unit, size in _SECONDS.items() if longest >= 3 * size), "seconds")
        positions, title = positions / NANOS / _SECONDS[unit], f"{title} ({unit})"
    return _Placed(title, kept, positions[kept], None)


def _mark(axis: Any, placed: _Placed) -> None:
    axis.set_label_text(placed.title, **literal_style([placed.title]))
    if placed.labels is not None:
        axis.set_ticks(placed.positions, placed.labels, **literal_style(placed.labels))
        axis.set_tick_params(length=0)
    elif placed.positions.dtype.kind == "M":
        dates = import_module("matplotlib.dates")
        axis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=8))
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        space_ticks(axis)


def _mark_values(axis: Any, title: str) -> None:
    _mark(axis, _Placed(title, np.arange(0), np.empty(0), None))


def _colours(count: int) -> list[Any]:
    pairs = pyplot().get_cmap("tab20").colors
    return [BLUE] if count == 1 else [*pairs[::2], *pairs[1::2]][:count]


def _faintness(rows: Floats) -> float:
    return float(np.clip(2 / np.sqrt(max(len(rows), 1)), 0, 1))


def _lines(placed: _Placed, means: Floats, rows: Floats, title: str, ax: Any) -> tuple[Any, list[Any]]:
    ax, marker = axes_for(ax, (6.4, 4.2)), "o" if len(placed.kept) <= 20 else None
    if len(rows):
        ax.plot(placed.positions, rows.T, color=GREY if len(means) else BLUE, lw=0.7, alpha=_faintness(rows))
    marks = [
        ax.plot(placed.positions, line, color=colour, lw=2.5 if len(rows) else 1.8, marker=marker, ms=4)[0]
        for line, colour in zip(means, _colours(len(means)), strict=True)
    ]
    _mark(ax.xaxis, placed)
    _mark_values(ax.yaxis, title)
    ax.grid(alpha=0.3)
    return ax, marks


def _bars(placed: _Placed, means: Floats, rows: Floats, title: str, ax: Any) -> tuple[Any, list[Any]]:
    """The bars of several outputs lie side by side, and individual rows are dots."""
    count, thickness = len(placed.kept), 0.8 / max(len(means), 1)
    inches = min(1.2 + count * max(0.26, 0.07 * len(means)), 48)
    ax = axes_for(ax, (width_beside(placed.labels or ()), max(inches, 2.4, 0.2 * len(means))))
    marks = [
        ax.barh(placed.positions - 0.4 + (index + 0.5) * thickness, lengths, thickness, color=colour)
        for index, (lengths, colour) in enumerate(zip(means, _colours(len(means)), strict=True))
    ]
    if len(rows):
        heights = placed.positions + np.linspace(-0.3, 0.3, len(rows) + 2)[1:-1, None]
        ax.scatter(rows, heights, 6, "black" if marks else BLUE, alpha=_faintness(rows) ** 0.7, linewidths=0)
    ax.set_ylim(count - 0.4, -0.6)
    # Beside a few bars, a long name would not fit.
    ax.set_title(placed.title, loc="left", fontsize="medium", **literal_style([placed.title]))
    _mark(ax.yaxis, placed._replace(title=""))
    _mark_values(ax.xaxis, title)
    return ax, marks


def _heat_map(across: _Placed, up: _Placed, means: Floats, title: str, ax: Any) -> Any:
    width = max(width_beside(up.labels or [""]) + 0.6, 3 + 0.22 * len(across.labels or ()))
    below = 0.05 * max(map(len, across.labels or [""]))
    ax = axes_for(ax, (min(width, 48), min(below + max(4.8, 1 + 0.22 * len(up.labels or ())), 48)))
    cells = means[np.ix_(across.kept, up.kept)].T
    mesh = ax.pcolormesh(_edges(across.positions), _edges(up.positions), cells, rasterized=True)
    _mark_values(ax.figure.colorbar(mesh, ax=ax).ax.yaxis, title)
    _mark(ax.xaxis, across)
    _mark(ax.yaxis, up)
    if across.labels is not None and len(across.labels) * max(map(len, across.labels)) > 40:
        pyplot().setp(ax.get_xticklabels(), rotation=50, ha="right", rotation_mode="anchor")
    if up.labels is not None:
        ax.invert_yaxis()
    return ax


def _edges(positions: NDArray[Any]) -> NDArray[Any]:
    """Those of cells that meet halfway between the positions."""
    if len(positions) == 1:
        half = np.timedelta64(12, "h") if positions.dtype.kind == "M" else max(0.5, abs(positions[0]) / 100)
        return np.append(positions - half, positions + half)
    halves = np.diff(positions) / 2
    return np.concatenate([positions[:1] - halves[0], positions[:-1] + halves, positions[-1:] + halves[-1]])
