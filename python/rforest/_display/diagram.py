"""A tree as boxes of text with colours and captioned edges, before any library draws it."""

from __future__ import annotations

import colorsys
import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rforest._display.description import Description, Place
from rforest._display.plotting import to_rgb
from rforest._display.text import shorten
from rforest._model.params import check_count
from rforest._spec import Floats

_LINE_LENGTH = 32
_LONGEST_NAME = 100
WHITE, _CUT_OFF = "#ffffff", "#e4e4e4"


class Box(NamedTuple):
    node: int
    depth: int
    parent: int | None  # a node
    caption: str  # of the edge from the parent
    lines: list[str]
    colour: str
    is_end: bool


@dataclass(frozen=True)
class Contents:
    """What the boxes show, in the words of `plot_tree`'s parameters."""

    max_depth: int | None
    label: str
    filled: bool
    impurity: bool
    node_ids: bool
    proportion: bool
    precision: int
    class_names: Any
    fill_colors: Any

    def __post_init__(self) -> None:
        check_count("precision", self.precision)
        if self.max_depth is not None:
            check_count("max_depth", self.max_depth)
        if self.label not in ("all", "root", "none"):
            raise ValueError(f"label must be 'all', 'root' or 'none'; got {self.label!r}.")


class Diagram(Description):
    most_levels = 5

    def boxes(self, contents: Contents) -> list[Box]:
        """Each box comes before those of its left and then its right subtree."""
        cut = None if contents.max_depth is None else contents.max_depth + 1
        boxes, palette = [], self._palette(contents.fill_colors if contents.filled else None)
        for place in self.walk(cut):
            parent, caption = None, ""
            if place.parent is not None:
                parent, takes_missing = (
                    place.parent.node,
                    self.question(place.parent).missing_side == place.side,
                )
                caption = ("yes", "no")[place.side] + " or missing" * takes_missing
            if place.depth == cut:
                lines, colour = ["(...)"], _CUT_OFF
            else:
                lines, colour = self._lines(place, contents), self._colour(place.node, palette)
            is_end = place.depth == cut or self.is_leaf(place.node)
            boxes.append(
                Box(
                    place.node,
                    place.depth,
                    parent,
                    caption,
                    lines,
                    colour if contents.filled else WHITE,
                    is_end,
                )
            )
        return boxes

    def _lines(self, place: Place, contents: Contents) -> list[str]:
        tree, node = self.tree, place.node
        labelled = contents.label == "all" or (contents.label == "root" and node == 0)
        lines = ["node " * labelled + f"#{node}"] if contents.node_ids else []
        if not self.is_leaf(node):
            subject, (answer, _), _ = self.question(place)
            whole = f"{subject} {answer}"
            is_short = len(whole) <= _LINE_LENGTH
            lines += [whole] if is_short else _wrap(shorten(subject, _LONGEST_NAME)) + _wrap_list(answer)

        def add(name: str, text: str) -> None:
            lines.extend(_wrap(f"{name} = " * labelled + text))

        if contents.impurity:
            add(self.criterion, self.number(tree.impurity[node]))
        rows = tree.n_node_samples[node]
        add("samples", f"{rows / tree.n_node_samples[0]:.1%}" if contents.proportion else str(rows))
        values = self.values(node, weighted=not contents.proportion)
        if self.class_names is None:
            add(
                "value", self.number(values[0][0]) if len(values) == 1 else self._list(np.concatenate(values))
            )
        else:
            add("value", " ".join(map(self._list, values)))
            if contents.class_names is not False:
                add("class", shorten(self.predicted_class(node), _LONGEST_NAME))
        return lines

    def _list(self, values: Floats) -> str:
        return f"[{', '.join(map(self.number, values))}]"

    def number(self, value: float) -> str:
        text = super().number(value)
        return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text

    def level(self, label: str) -> str:
        return super().level(shorten(label, _LINE_LENGTH))

    def _palette(self, colours: Any) -> list[Floats] | None:
        if colours is None:
            return None
        if isinstance(colours, str) or len(colours) != self.tree.n_classes[0]:
            raise ValueError(f"fill_colors must list {self.tree.n_classes[0]} colours; got {colours!r}.")
        return list(np.array([to_rgb(colour) for colour in colours]))

    def _colour(self, node: int, palette: list[Floats] | None) -> str:
        """Hue is the class. Strength is its lead, a regressor's value, or purity for several outputs."""
        if self.class_names is not None and len(self.class_names) == 1:
            shares = self.tree.value[node, 0]
            second, best = np.sort(np.append(shares, 0))[-2:]
            index, strength = shares.argmax(), (best - second) / (1 - second)
        else:
            index, strength = 0, self._shades[node]
        if palette is None:
            # Steps of the golden ratio keep any number of hues apart.
            channels = colorsys.hls_to_rgb((0.08 + 0.618 * index) % 1, 1 - 0.26 * strength, 0.7)
        else:
            channels = 1 - strength * (1 - palette[index])
        return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)

    @cached_property
    def _shades(self) -> Floats:
        measure = self.tree.value[:, 0, 0] if self.tree.n_outputs == 1 else -self.tree.impurity
        with np.errstate(all="ignore"):
            shades: Floats = np.nan_to_num((measure - measure.min()) / np.ptp(measure))
        return shades


def _wrap(text: str) -> list[str]:
    return textwrap.wrap(text, _LINE_LENGTH, break_long_words=False, break_on_hyphens=False)


def _wrap_list(text: str) -> list[str]:
    """Breaks only after commas, so that a label stays whole."""
    first, *others = text.split(", ")
    lines = [first]
    for item in others:
        if len(lines[-1]) + len(item) + 3 <= _LINE_LENGTH:
            lines[-1] += f", {item}"
        else:
            lines[-1:] = f"{lines[-1]},", item
    return lines
