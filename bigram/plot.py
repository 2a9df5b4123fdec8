"""A model's table of probabilities as a labelled heat map."""

import math
from typing import Any

from bigram.model import Model
from nn.diagnosis.figure import NotebookFigure  # first, as it says how to install matplotlib

# isort: split
from matplotlib import font_manager
from matplotlib.colors import PowerNorm
from matplotlib.ft2font import FT2Font

MAX_SHOWN = 60  # more symbols than this would be too small to read


def heat_map(model: Model, axes: Any = None) -> Any:
    """Draw P(next | previous) on matplotlib `axes`, or on new ones, and return the figure.

    Of a larger alphabet, the 60 commonest symbols are shown.
    """
    totals, size = model.tally.totals(), len(model.alphabet)
    shown = [0, *sorted(sorted(range(1, size), key=lambda s: -totals[s])[: MAX_SHOWN - 1])]
    table = [[math.exp(row.at(symbol)) for symbol in shown] for row in map(model.row, shown)]
    own_figure = axes is None
    if own_figure:
        side = max(5, 0.3 * len(shown) + 1)
        axes = NotebookFigure(figsize=(side + 1, side), layout="constrained").subplots()
    # A square-root scale, or the few likely pairs would leave all the others blank.
    image = axes.imshow(table, cmap="Blues", norm=PowerNorm(0.5, vmin=0, vmax=1))
    axes.figure.colorbar(image, ax=axes, shrink=0.7, label="probability")
    letters = [model.alphabet.symbols[symbol] for symbol in shown[1:]]
    fonts = _fonts_for(letters)
    labels = [_legible(letter, letter in fonts) for letter in letters]
    axes.set_xticks(range(len(shown)), ["end", *labels], parse_math=False)
    axes.set_yticks(range(len(shown)), ["start", *labels], parse_math=False)
    for ticks in axes.get_xticklabels(), axes.get_yticklabels():
        for tick, letter in zip(ticks[1:], letters):
            if fonts.get(letter):
                tick.get_fontproperties().set_file(fonts[letter])
    for tick in axes.get_xticklabels():
        tick.set_rotation(90 if len(tick.get_text()) > 1 else 0)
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


def _legible(letter: str, has_font: bool) -> str:
    """The letter, or its code point where it would be drawn as an empty box."""
    if letter == " ":
        return "space"
    return letter if has_font else f"U+{ord(letter):04X}"


def _fonts_for(letters: list[str]) -> dict[str, str | None]:
    """The font file for each letter that some installed font has; None for matplotlib's own."""
    usual = font_manager.findfont(font_manager.FontProperties())
    fonts: dict[str, str | None] = dict.fromkeys(_letters_in_font(usual, letters))
    if missing := [letter for letter in letters if letter not in fonts]:
        # Asked afresh, as matplotlib's own list misses fonts installed since it first ran.
        found = {file: _letters_in_font(file, missing) for file in font_manager.findSystemFonts()}
        # The fullest font first, so that the letters match, and a regular one before a bold.
        for file in sorted(found, key=lambda file: (-len(found[file]), "Bold" in file, file)):
            fonts = dict.fromkeys(found[file], file) | fonts
    return fonts


def _letters_in_font(file: str, letters: list[str]) -> list[str]:
    try:
        font = FT2Font(file)
    except (OSError, RuntimeError):  # damaged, or of a kind that matplotlib cannot draw
        return []
    if not font.scalable or "LastResort" in font.postscript_name:  # that one has only boxes
        return []
    return [letter for letter in letters if font.get_char_index(ord(letter))]
