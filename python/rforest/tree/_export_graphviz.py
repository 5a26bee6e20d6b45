"""A tree in Graphviz's DOT language."""

from __future__ import annotations

import os
from pathlib import Path
from typing import IO, Any

from rforest._display.diagram import Contents, Diagram
from rforest._display.text import printable
from rforest.tree._base import to_draw


def export_graphviz(
    decision_tree: Any,
    out_file: str | os.PathLike[str] | IO[str] | None = None,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int = 3,
    fontname: str = "helvetica",
    fill_colors: Any = None,
    show_missing: bool | None = None,
) -> str | None:
    """A fitted tree as DOT source, for `dot -Tpng` or `graphviz.Source`.

    Takes the parameters of `plot_tree`, and these:

    Parameters
    ----------
    out_file : path, open text file or None
        Where to write, in UTF-8. With None the source is returned.
    leaves_parallel : bool
        Whether all leaves are drawn in the last row.
    rotate : bool
        Whether the tree grows from left to right.
    special_characters : bool
        Whether to write "≤" for "<=".
    fontname : str
    """
    if not isinstance(fontname, str) or set(printable(fontname)) & set('"<>&\\'):
        # Graphviz copies it into SVG without escaping it.
        raise ValueError(f"fontname must be the name of a font; got {fontname!r}.")
    contents = Contents(
        max_depth, label, filled, impurity, node_ids, proportion, precision, class_names, fill_colors
    )
    diagram = (_Typeset if special_characters else Diagram)(
        *to_draw(decision_tree), feature_names, class_names, precision, show_missing
    )
    boxes, font = diagram.boxes(contents), _quote([fontname])
    lines = [
        "digraph Tree {",
        f"graph [ordering=out, rankdir={'LR' if rotate else 'TB'}] ;",
        f'node [shape=box, style="filled{", rounded" if rounded else ""}", fontname={font}] ;',
        f"edge [fontname={font}, fontsize=11] ;",
    ]
    for box in boxes:
        lines.append(f'{box.node} [label={_quote(box.lines)}, fillcolor="{box.colour}"] ;')
        if box.parent is not None:
            lines.append(f'{box.parent} -> {box.node} [label=" {box.caption} "] ;')
    if leaves_parallel:
        lines.append(f"{{rank=same ; {' ; '.join(str(box.node) for box in boxes if box.is_end)}}} ;")
    source = "\n".join([*lines, "}\n"])
    if out_file is None:
        return source
    if isinstance(out_file, (str, os.PathLike)):
        Path(out_file).write_text(source, encoding="utf-8")
    else:
        out_file.write(source)
    return None


class _Typeset(Diagram):
    at_most = "≤"


def _quote(lines: list[str]) -> str:
    """Graphviz reads backslash escapes and HTML entities even in a plain string."""
    escaped = (line.replace("&", "&amp;").replace("\\", "\\\\").replace('"', '\\"') for line in lines)
    return '"' + "\\n".join(escaped) + '"'
