"""A tree drawn with matplotlib. Boxes are measured first and then placed, so none overlap."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rforest._display.diagram import WHITE, Box, Contents, Diagram
from rforest._display.plotting import GREY, axes_for, literal_style, pyplot
from rforest._spec import Floats
from rforest.tree._base import to_draw

# Lengths are in units of the font size.
_PADDING = 0.45
_GAP = np.array([0.9, 3.0])  # between neighbours, and between rows
_CAPTION = 0.85
_FONT_SIZE, _LARGEST_FONT = 9.0, 14.0
_MOST_INCHES = 48


def plot_tree(
    decision_tree: Any,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int = 3,
    ax: Any = None,
    fontsize: float | None = None,
    fill_colors: Any = None,
    show_missing: bool | None = None,
) -> list[Any]:
    """Draw a fitted tree, and return the matplotlib annotation of each node.

    Parameters
    ----------
    decision_tree : a fitted tree, also one of a forest's `estimators_`
    max_depth : int or None
        The depth of the last nodes to show; the root has depth 0.
    feature_names, class_names : array-like or None
        By default the model's own columns and labels. `class_names` follows the order of `classes_`,
        and False leaves the class out.
    label : {"all", "root", "none"}
        Which nodes say what their numbers are.
    filled : bool
        Whether to colour nodes by class and purity, or by the predicted number.
    impurity, node_ids : bool
        Whether to show these.
    proportion : bool
        Whether samples and classes are shown as shares rather than counts.
    rounded : bool
        Whether boxes have round corners.
    precision : int
        Places after the decimal point.
    ax : matplotlib axes or None
        Cleared and drawn on. By default the current axes, or if no figure is open, a new one of the size
        that the tree needs.
    fontsize : float or None
        By default the largest at which the tree fits.
    fill_colors : list or None
        With `filled`, a matplotlib colour for each class, or one for a regressor.
    show_missing : bool or None
        Whether to add "or missing" to the edge that takes missing values. By default, only for a column
        that had some at fit.
    """
    if fontsize is not None and not fontsize > 0:
        raise ValueError(f"fontsize must be positive; got {fontsize!r}.")
    shown = Contents(
        max_depth, label, filled, impurity, node_ids, proportion, precision, class_names, fill_colors
    )
    boxes = Diagram(*to_draw(decision_tree), feature_names, class_names, precision, show_missing).boxes(shown)
    own_figure = ax is None and not pyplot().get_fignums()
    ax = axes_for(None, (1, 1)) if own_figure else pyplot().gca() if ax is None else ax
    ax.clear()
    ax.set_axis_off()

    style = literal_style(line for box in boxes for line in box.lines)
    style.update(ha="center", va="center", color="black", fontsize=_FONT_SIZE)
    shape = f"{'round' if rounded else 'square'},pad={_PADDING}"
    nodes = [
        ax.annotate(
            "\n".join(box.lines), (0, 0), bbox={"boxstyle": shape, "fc": box.colour, "ec": GREY}, **style
        )
        for box in boxes
    ]
    backing = {"boxstyle": "square,pad=0.1", "fc": WHITE, "ec": "none"}
    captions = [ax.text(0, 0, box.caption, bbox=backing, **{**style, "color": GREY}) for box in boxes]
    sizes = _measure(nodes) + 2 * _PADDING
    sizes[:, 0] = np.maximum(sizes[:, 0], _measure(captions)[:, 0] * _CAPTION)
    centres, tops, extent = _lay_out(boxes, sizes + _GAP)

    if own_figure:
        inches = extent * (fontsize or _FONT_SIZE) / 72
        ax.figure.set_layout_engine("none")
        ax.figure.set_size_inches(inches * min(1, _MOST_INCHES / inches.max()))
        ax.set_position((0, 0, 1, 1))
    points = ax.get_window_extent().size * 72 / ax.figure.dpi
    fontsize = fontsize or min(_LARGEST_FONT, (points / extent).min())
    ax.set(xlim=(0, extent[0]), ylim=(extent[1], 0))

    line_width, edges = min(1.0, fontsize / 10), []
    centre_of = {box.node: centre for box, centre in zip(boxes, centres, strict=True)}
    for box, node, caption, (x, y) in zip(boxes, nodes, captions, centres, strict=True):
        node.xy = (x, y)
        node.set(position=(x, y), fontsize=fontsize)
        node.get_bbox_patch().set_linewidth(line_width)
        if box.parent is None:
            caption.remove()
        else:
            start, turn = centre_of[box.parent], tops[box.depth]
            edges += [start, (start[0], turn), (x, turn), (x, y), (np.nan, np.nan)]
            caption.set(position=(x, turn), fontsize=fontsize * _CAPTION)
    ax.plot(*np.reshape(edges, (-1, 2)).T, color=GREY, linewidth=line_width, zorder=1)
    return nodes


def _measure(texts: Sequence[Any]) -> Floats:
    """Width and height, with room for the way that glyphs snap to pixels at other sizes."""
    pixels = np.array([text.get_window_extent().size for text in texts])
    sizes: Floats = pixels * 72 / texts[0].figure.dpi / _FONT_SIZE * 1.06
    return sizes


def _lay_out(boxes: Sequence[Box], sizes: Floats) -> tuple[Floats, Floats, Floats]:
    """The centre of each box, the top of each row, and the width and height of the whole.

    Each pair of subtrees is pushed together until their outlines touch, and their parent is centred above.
    """
    offsets = np.zeros(len(boxes))  # from the parent
    # For each finished subtree: its root, and its left and right edge in each row, relative to that root.
    finished: list[tuple[int, Floats]] = []
    for index in reversed(range(len(boxes))):
        outline = np.array([[-0.5, 0.5]]) * sizes[index, 0]
        if not boxes[index].is_end:
            (left, left_edges), (right, right_edges) = finished.pop(), finished.pop()
            shared = min(len(left_edges), len(right_edges))
            half = (left_edges[:shared, 1] - right_edges[:shared, 0]).max() / 2
            offsets[[left, right]] = -half, half
            left_edges, right_edges = left_edges - half, right_edges + half
            both = np.column_stack([left_edges[:shared, 0], right_edges[:shared, 1]])
            outline = np.concatenate([outline, both, left_edges[shared:], right_edges[shared:]])
        finished.append((index, outline))

    outline = finished[0][1]
    across: dict[int | None, float] = {None: -outline.min()}
    heights = np.zeros(len(outline))
    for box, offset, height in zip(boxes, offsets, sizes[:, 1], strict=True):
        across[box.node] = across[box.parent] + offset
        heights[box.depth] = max(heights[box.depth], height)
    tops = heights.cumsum() - heights
    centres = np.array([(across[box.node], tops[box.depth] + heights[box.depth] / 2) for box in boxes])
    return centres, tops, np.array([np.ptp(outline), heights.sum()])
