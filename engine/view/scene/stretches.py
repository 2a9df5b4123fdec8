"""Which boxes share a picture. A level that is too large for one is shown a stretch at a time.

A stretch grows backwards from its last part for as long as it fits. Each box goes into the column
just left of its leftmost user, so the size of the picture is known before Graphviz is asked.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from engine.graph import Call, Node
from engine.view.scene.boxes import NARROWEST, RANGE_WIDTH, Box, Boxes, exit_box
from engine.view.scene.outline import Level

COLUMN_GAP, ROW_GAP = 36, 12
MOST_BUNDLES = 4  # that go into one call; more are merged
SHORTEST_SHARE = 0.6  # a stretch may be cut this much shorter than fits, to cut fewer arrows
MOST_REMEMBERED = 200  # parts, so that a long level never has all its boxes in memory
_ANY_BUNDLE = Box("earlier", "", "", (), RANGE_WIDTH)  # all bundles are of this size
_SUBSCRIPTS = re.compile(r"(\[[-\d, ]+\])+$")

Columns = dict[Box | str, int]  # counted from the right; a string is the title of a bundle


class Room(NamedTuple):
    """How large a picture may be: in pixels, and in boxes."""

    width: float
    height: float
    boxes: float

    @classmethod
    def unlimited(cls, boxes: float = inf) -> "Room":
        """Room of any width and height."""
        return cls(inf, inf, boxes)


class Arrow(NamedTuple):
    """From a box to one that uses it. `operand` says which one, if it stands for just one."""

    source: Box
    target: Box
    operand: int = -1


@dataclass(eq=False)
class Stretch:
    """The picture of `level.parts[start:stop]`."""

    level: Level
    start: int
    stop: int
    columns: dict[Box, int]  # every box in reading order, with its column counted from the right
    arrows: list[Arrow]

    def width(self, downwards: bool = False) -> int:
        """About how wide the picture is, drawn from left to right or from the top down."""
        columns = defaultdict(list)
        for box, column in self.columns.items():
            columns[column].append(box.width + COLUMN_GAP)
        if not downwards:
            return sum(map(max, columns.values())) - COLUMN_GAP
        for source, target, _ in self.arrows:  # an arrow needs a lane in each row that it passes
            for column in range(self.columns[target] + 1, self.columns[source]):
                columns[column].append(2 * ROW_GAP)
        return max(map(sum, columns.values()))

    def height_downwards(self) -> int:
        """The height of the boxes alone, when each column is drawn as a row."""
        heights: defaultdict[int, int] = defaultdict(int)
        for box, row in self.columns.items():
            heights[row] = max(heights[row], box.height)
        return sum(heights.values())


class Need(NamedTuple):
    """Values that a part uses, and the box that stands for those made outside the stretch."""

    source: Box | str  # a string is the title of a bundle, which several calls may share
    nodes: list[Node]
    makers: list[int]  # the places of the parts that made them, in order; -1 is outside the level
    operand: int = -1


class Stretches:
    """Cuts one level into stretches."""

    def __init__(self, level: Level, wide: int, room: Room) -> None:
        self._level, self._room = level, room
        self._boxes = Boxes(level, wide)
        self._sources: dict[Node, Box] = {}
        self._parts: dict[int, tuple[Box, list[Need]]] = {}

    def all(self) -> Iterator[Stretch]:
        """The whole level, newest stretch first."""
        yield (stretch := self.ending_at(len(self._level.parts)))
        while stretch.start:
            if len(self._parts) > MOST_REMEMBERED:
                self._parts.clear()
                self._sources.clear()
            yield (stretch := self.ending_at(stretch.start))

    def ending_at(self, stop: int) -> Stretch:
        """The stretch whose last part is just before `stop`."""
        if not self._level.parts:  # the result is a leaf
            return Stretch(self._level, 0, 0, {self._source(self._level.graph.root): 0}, [])
        return self._build(*self._grow(stop), stop)

    def _grow(self, stop: int) -> tuple[int, Columns]:
        """Where the stretch had best start, and the columns that it then has."""
        growth, room = _Growth(has_exit=self._exit(stop) is not None), self._room
        # For each start that fits: how many boxes stand for earlier parts, the start, the columns.
        cuts: list[tuple[int, int, Columns]] = []
        for place in reversed(range(stop)):
            growth.add(place, *self._part(place))
            size = growth.size()
            if not cuts:  # one part is always shown, and what comes at no extra cost
                room = Room(*map(max, room, size))
            if size.width > room.width or size.height > room.height or size.boxes > room.boxes:
                break
            cuts.append((growth.cut_arrows(), place, dict(growth.columns)))
        else:
            return 0, growth.columns
        return min(cuts[int(SHORTEST_SHARE * len(cuts)) :])[1:]

    def _build(self, start: int, planned: Columns, stop: int) -> Stretch:
        sources = self._source_boxes(start, stop)
        columns: dict[Box, int] = {}
        arrows = []
        for box, needs in map(self._part, range(start, stop)):
            for need in needs:
                listed = isinstance(need.source, Box) and need.source.kind == "table"
                target = sources[need.source] if listed else box
                inside = [self._part(maker)[0] for maker in need.makers if maker >= start]
                arrows += [Arrow(maker, target, need.operand) for maker in inside]
                if listed or need.makers[0] < start:
                    columns[sources[need.source]] = planned[need.source]
                    arrows.append(Arrow(sources[need.source], box, need.operand))
            columns[box] = planned[box]
        if way_out := self._exit(stop):
            end = self._end_of(stop)
            last_use = self._level.call.last_use
            for box, _ in map(self._part, range(start, stop)):
                if any(last_use[node.index] >= end for node in box.nodes):
                    arrows.append(Arrow(box, way_out))
                    columns[way_out] = -1
        return Stretch(self._level, start, stop, columns, list(dict.fromkeys(arrows)))

    def _source_boxes(self, start: int, stop: int) -> dict[Box | str, Box]:
        first = self._level.starts[start]
        bundles: defaultdict[str, dict[Node, None]] = defaultdict(dict)
        boxes: dict[Box | str, Box] = {}
        for place in range(start, stop):
            for need in self._part(place)[1]:
                if isinstance(need.source, Box):
                    boxes[need.source] = need.source
                elif need.makers[0] < start:
                    bundles[need.source] |= {x: None for x in need.nodes if x.index < first}
        for title, nodes in bundles.items():
            boxes[title] = self._boxes.bundle(title, list(nodes))
        return boxes

    def _end_of(self, stop: int) -> int:
        starts = self._level.starts
        return starts[stop] if stop < len(starts) else self._level.call.stop

    def _exit(self, stop: int) -> Box | None:
        if later := len(self._level.parts) - stop:
            return exit_box("later", f"{later:,} more")
        if len(self._level.path) > 1:
            return exit_box("out", f"to {self._level.path[-2]}")
        return None

    def _part(self, place: int) -> tuple[Box, list[Need]]:
        if place not in self._parts:
            part = self._level.parts[place]
            needs = self._needs_of_call(part) if isinstance(part, Call) else self._needs_of_op(part)
            self._parts[place] = self._boxes.part(part), needs
        return self._parts[place]

    def _needs_of_op(self, node: Node) -> list[Need]:
        if self._boxes.needs_table(node):
            table = self._boxes.table(node)
            return [self._need(table, list(table.nodes))]
        return [
            Need(self._source(operand), [operand], [self._level.place_of(operand)], index)
            for index, operand in enumerate(node.operands)
            if isinstance(operand, Node)
        ]

    def _needs_of_call(self, call: Call) -> list[Need]:
        """A call's inputs in a few bundles. A module that is called once keeps its parameters."""
        names = self._level.graph.names
        module, is_shared = names.of_call(call), " #" in self._level.title(call)
        bundles: defaultdict[str, list[Node]] = defaultdict(list)
        for holder, nodes in self._by_list(call.inputs).items():
            if call.owner is not None and holder.startswith(f"{module}."):
                if is_shared:
                    bundles[module] += nodes
            elif holder and self._family(nodes[0]) == self._family(nodes[-1]):
                bundles[self._family(nodes[0])] += nodes  # which spares naming each weight
            else:
                for node in nodes:
                    bundles[self._family(node)].append(node)
        for are_leaves in (True, False):
            alike = [title for title, nodes in bundles.items() if nodes[0].is_leaf == are_leaves]
            if len(bundles) > MOST_BUNDLES and len(alike) > 1:
                merged = [node for title in alike for node in bundles.pop(title)]
                roots = {title.partition("[")[0] for title in alike}  # as of a dict of matrices
                general = "inputs" if are_leaves else "earlier values"
                bundles[roots.pop() if len(roots) == 1 else general] += merged
        return [
            self._need(self._source(nodes[0]) if len(nodes) == 1 else title, nodes)
            for title, nodes in bundles.items()
        ]

    def _by_list(self, nodes: list[Node]) -> dict[str, list[Node]]:
        """Leaves by the list that holds them, or else by name. Computed nodes come under ""."""
        names, found = self._level.graph.names, defaultdict(list)
        for node in nodes:
            if node.is_leaf:
                name = names[node]
                found[name.rpartition("[")[0] if name.endswith("]") else name].append(node)
            elif node.op:
                found[""].append(node)
        return found

    def _family(self, node: Node) -> str:
        """The title of the bundle that a value joins: the call that made it, or its list."""
        level, place = self._level, self._level.place_of(node)
        if place >= 0 and isinstance(level.parts[place], Call):
            return level.title(level.parts[place])
        name, names = level.name(node), level.graph.names
        if node.is_leaf and name == names[node]:
            if names.is_anonymous(node):
                return "inputs"
            if names.is_parameter(node):
                return name.partition(".")[0]
        return _SUBSCRIPTS.sub("", name)

    def _need(self, source: Box | str, nodes: list[Node]) -> Need:
        return Need(source, nodes, sorted(set(map(self._level.place_of, nodes))))

    def _source(self, node: Node) -> Box:
        if node not in self._sources:
            self._sources[node] = self._boxes.source(node)
        return self._sources[node]


