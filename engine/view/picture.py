"""draw(y): a picture of one call of a graph."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from engine.graph import Call, Node
from engine.view.diagram import IN_THE_DARK, Diagram, Gradients
from engine.view.layout import SCREEN_DPI, SLIDE_DPI, render
from engine.view.scene.boxes import Box
from engine.view.scene.options import WIDE, Scene, graph_of, refuse_crowded
from engine.view.scene.outline import SEPARATOR, Level
from engine.view.scene.stretches import Room, Stretch
from engine.view.words.text import counted

# Text of 12 pixels is still 10 high when 1,116 are scaled into a notebook's 930.
# The difference is for the margins and the frame.
WIDTH, HEIGHT = 1060, 760
# A level that is too long for that is drawn from the top down, if its boxes add up to no more than
# a printed page's height. It is tried only for a level of this many parts at most.
TALLEST, MOST_PARTS_DOWNWARDS = 1000, 90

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
    return picture_of(Scene(graph_of(y, point), depth, open, focus, limit, wide), blank)


def picture_of(scene: Scene, blank: bool, hints: bool = True) -> Picture:
    """The picture of a scene. With `hints`, it names the options that show what it leaves out."""
    graph = scene.graph
    gradients: Gradients = "held" if any(node.held for node in graph.nodes) else "none"
    if blank:
        gradients = "blank"
    elif graph.audit.wrong:  # a sweep that set nothing is worth seeing too
        gradients = "held"
    focus = scene.focus
    if focus is None and not scene.opened and gradients == "held" and graph.audit.wrong:
        focus = graph.audit.wrong[0]

    levels = [scene.top.showing(calls[0]) for calls in scene.opened]
    panels = [_last_stretch(scene, level) for level in levels]
    if focus is not None:
        around = _stretch_around(scene, focus)
        panels = [panel for panel in panels if panel.level.call is not around.level.call] + [around]
    panels = panels or [_last_stretch(scene, scene.top)]
    whole = _whole_level(scene, panels[0]) if len(panels) == 1 else None
    panels = [whole] if whole else panels
    refuse_crowded(sum(len(panel.arrows) for panel in panels))

    footnotes = list(graph.audit.footnotes()) if gradients == "held" else []
    if gradients == "held" and graph.audit.having("empty"):
        footnotes.append("“Not yet” marks a .grad that no pass has filled in, or that was zeroed.")
    if blank:
        root = graph.names.of(graph.root)
        footnotes.append(f"Fill in each gradient: how fast {root} changes with that value.")
        if any(box.kind == "exit" for panel in panels for box in panel.columns):
            footnotes.append("Start from those that are given, and count only the arrows shown.")
    if hints:
        footnotes += _hints(scene, panels)
    downwards = len(panels) == 1 and _is_better_downwards(panels[0])
    return Picture(Diagram(graph, panels, gradients, focus).dot(footnotes, downwards))


def _last_stretch(scene: Scene, level: Level) -> Stretch:
    return scene.stretches(level, WIDTH, HEIGHT).ending_at(len(level.parts))


def _stretch_around(scene: Scene, node: Node) -> Stretch:
    """The node with what made it, and with as many of its users as fit beside it."""
    users = scene.graph.users(node)
    anchor = users[0] if users and node.op is None else node
    level = scene.top.around(anchor)
    stretches, place = scene.stretches(level, WIDTH, HEIGHT), level.place_of(anchor)
    # The whole level is best. Then come the stretches that end at its first few users.
    ends = [len(level.parts), *(level.place_of(user) + 1 for user in reversed(users[:3]))]
    for stop in ends:
        if (stretch := stretches.ending_at(stop)).start <= place < stop:
            return stretch
    return stretches.ending_at(place + 1)


def _whole_level(scene: Scene, panel: Stretch) -> Stretch | None:
    """All of a level that is too long to draw from left to right, if it fits from the top down."""
    level = panel.level
    if scene.limit is None and len(level.parts) <= MOST_PARTS_DOWNWARDS:
        whole = scene.stretches_in(level, Room.unlimited()).ending_at(len(level.parts))
        if whole.height_downwards() <= TALLEST and _is_better_downwards(whole):
            return whole
    return None


def _is_better_downwards(stretch: Stretch) -> bool:
    """Whether the picture is too wide from left to right, and fits from the top down."""
    return stretch.width() > WIDTH >= stretch.width(downwards=True)


def _hints(scene: Scene, panels: list[Stretch]) -> Iterator[str]:
    """What the picture leaves out, and the option that shows it."""
    for calls in scene.opened:
        if len(calls) > 1:
            second = _path(scene.top.showing(calls[1]))
            yield f"This is the first of {len(calls):,} such calls. open={second!r} shows the next."
    for panel in panels:
        level, parts = panel.level, panel.level.parts
        if panel.stop - panel.start < len(parts):
            sentence = f"Shown are parts {panel.start + 1:,} to {panel.stop:,} of {len(parts):,}."
            beyond = parts[panel.start - 1 if panel.start else panel.stop]
            if isinstance(beyond, Node) and _finds(
                scene, name := scene.graph.names[beyond], beyond
            ):
                sentence += f" focus={name!r} shows {'earlier' if panel.start else 'later'} ones."
            yield f"{sentence} explain() walks through them all."
        if call := next((box.part for box in panel.columns if box.kind == "call"), None):
            assert isinstance(call, Call)
            yield f"To look inside a box, name it: open={_path(level.inside(call))!r}."
        if table := next(filter(_is_cut_short, panel.columns), None):
            assert table.table is not None
            rows = len(table.table.rows)
            yield f"wide={rows - 1} shows all {counted(rows, 'row')} of the table."


def _path(level: Level) -> str:
    return SEPARATOR.join(level.path[1:])


def _finds(scene: Scene, name: str, node: Node) -> bool:
    return scene.graph.names.find(name)[:1] == [node]


def _is_cut_short(box: Box) -> bool:
    return box.table is not None and box.table.shown < len(box.table.rows)
