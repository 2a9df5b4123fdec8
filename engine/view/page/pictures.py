"""Every level and stretch of a graph, as the page draws them. `picture.js` reads this.

Graphviz lays out each shape of picture once, however many calls have that shape.
"""

from collections.abc import Hashable, Iterable
from typing import Any

from engine.graph import Call, Listing, Node, Source, number
from engine.view import layout
from engine.view.diagram import bare_dot
from engine.view.scene.boxes import HEIGHT as USUAL_HEIGHT
from engine.view.scene.boxes import ROW_HEIGHT, Box
from engine.view.scene.options import Scene, refuse_crowded
from engine.view.scene.outline import Level, Part
from engine.view.scene.stretches import Stretch

# What is left for the picture on a screen of 1280 by 720, with and without the source beside it.
WIDTH, WIDTH_BESIDE_SOURCE, HEIGHT = 1040, 880, 440
# A whole level that is a little larger is still better than two stretches: the view follows it.
LENIENCE, MOST_LENIENT = 1.3, 15  # times the height; and the most parts for which that is tried


class Pictures:
    """Collects the levels of a scene, with the tables of shapes and source that they refer to."""

    def __init__(self, scene: Scene, levels: list[Level]) -> None:
        self._scene, self._graph = scene, scene.graph
        self.level_ids = {level.call: place for place, level in enumerate(levels)}
        self._wrong = set(self._graph.audit.wrong)
        self._shapes: dict[Hashable, tuple[int, Stretch]] = {}
        self._node_lists: dict[tuple[Node, ...], int] = {}
        self._sources: dict[Source, int] = {}
        self._levels = [self._level(level) for level in levels]
        samples = [stretch for _, stretch in self._shapes.values()]
        placed = layout.positions([bare_dot(stretch) for stretch in samples])
        self.shapes = list(map(_geometry, samples, placed))

    def data(self) -> dict[str, Any]:
        """All that the page knows of the pictures and the code."""
        listings: dict[Listing, int] = {}
        sources = [
            [
                listings.setdefault(x.listing, len(listings)),
                x.line,
                x.column,
                x.end_line,
                x.end_column,
            ]
            for x in self._sources
        ]
        return {
            "levels": self._levels,
            "shapes": self.shapes,
            "nodeLists": [[node.index for node in nodes] for nodes in self._node_lists],
            "sources": sources,
            "listings": [[x.function, x.first_line, x.lines] for x in listings],
        }

    def _level(self, level: Level) -> dict[str, Any]:
        sources = [self._source(part) for part in level.parts]
        width = WIDTH_BESIDE_SOURCE if max(sources, default=-1) >= 0 else WIDTH
        stretches = list(map(self._stretch, self._cut(level, width)))
        return {
            "title": level.path[-1],
            "name": self._graph.names.of_call(level.call),
            "start": level.call.start,
            "stop": level.call.stop,
            "parts": list(map(self._reference, level.parts)),
            "sources": sources,
            "stretches": stretches[::-1],
        }

    def _cut(self, level: Level, width: int) -> Iterable[Stretch]:
        if len(level.parts) <= MOST_LENIENT:
            lenient = self._scene.stretches(level, width, round(LENIENCE * HEIGHT))
            if (whole := lenient.ending_at(len(level.parts))).start == 0:
                return [whole]
        return self._scene.stretches(level, width, HEIGHT).all()

    def _reference(self, part: Part) -> dict[str, int] | int:
        return {"level": self.level_ids[part]} if isinstance(part, Call) else part.index

    def _source(self, part: Part) -> int:
        """Where a part was written. A variable's share of a call goes by its last op or call."""
        while isinstance(part, Call) and part.kind == "variable" and part.source is None:
            part = part.parts[-1]
        source = part.source if isinstance(part, Call) else self._graph.source(part)
        if source is None or not source.listing.lines:
            return -1
        return self._sources.setdefault(source, len(self._sources))

    def _stretch(self, stretch: Stretch) -> tuple[Any, ...]:
        refuse_crowded(len(stretch.arrows))
        places = {box: place for place, box in enumerate(stretch.columns)}
        for box in places if self._wrong else ():
            if len(box.nodes) == 1 and box.nodes[0] in self._wrong and not box.table:
                box.height = USUAL_HEIGHT + ROW_HEIGHT  # for the number that it holds
        shape = (
            tuple((x.width, x.height, x.kind == "call", at) for x, at in stretch.columns.items()),
            tuple((places[source], places[to], index) for source, to, index in stretch.arrows),
        )
        shape_id, _ = self._shapes.setdefault(shape, (len(self._shapes), stretch))
        return stretch.start, stretch.stop, shape_id, tuple(map(self._box, places))

    def _box(self, box: Box) -> tuple[Any, ...]:
        # Tuples of plain data, unlike lists, cost the cycle collector nothing while they wait.
        nodes: int | tuple[int, ...]
        if len(box.nodes) > 2:  # the same long list comes up in many pictures
            nodes = self._node_lists.setdefault(tuple(box.nodes), len(self._node_lists))
        else:
            nodes = tuple([node.index for node in box.nodes])
        row = box.kind, box.title, box.subtitle, nodes
        if (table := box.table) and isinstance(node := box.part, Node):
            operands = [x.index if isinstance(x, Node) else -1 for x in node.operands]
            cells = tuple(zip(operands, table.names, map(number, node.inputs)))
            return (
                *row,
                node.index,
                (table.rows, table.shown, table.headings, table.name_widths, cells),
            )
        return row if box.part is None else (*row, self._reference(box.part))


def _geometry(stretch: Stretch, placed: dict[str, Any]) -> dict[str, Any]:
    """Graphviz's answer in whole pixels, measured from the top left corner."""
    width, height = map(float, placed["bb"].split(",")[2:])

    def point(text: str) -> tuple[int, int]:
        x, y = map(float, text.split(",")[-2:])
        return round(x), round(height - y)

    centres = {thing["name"]: point(thing["pos"]) for thing in placed["objects"] if "pos" in thing}
    curves = {edge["id"]: edge["pos"].split() for edge in placed.get("edges", ()) if edge.get("id")}
    places = {box: place for place, box in enumerate(stretch.columns)}
    boxes = [
        [x - box.width // 2, y - box.height // 2, box.width, box.height]
        for box, place in places.items()
        for x, y in [centres[str(place)]]
    ]
    arrows = []
    for place, (source, target, index) in enumerate(stretch.arrows):
        tip, *curve = map(point, curves[f"{places[target]}-{place}"])  # the tip is listed first
        arrows.append([places[source], places[target], index, [*curve, tip]])
    return {"width": round(width), "height": round(height), "boxes": boxes, "arrows": arrows}
