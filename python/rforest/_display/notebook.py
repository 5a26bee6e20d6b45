"""A model as a card in a notebook: plain HTML with inline styles, in the page's own text colour."""

from __future__ import annotations

import html
import reprlib
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from rforest._display.plotting import BLUE
from rforest._display.text import derived_names, feature_name, printable, shorten
from rforest._model.fitted import Fitted

_MOST_FEATURES = 10
_MOST_CLASSES = 6
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 60

_CARD = (
    "display:inline-block;box-sizing:border-box;max-width:100%;padding:10px 14px;border:1px solid #8886;"
    "border-radius:6px;font:13px/1.5 system-ui,sans-serif;overflow-wrap:anywhere"
)
_GRID = "display:grid;grid-template-columns:auto auto;justify-content:start;gap:1px 14px"


def model_card(name: str, params: dict[str, Any], changed: dict[str, Any], fitted: Fitted | None) -> str:
    defaults = {key: value for key, value in params.items() if key not in changed}
    parameters = _grid(_settings(changed)) + (
        f'<details><summary style="cursor:pointer;opacity:.7">{len(defaults)} at their defaults</summary>'
        f"{_grid(_settings(defaults))}</details>"
    )
    sections = {"Parameters": parameters}
    if fitted is not None:
        sections["Model"] = _grid((key, _escape(value)) for key, value in _facts(fitted).items())
        if fitted.recipe:
            sections["Recipe"] = _grid(_recipe(fitted))
        if bars := _importance_bars(fitted):
            sections["Impurity importance"] = _grid(bars)
    body = "".join(
        f'<div><div style="font-weight:600;margin:6px 0 2px">{title}</div>{section}</div>'
        for title, section in sections.items()
    )
    state = "" if fitted else ' <span style="opacity:.7">not fitted</span>'
    return (
        f'<div style="{_CARD}"><b style="font-size:15px">{_escape(name)}</b>{state}'
        f'<div style="display:flex;flex-wrap:wrap;gap:0 32px">{body}</div></div>'
    )


def _facts(fitted: Fitted) -> dict[str, str]:
    depths = np.concatenate([forest.depths() for forest in fitted.forests])
    facts = {
        "trees": f"{len(depths):,}",
        "leaves": f"{sum(forest.leaf_counts().sum() for forest in fitted.forests):,}",
        "depth": f"{depths.min()} to {depths.max()}" if np.ptp(depths) else str(depths[0]),
        "features": f"{fitted.schema.n_features:,}",
    }
    if fitted.n_outputs > 1:
        facts["outputs"] = f"{fitted.n_outputs:,}"
    elif fitted.classes is not None:
        labels = fitted.classes[0]
        few = len(labels) <= _MOST_CLASSES
        facts["classes"] = (
            ", ".join(shorten(str(label), 20) for label in labels) if few else f"{len(labels):,}"
        )
    if fitted.calibration is not None and fitted.classes is not None:
        facts["probabilities"] = "calibrated"
    if fitted.threshold is not None:
        facts["tuned threshold"] = f"{fitted.threshold:.4g}"
    if fitted.out_of_bag is not None:
        score = fitted.out_of_bag.score
        facts["out-of-bag score"] = f"{float(score):.4f}" if isinstance(score, Real) else _BRIEF.repr(score)
    return facts


def _recipe(fitted: Fitted) -> list[tuple[str, str]]:
    rows = [
        (
            f"{part.share:.0%}",
            _escape(
                f"{part.kind}: {part.trees:,} trees, max_features={part.max_features}, "
                f"min_samples_leaf={part.min_samples_leaf}"
            ),
        )
        for part in fitted.recipe
        if part.trees
    ]
    return rows + [("derived", _escape(shorten(name, 60))) for name in derived_names(fitted)[:_MOST_FEATURES]]


def _importance_bars(fitted: Fitted) -> list[tuple[str, str]]:
    shares = fitted.importances()
    return [
        (
            shorten(feature_name(fitted.schema, feature), 40),
            f'<span style="display:inline-block;height:10px;margin-right:6px;background:{BLUE};'
            f'width:{100 * shares[feature] / shares.max():.0f}px"></span>{shares[feature]:.3f}',
        )
        for feature in np.argsort(-shares, kind="stable")[:_MOST_FEATURES].tolist()
        if shares[feature] > 0
    ]


def _settings(params: dict[str, Any]) -> list[tuple[str, str]]:
    return [(key, _escape(_BRIEF.repr(value))) for key, value in params.items()]


def _grid(rows: Iterable[tuple[str, str]]) -> str:
    """Rows of a name, as text, and its value, as HTML."""
    cells = "".join(
        f'<span style="opacity:.7">{_escape(key)}</span><span>{value}</span>' for key, value in rows
    )
    return f'<div style="{_GRID}">{cells}</div>'


def _escape(text: str) -> str:
    # A notebook typesets what stands between two dollar signs, unless they are in different elements.
    return html.escape(printable(text)).replace("$", "<span>$</span>")
