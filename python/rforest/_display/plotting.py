"""What the plots share. matplotlib is imported only when something is drawn."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

BLUE, GREY = "#4a86b8", "#555555"


def pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: install it, or rforest with its 'plot' extra.") from error
    return pyplot


def to_rgb(colour: Any) -> tuple[float, float, float]:
    pyplot()
    from matplotlib import colors

    return colors.to_rgb(colour)


def axes_for(ax: Any, inches: tuple[float, float]) -> Any:
    """The given axes, or those of a new figure."""
    return pyplot().subplots(figsize=inches, layout="constrained")[1] if ax is None else ax


def width_beside(labels: Iterable[str]) -> float:
    """Inches for a figure with these labels down its side."""
    return max(6.4, 5 + 0.09 * max(map(len, labels)))


def space_ticks(axis: Any) -> None:
    """Keeps the numbers along an axis short and apart, at any scale."""
    from matplotlib.ticker import MaxNLocator, ScalarFormatter

    formatter = ScalarFormatter(useMathText=True)
    formatter.set_powerlimits((-3, 7))
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(formatter)


def literal_style(texts: Iterable[str]) -> dict[str, Any]:
    """Text properties that show these strings as they are: `$` starts no formula, and fonts fall back."""
    families = list(pyplot().rcParams["font.family"])
    from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

    def lacking(path: str, characters: set[str]) -> set[str]:
        font = get_font(path)
        return {character for character in characters if not font.get_char_index(ord(character))}

    unmet = lacking(findfont(FontProperties()), set().union(*texts) - {"\n"})
    # matplotlib falls back only on the fonts that it is told of. "Last Resort" draws a box for everything.
    regular = (font for font in fontManager.ttflist if (font.style, font.weight) == ("normal", 400))
    for font in sorted(regular, key=lambda font: ("Sans" not in font.name, "Mono" in font.name, font.name)):
        if not unmet:
            break
        if not font.name.startswith("Last Resort") and (rest := lacking(font.fname, unmet)) != unmet:
            families.append(font.name)
            unmet = rest
    return {"fontfamily": families, "parse_math": False, "usetex": False}
