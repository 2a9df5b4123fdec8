"""The page itself, and how it shows itself in a notebook."""

import base64
import gzip
import html
import json
import os
import zlib
from collections.abc import Iterable
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from engine.view import diagram
from engine.view.chain_rule import steps_of
from engine.view.page.passes import Passes
from engine.view.page.pictures import Pictures
from engine.view.picture import picture_of
from engine.view.scene import boxes
from engine.view.scene.options import WIDE, Scene, graph_of

MOST_NODES, MOST_EDGES = 300_000, 1_000_000  # a browser takes too long over a larger page
MOST_STATIC_STEPS = 40  # the fallback for a viewer that runs no scripts lists no more
# In a notebook: the height of all but the picture, and the least and most for the picture.
PANELS_HEIGHT, SOURCE_HEIGHT, LOWEST_PICTURE, TALLEST_PICTURE = 350, 144, 190, 440
QUICK_PACKING = 4  # of gzip's 9 levels; the higher ones take much longer for little gain
# In this order, each script uses only those before it while it loads.
SCRIPTS = ("timeline", "walk", "picture", "camera", "narration", "inspector", "code", "controls")


# What the scripts must know to draw boxes as `draw` does.
_LOOK = {
    "rowHeight": boxes.ROW_HEIGHT,
    "numberWidth": boxes.TABLE_NUMBER_WIDTH,
    "shades": [diagram.POSITIVE, diagram.NEGATIVE, diagram.NOT_FINITE],
    "opacities": [diagram.PALEST, diagram.DEEPEST],
}


class Lesson(NamedTuple):
    """What a teacher adds to a page."""

    quiz: bool
    title: str
    ending: str
    table: list[list[str]]  # the first row holds the headings


class Stepper:
    """A forward and a backward pass to step through. It shows itself in a notebook.

    `.html` is the whole page.
    """

    def __init__(self, scene: Scene, lesson: Lesson) -> None:
        graph = scene.graph
        self._title = html.escape(lesson.title or f"Backprop through {graph.names[graph.root]}")
        data = _data(scene, lesson)
        text = json.dumps(data, separators=(",", ":"), check_circular=False)
        packed = gzip.compress(text.encode(), compresslevel=QUICK_PACKING, mtime=0)
        self.html = Template(_asset("page.html")).substitute(
            title=self._title,
            key=zlib.crc32(packed),
            data=base64.b64encode(packed).decode(),
            css=_asset("page.css"),
            script="\n".join(_asset(f"{name}.js") for name in SCRIPTS),
        )
        tallest = max(shape["height"] for shape in data["shapes"])
        self._height = min(max(tallest, LOWEST_PICTURE), TALLEST_PICTURE) + PANELS_HEIGHT
        self._height += SOURCE_HEIGHT if data["sources"] else 0
        # For a viewer that runs no scripts. They are made now, so that the graph need not be kept.
        gradients: diagram.Gradients = "held" if graph.audit.wrong else "true"
        self._picture = picture_of(scene, "blank" if lesson.quiz else gradients, with_hints=False)
        is_short = len(data["steps"]["node"]) <= MOST_STATIC_STEPS
        self._table = steps_of(graph)._repr_html_() if is_short and not lesson.quiz else ""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to an .html file."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"the stepper is saved as .html, not as {path!r}")
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # The frame keeps keys and styles apart from the notebook's. Where a viewer strips the
        # frame, the rule that hides the still picture matches nothing, and so that shows.
        image = base64.b64encode(self._png).decode()
        return (
            f'<iframe class="gradwalk-stepper" title="{self._title}" width="100%" '
            f'height="{self._height}" style="border: 0" srcdoc="{html.escape(self.html)}"></iframe>'
            f'<div><img src="data:image/png;base64,{image}" alt="{self._title}">{self._table}'
            "<p>Trust this notebook, or run the cell, to step through it.</p></div>"
            "<style>iframe.gradwalk-stepper + div { display: none }</style>"
        )

    def _repr_png_(self) -> bytes:  # for a viewer that shows no HTML at all
        return self._png

    @cached_property
    def _png(self) -> bytes:
        return self._picture._repr_png_()

    def __repr__(self) -> str:
        return '<Stepper: show it in a notebook, or call .save("page.html")>'


def explain(
    y: Any,
    *point: Any,
    depth: int | None = None,
    open: Any = (),
    focus: Any = None,
    limit: int | None = None,
    wide: int = WIDE,
    quiz: bool = False,
    title: str = "",
    ending: str = "",
    table: Iterable[Iterable[object]] = (),
) -> Stepper:
    """A page that walks through the forward and the backward pass of `y`, as a debugger does.

    `y` is a Value of any engine, or a function to run on `point`. No `.grad` is changed. The
    options are those of `draw`, and `open` and `focus` say where the page starts. With `quiz`, it
    asks for each gradient before it shows it. A lesson can have its own `title`, and close with
    the text `ending` and a `table`, whose first row holds the headings.
    """
    table = list(table)
    if any(isinstance(row, str) or not isinstance(row, Iterable) for row in table):
        raise TypeError(f"table= takes a list of rows, each a list of cells, got {table!r:.60}")
    lesson = Lesson(bool(quiz), str(title), str(ending), [list(map(str, row)) for row in table])
    graph = graph_of(y, point)
    _refuse_large(len(graph.nodes), sum(len(node.operands) for node in graph.nodes))
    return Stepper(Scene(graph, depth, open, focus, limit, wide), lesson)


def _data(scene: Scene, lesson: Lesson) -> dict[str, Any]:
    """All that the page's scripts are given."""
    levels = list(scene.top.levels())
    pictures = Pictures(scene, levels)
    start = {
        "quiz": lesson.quiz,
        "focus": scene.focus.index if scene.focus else -1,
        # Each call to open, as its level and its first node. `depth` may have merged the level.
        "opened": [[pictures.level_ids.get(call, 0), call.start] for call, *_ in scene.opened],
    }
    epilogue = {"text": lesson.ending, "table": lesson.table}
    settings = {"title": lesson.title, "epilogue": epilogue, "start": start, "look": _LOOK}
    return Passes(scene.graph, levels).data() | pictures.data() | settings


def _refuse_large(nodes: int, edges: int) -> None:
    if nodes > MOST_NODES or edges > MOST_EDGES:
        raise ValueError(
            f"this graph has {nodes:,} nodes and {edges:,} operands, and a page holds at most "
            f"{MOST_NODES:,} and {MOST_EDGES:,}: explain fewer rows, or use draw or steps"
        )


def _asset(name: str) -> str:
    return files("engine.view.page").joinpath("assets", name).read_text(encoding="utf-8")
