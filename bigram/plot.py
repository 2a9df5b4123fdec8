"""A model's table of probabilities as a labelled heat map."""

import math
from typing import Any

from bigram.model import Model

MAX_SHOWN = 60


def heat_map(model: Model, axes: Any = None) -> Any:
    """Draw P(next | previous) on matplotlib `axes`, or on new ones, and return the figure.

    Of a larger alphabet, the 60 commonest symbols are shown.
    """
    try:
        from matplotlib.colors import PowerNorm
        from matplotlib.figure import Figure
    except ImportError:
        raise ImportError(
            'plots need `pip install matplotlib`; in a clone, pip install ".[plot]"'
        ) from None

    totals, size = model.tally.totals(), len(model.alphabet)
    shown = [0, *sorted(sorted(range(1, size), key=lambda s: -totals[s])[: MAX_SHOWN - 1])]
    table = [[math.exp(row.at(symbol)) for symbol in shown] for row in map(model.row, shown)]
    own_figure = axes is None
    if own_figure:
        side = max(5, 0.3 * len(shown) + 1)
        axes = Figure(figsize=(side + 1, side), layout="constrained").subplots()
    # A square-root scale, or the few likely pairs would leave all the others blank.
    image = axes.imshow(table, cmap="Blues", norm=PowerNorm(0.5, vmin=0, vmax=1))
    axes.figure.colorbar(image, ax=axes, shrink=0.7, label="probability")
    letters = [_legible(model.alphabet.symbols[symbol]) for symbol in shown[1:]]
    axes.set_xticks(range(len(shown)), ["end", *letters], parse_math=False)
    axes.set_yticks(range(len(shown)), ["start", *letters], parse_math=False)
    for label in axes.get_xticklabels():
        label.set_rotation(90 if len(label.get_text()) > 1 else 0)
    part = f", commonest {len(shown)} of {size:,} symbols" if len(shown) < size else ""
    axes.set(xlabel="next symbol", ylabel="previous symbol", title=f"P(next | previous){part}")
    axes.tick_params(length=0)
    if own_figure:  # and so known to have room
        _write_percentages(axes, table)
    return axes.figure


def _write_percentages(axes: Any, table: list[list[float]]) -> None:
    for y, row in enumerate(table):
        for x, probability in enumerate(row):
            if probability >= 0.005:
                color = "white" if probability > 0.35 else "black"
                axes.text(x, y, f"{probability:.0%}", ha="center", va="center", size=6, c=color)


def _legible(symbol: str) -> str:
    """The symbol, or its code point if matplotlib's font would draw an empty box for it."""
    from matplotlib import font_manager

    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    if symbol == " ":
        return "space"
    return symbol if font.get_char_index(ord(symbol)) else f"U+{ord(symbol):04X}"
