"""What `diagnose` gives: a row for each layer, and the findings."""

import textwrap
from html import escape
from typing import Any, NamedTuple

from nn.diagnosis.findings import root_mean_square
from nn.diagnosis.layers import Layer, Network

HEALTHY = "No findings: nothing in this loss points to a fault in the model."


class LayerSummary(NamedTuple):
    """One row of the table. A figure that the layer does not have is None."""

    name: str
    parameters: int
    activation: str | None
    mean: float | None  # of its outputs, over all rows
    std: float | None
    closed: float | None  # the share of its relus that are closed
    dead: int | None  # the number of units that are closed on every row
    saturated: float | None  # the share of its outputs that lie where the curve is flat
    weights: float  # their root mean square
    gradients: float  # likewise
    ratio: float | None  # gradients / weights
    unreached: int  # the number of parameters that no gradient reaches


# For each field of a summary: its heading, and the format of its cells.
_COLUMNS = [
    ("layer", ""), ("params", ","), ("activation", ""), ("mean", ".2g"), ("std", ".2g"),
    ("closed", ".0%"), ("dead", ","), ("saturated", ".0%"),
    ("weights", ".2g"), ("grads", ".2g"), ("grad/weight", ".2g"), ("unreached", ","),
]  # fmt: skip


class Diagnosis:
    """`.findings` has a sentence for each sickness, and `.layers` a summary of each layer.

    It prints as a table, and shows as one in a notebook. It keeps numbers, and not the graph.
    """

    def __init__(self, network: Network, findings: list[str]) -> None:
        self.findings = findings
        self.layers = [_summarise(network, layer) for layer in network.layers]
        self._samples = [
            (
                [node.data for node in layer.outputs],
                [float(parameter.data) for parameter in layer.parameters],
                list(map(network.gradient_of, layer.parameters)),
            )
            for layer in network.layers
        ]

    def plot(self) -> Any:
        """A matplotlib figure with each layer's histograms of outputs, weights and gradients."""
        from nn.diagnosis.plot import histograms  # here, as matplotlib is optional

        return histograms([layer.name for layer in self.layers], self._samples)

    def _columns(self) -> list[list[str]]:
        """The heading and the cells of each column that has anything in it."""
        return [
            [heading, *("" if cell is None else _format(cell, style) for cell in cells)]
            for (heading, style), cells in zip(_COLUMNS, zip(*self.layers))
            if any(cell is not None for cell in cells)
        ]

    def __repr__(self) -> str:
        columns = [
            [(cell.rjust if place else cell.ljust)(max(map(len, column))) for cell in column]
            for place, column in enumerate(self._columns())
        ]
        table = "\n".join("  ".join(row) for row in zip(*columns))
        sentences = [textwrap.fill(x, 100, break_on_hyphens=False) for x in self.findings]
        return "\n\n".join([table, *(sentences or [HEALTHY])])

    def _repr_html_(self) -> str:
        headings, *rows = zip(*self._columns())
        head, body = _html_row("th", headings), "".join(_html_row("td", row) for row in rows)
        items = "".join(f"<li>{escape(finding)}</li>" for finding in self.findings)
        # Jupyter leaves text in these classes alone, where it would read $...$ in a name as maths.
        return (
            '<div class="tex2jax_ignore mathjax_ignore"><div style="overflow-x: auto">'
            f"<table><thead>{head}</thead><tbody>{body}</tbody></table></div>"
            + (f'<ul style="max-width: 50em">{items}</ul>' if items else f"<p>{HEALTHY}</p>")
            + "</div>"
        )


def _format(cell: Any, style: str) -> str:
    """Two digits are enough, but 250 reads better than 2.5e+02."""
    return f"{cell:,.0f}" if style == ".2g" and 10 <= abs(cell) < 1e5 else format(cell, style)


def _html_row(tag: str, cells: tuple[str, ...]) -> str:
    sides = ["left"] + ["right"] * len(cells)
    row = (
        f'<{tag} style="text-align: {side}; white-space: nowrap">{escape(cell)}</{tag}>'
        for side, cell in zip(sides, cells)
    )
    return f"<tr>{''.join(row)}</tr>"


def _summarise(network: Network, layer: Layer) -> LayerSummary:
    outputs, gates, squashers = [node.data for node in layer.outputs], layer.gates, layer.squashers
    mean = sum(outputs) / len(outputs) if outputs else None
    weights = root_mean_square(parameter.data for parameter in layer.parameters)
    gradients = root_mean_square(map(network.gradient_of, layer.parameters))
    return LayerSummary(
        name=layer.name,
        parameters=len(layer.parameters),
        activation=layer.activation or None,
        mean=mean,
        std=None if mean is None else root_mean_square(output - mean for output in outputs),
        closed=len(layer.closed()) / len(gates) if gates else None,
        dead=layer.dead_units()[0] if gates else None,
        saturated=len(layer.saturated()) / len(squashers) if squashers else None,
        weights=weights,
        gradients=gradients,
        ratio=gradients / weights if weights else None,
        unreached=sum(parameter not in network.gradients for parameter in layer.parameters),
    )
