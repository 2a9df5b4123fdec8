"""draw(y): a picture of one call of a graph."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from engine.graph import Graph
from engine.view.chain_rule import cautions
from engine.view.diagram import IN_THE_DARK, Diagram, Gradients
from engine.view.layout import SCREEN_DPI, SLIDE_DPI, render
from engine.view.scene.options import WIDE, Scene, graph_of
from engine.view.scene.panels import goes_down, hints, panels_of
from engine.view.scene.stretches import Stretch

_DARK_STYLE = "".join(
    f'[{paint}="{light}"]{{{paint}:{dark}}}'
    for light, dark in IN_THE_DARK.items()
    for paint in ("fill", "stroke")
)


class Picture:
    """A drawn graph. It shows itself in a notebook, and `.source` is its DOT."""

    def __init__(self, source: str) -> None:
        self.source = source

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .svg, .png, .pdf or .dot file."""
        format = Path(path).suffix.lower().removeprefix(".")
        if format == "dot":
            content = self.source.encode()
        elif format in ("svg", "png", "pdf"):
            content = render(self.source, format, SLIDE_DPI if format == "png" else None)
        else:
            raise ValueError(f"a picture is saved as .svg, .png, .pdf or .dot, not as {path!r}")
        Path(path).write_bytes(content)

    def _repr_svg_(self) -> str:
        style = f"<style>@media screen and (prefers-color-scheme: dark){{{_DARK_STYLE}}}</style>"
        return render(self.source, "svg").decode().replace("</svg>", f"{style}</svg>")

    def _repr_png_(self) -> bytes:  # an untrusted notebook drops the SVG
        return render(self.source, "png", SCREEN_DPI)

    def __repr__(self) -> str:
        return '<Picture: show it in a notebook, or call .save("graph.svg")>'


def draw(
    y: Any,
    *point: Any,
    depth: int | None = None,
    open: Any = (),
    focus: Any = None,
    limit: int | None = None,
    wide: int = WIDE,
    blank: bool = False,
) -> Picture:
    """A picture of the graph that made `y`, with what each `.grad` holds.

    `y` is a Value of any engine, or a function to run on `point`. The picture shows one call: what
    came in, its own ops, a box for each call that it made, and what went out.

    open:  the call to show, by its name or its module. A list gives a panel for each.
    focus: a Value, or its name, to show with what made it and what first uses it.
    depth: how many levels of calls are replaced by their contents.
    limit: the most boxes in a panel. By default, as many as fit a notebook's cell.
    wide:  an op with more operands than this lists them in a table, this many at a time.
    blank: leave the gradients empty, to make a worksheet.
    """
    scene = Scene(graph_of(y, point), depth, open, focus, limit, wide)
    return picture_of(
        scene, "blank" if blank else "held" if _has_gradients(scene.graph) else "none"
    )


def picture_of(scene: Scene, gradients: Gradients, with_hints: bool = True) -> Picture:
    """The picture of a scene. The hints name the options that show what it leaves out."""
    graph, focus = scene.graph, scene.focus
    if focus is None and not scene.opened and gradients == "held" and graph.audit.wrong:
        focus = graph.audit.wrong[0]
    panels = panels_of(scene, focus)
    footnotes = list(_footnotes(graph, panels, gradients))
    if with_hints:
        footnotes += hints(scene, panels)
    downwards = len(panels) == 1 and goes_down(panels[0])
    return Picture(Diagram(graph, panels, gradients, focus).dot(footnotes, downwards))


def _has_gradients(graph: Graph) -> bool:
    """Whether some `.grad` is not 0, or a learner's sweep is at fault for leaving them all so."""
    return any(node.held for node in graph.nodes) or (not graph.native and bool(graph.audit.wrong))


def _footnotes(graph: Graph, panels: list[Stretch], gradients: Gradients) -> Iterator[str]:
    yield from cautions(graph)
    if gradients == "held":
        yield from graph.audit.footnotes()
        if graph.audit.having("empty"):
            yield "“Not yet” marks a .grad that no pass has filled in, or that was zeroed."
    if gradients == "blank":
        yield f"Fill in each gradient: how fast {graph.names[graph.root]} changes with that value."
        if any(box.kind == "exit" for panel in panels for box in panel.columns):
            yield "Start from those that are given, and count only the arrows shown."
