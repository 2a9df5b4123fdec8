"""The histograms of a diagnosis: a row for each layer."""

from collections.abc import Sequence
from math import isfinite
from typing import Any

from nn.diagnosis.figure import NotebookFigure

KINDS = {"outputs": "tab:blue", "weights": "tab:gray", "gradients": "tab:orange"}  # with colours
BINS = 31  # odd, so that 0 lies in the middle of one
MOST_ROWS = 16  # of a deeper model, this many layers are shown, evenly spaced


def histograms(names: list[str], samples: Sequence[Sequence[list[float]]]) -> Any:
    """`samples` has the outputs, the weights and the gradients of each layer."""
    count = min(len(names), MOST_ROWS)
    shown = [round(row * (len(names) - 1) / max(count - 1, 1)) for row in range(count)]
    figure = NotebookFigure(figsize=(9, 0.5 + 1.1 * count), layout="constrained")
    grid = figure.subplots(count, len(KINDS), squeeze=False)
    for row, layer in zip(grid, shown):
        for axes, numbers, color in zip(row, samples[layer], KINDS.values()):
            _histogram(axes, [number for number in numbers if isfinite(number)], color)
        row[0].set_ylabel(names[layer], rotation=0, ha="right", va="center", parse_math=False)
    for axes, kind in zip(grid[0], KINDS):
        axes.set_title(kind)
    if count < len(names):
        figure.suptitle(f"{count} of {len(names)} layers")
    return figure


def _histogram(axes: Any, numbers: list[float], color: str) -> None:
    axes.set_yticks([])
    axes.spines[["left", "right", "top"]].set_visible(False)
    if not numbers:
        axes.set_xticks([])
        axes.spines["bottom"].set_visible(False)
        return
    # Centred on 0, so that a layer that leans to one side shows it.
    limit = max(map(abs, numbers)) or 1.0
    axes.hist(numbers, BINS, range=(-limit, limit), color=color)
    axes.set_xticks([-limit, 0, limit], [f"{-limit:.2g}", "0", f"{limit:.2g}"], size=8)
