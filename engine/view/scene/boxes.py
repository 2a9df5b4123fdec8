"""The words and the size of each box. Sizes are in pixels, with text of `FONT_SIZE`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import ceil
from typing import Literal

from engine.graph import Node, printable
from engine.support.notation import ATOM, Phrase
from engine.view.scene.outline import Level, Part
from engine.view.words.text import counted, shortened, width_of

FONT_SIZE, TITLE_SIZE = 12, 13
HEIGHT, ROW_HEIGHT, EXIT_HEIGHT = 70, 21, 40  # of a box, of one more row, and of the way out
PADDING = 8  # on each side of a text
NARROWEST, WIDEST = 104, 240  # the narrowest holds "grad -0.0001234"
RANGE_WIDTH = 144  # holds the range of several gradients
WIDTH_STEP = 8  # widths are rounded up, so that more pictures can share a layout
SUBTITLE_ROOM = 12.5  # in font sizes; a longer definition has its names shortened
TABLE_NAME_ROOM, TABLE_NUMBER_WIDTH = 8.5, 72

_IN_WORDS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "**": "power"}

Kind = Literal["op", "call", "input", "constant", "earlier", "table", "exit"]


@dataclass(eq=False, slots=True)
class Box:
    """One box of a picture."""

    kind: Kind
    title: str
    subtitle: str
    nodes: Sequence[Node]  # whose values and gradients it shows
    width: int
    height: int = HEIGHT
    part: Part | None = None  # the op or call that it is, or the op whose operands it lists
    table: "Table | None" = None


@dataclass(slots=True)
class Table:
    """The operands of a wide op in rows. Those that are multiplied share a row."""

    rows: list[tuple[int, ...]]  # the operands, by their index
    shown: int  # how many rows are seen at a time
    names: list[str]  # of each operand; "" for a plain number
    headings: list[str] = field(default_factory=list)  # of the left side, and of the right if any
    name_widths: list[int] = field(default_factory=list)  # likewise

    def window(self, node: Node, focus: Node | None) -> list[tuple[int, ...]]:
        """The rows to show of the operands of `node`: the first, or those around the focus."""
        holds_focus = (any(node.operands[index] is focus for index in row) for row in self.rows)
        place = next((place for place, found in enumerate(holds_focus) if found), 0)
        first = max(min(place - self.shown // 2, len(self.rows) - self.shown), 0)
        return self.rows[first : first + self.shown]


class Boxes:
    """Makes the boxes of one level."""

    def __init__(self, level: Level, wide: int) -> None:
        self._level, self._wide = level, wide
        self._names = level.graph.names

    def part(self, part: Part) -> Box:
        """One of the level's own ops, or a call that it made."""
        title = self._level.title(part)
        if isinstance(part, Node):
            return self._box("op", title, self._definition(part, title), [part], part)
        size, outputs = counted(part.stop - part.start, "op"), part.outputs
        gives = self._level.name(outputs[0]) if len(outputs) == 1 else f"{len(outputs):,} values"
        subtitle = f"{size} → {gives}"
        if gives == title or width_of(subtitle) > SUBTITLE_ROOM:
            subtitle = size
        return self._box("call", title, subtitle, outputs, part)

    def source(self, node: Node) -> Box:
        """A value that was made outside the picture."""
        name = self._level.name(node)
        if node.is_constant:
            return self._box("constant", name, "constant", [node])
        if node.is_leaf:
            role = "parameter" if self._names.is_parameter(node) else "input"
            return self._box("input", name, role, [node])
        origin = "came in" if self._level.place_of(node) < 0 else "made earlier"
        return self._box("earlier", name, origin, [node])

    def bundle(self, title: str, nodes: Sequence[Node]) -> Box:
        """Several values from outside the picture, which go into calls."""
        title = shortened(title, (RANGE_WIDTH - PADDING) / TITLE_SIZE)
        if any(node.op for node in nodes):
            return Box("earlier", title, counted(len(nodes), "value"), nodes, RANGE_WIDTH)
        role = "parameter" if all(map(self._names.is_parameter, nodes)) else "input"
        return Box("input", title, counted(len(nodes), role), nodes, RANGE_WIDTH)

    def needs_table(self, node: Node) -> bool:
        """Whether an op's operands are better read in rows than as a box each."""
        count = len(node.operands)
        return count > self._wide or (count > 2 and bool(node.op and node.op.pairs(count)))

    def table(self, node: Node) -> Box:
        """The operands of an op, in order, with each weight beside its input."""
        assert node.op is not None
        count = len(node.operands)
        rows: list[tuple[int, ...]] = [tuple(pair) for pair in node.op.pairs(count)]
        paired = {index for row in rows for index in row}
        rows += [(index,) for index in range(count) if index not in paired]
        names = [
            shortened(self._level.name(x), TABLE_NAME_ROOM) if isinstance(x, Node) else ""
            for x in node.operands
        ]
        table = Table(rows, len(rows) if len(rows) <= self._wide + 1 else self._wide, names)
        roles = node.op.roles(count)
        for side, first in enumerate(rows[0]):
            table.headings.append(roles[first] or "operand")
            texts = [table.headings[-1], *(names[row[side]] for row in rows if side < len(row))]
            table.name_widths.append(_room_for(max(map(width_of, texts)) * FONT_SIZE))
        width = sum(table.name_widths) + 2 * TABLE_NUMBER_WIDTH * len(rows[0]) + PADDING
        lines = 1 + table.shown + (table.shown < len(rows))  # a heading, and "12 more"
        operands = [x for x in node.operands if isinstance(x, Node)]
        return Box("table", "", "", operands, width, lines * ROW_HEIGHT + PADDING, node, table)

    def _definition(self, node: Node, title: str) -> str:
        """How an op is written, with long names cut short, or else what kind of op it is."""
        assert node.op is not None
        count, kind = len(node.operands), _IN_WORDS.get(node.op.name, printable(node.op.name))
        if self.needs_table(node):
            pairs = len(node.op.pairs(count))
            others = node.op.roles(count)[2 * pairs :]
            return (
                " + ".join([counted(pairs, "product"), *others])
                if pairs
                else f"{kind} of {count:,}"
            )
        phrases = list(map(self._level.phrase, node.operands))
        text = node.op.write(phrases).text
        if text == title:
            return kind
        if width_of(text) > SUBTITLE_ROOM:
            if count > 2:
                return f"{kind} of {count}"
            room = SUBTITLE_ROOM / (count + 0.5)
            text = node.op.write([Phrase(shortened(x.within(ATOM), room)) for x in phrases]).text
        return f"= {text}"

    def _box(
        self, kind: Kind, title: str, subtitle: str, nodes: Sequence[Node], part: Part | None = None
    ) -> Box:
        title, title_width = _fitted(title, TITLE_SIZE)
        subtitle, subtitle_width = _fitted(subtitle, FONT_SIZE)
        width = max(title_width, subtitle_width, RANGE_WIDTH if len(nodes) > 1 else NARROWEST)
        return Box(kind, title, subtitle, nodes, width, HEIGHT, part)


def exit_box(title: str, subtitle: str) -> Box:
    """Where the values that are used beyond the picture go."""
    if width_of(subtitle) * FONT_SIZE > NARROWEST - PADDING:
        subtitle = "to the caller"
    width = _room_for(max(width_of(title) * TITLE_SIZE, width_of(subtitle) * FONT_SIZE) - PADDING)
    return Box("exit", title, subtitle, [], width, EXIT_HEIGHT)


@lru_cache(maxsize=4096)  # calls of one function repeat the same few texts
def _fitted(text: str, font_size: int) -> tuple[str, int]:
    """As much of the text as the widest box holds, and the width of a box for that."""
    text = shortened(text, (WIDEST - 2 * PADDING) / font_size)
    return text, _room_for(width_of(text) * font_size)


def _room_for(text_width: float) -> int:
    return ceil((text_width + 2 * PADDING) / WIDTH_STEP) * WIDTH_STEP