class _Growth:
    """The columns of a stretch as it takes in one earlier part after another."""

    def __init__(self, has_exit: bool) -> None:
        self.columns: Columns = {}
        self._exit_width = NARROWEST + COLUMN_GAP if has_exit else 0
        self._part_columns: dict[int, int] = {}  # by place, as far as its users have pushed it
        self._oldest_maker: dict[Box | str, int] = {}  # of each source
        self._replaces: defaultdict[int, list[Box | str]] = defaultdict(list)

    def add(self, place: int, box: Box, needs: list[Need]) -> None:
        """Take in the part just before the stretch. It replaces the sources that stood for it."""
        for source in self._replaces.pop(place, ()):
            if self._oldest_maker.get(source) == place:
                del self.columns[source], self._oldest_maker[source]
        column = self.columns[box] = self._part_columns.get(place, 0)
        for source, _, makers, _ in needs:
            self.columns[source] = max(self.columns.get(source, 0), column + 1)
            is_table = isinstance(source, Box) and source.kind == "table"
            for maker in makers:
                pushed_to = column + 1 + is_table
                self._part_columns[maker] = max(self._part_columns.get(maker, 0), pushed_to)
            if not is_table:
                self._oldest_maker[source] = min(self._oldest_maker.get(source, place), makers[0])
                self._replaces[makers[0]].append(source)

    def size(self) -> Room:
        """How large the picture is so far."""
        widths: dict[int, int] = {}
        heights: dict[int, int] = {}
        for source, column in self.columns.items():
            box = source if isinstance(source, Box) else _ANY_BUNDLE
            if box.width > widths.get(column, 0):
                widths[column] = box.width
            heights[column] = heights.get(column, 0) + box.height + ROW_GAP
        width = sum(widths.values()) + COLUMN_GAP * (len(widths) - 1) + self._exit_width
        return Room(width, max(heights.values()) - ROW_GAP, len(self.columns))

    def cut_arrows(self) -> int:
        """How many boxes stand for earlier parts of the level."""
        return sum(maker >= 0 for maker in self._oldest_maker.values())
