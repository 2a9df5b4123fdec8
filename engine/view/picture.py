"""draw(y): a picture of a graph."""

import os
from pathlib import Path
from typing import Any

from engine.value import Value
from engine.view import captions, notes
from engine.view.chain_rule import every_gradient
from engine.view.diagram import gradient_cells, to_dot
from engine.view.layout import NOTEBOOK_DPI, SLIDE_DPI, render
from engine.view.scene import LIMIT, WIDE, Scene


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
        return render(self.source, "svg").decode()

    def _repr_png_(self) -> bytes:  # an untrusted notebook drops the SVG
        return render(self.source, "png", NOTEBOOK_DPI)

    def __repr__(self) -> str:
        return '<Picture: show it in a notebook, or call .save("graph.svg")>'


def draw(
    y: Value,
    *,
    depth: int | None = None,
    open: Any = (),
    focus: Value | str | None = None,
    limit: int = LIMIT,
    wide: int = WIDE,
) -> Picture:
    """A picture of the graph that made `y`, with gradients once `y.backward()` has run.

    A large graph is folded, and these options say what to show:

    depth: how many levels of groups and module calls are open. By default, as many as fit.
    open:  a group to open, by its name or its module, or a list of them.
    focus: a Value, or its name, to show with what made it and what uses it.
    limit: about the most boxes to draw. A graph of no more nodes is not cut short.
    wide:  an op with more operands than this shows a few, and says how many more there are.
    """
    scene = Scene(y, depth, open, focus, limit, wide)
    if y.grad != 1:
        return Picture(to_dot(scene, {}, [captions.hidden(scene)]))
    # Another backward() may have overwritten inner nodes that it shares with this graph.
    gradients = every_gradient(y)
    leftovers = notes.leftover_gradients(scene, gradients)
    gradients.update((leaf, leaf.grad) for leaf in leftovers)
    footnotes = [captions.hidden(scene), *notes.forgotten_zeroing(scene, leftovers)]
    return Picture(to_dot(scene, gradient_cells(scene, gradients), footnotes))
