"""The arguments of `draw` and `explain`, checked and looked up in the graph."""

from collections.abc import Iterable
from math import inf
from typing import Any

from engine.graph import Call, Graph, Node, is_value, read, run
from engine.view.scene.outline import SEPARATOR, Level, top_level
from engine.view.scene.stretches import Room, Stretches
from engine.view.words.text import listed

WIDE = 8
MOST_ARROWS = 1000  # in one picture; Graphviz would take minutes over many more


def graph_of(y: Any, point: tuple[Any, ...]) -> Graph:
    """The graph behind a result, or the one that a function makes at a point."""
    if callable(y) and not is_value(y):
        return run(y, *point)
    if point:
        raise TypeError(
            "a point goes with a function, as in draw(f, 2.0, 3.0). With a Value, give the "
            "options by name, as in draw(y, depth=1)"
        )
    return read(y)


class Scene:
    """A graph, with the options that say what to show of it."""

    def __init__(
        self, graph: Graph, depth: int | None, open: Any, focus: Any, limit: int | None, wide: int
    ) -> None:
        _check_count("depth", 0 if depth is None else depth, least=0)
        _check_count("limit", 6 if limit is None else limit, least=6)
        _check_count("wide", wide, least=3)
        self.graph, self.limit, self.wide = graph, limit, wide
        self.top = top_level(graph, depth)
        wishes = open if isinstance(open, (list, tuple, set)) else [] if open is None else [open]
        self.opened = [self._find_calls(wish) for wish in wishes]  # all that each one matches
        self.focus = None if focus is None else self._find_node(focus)

    def stretches(self, level: Level, width: int, height: int) -> Stretches:
        """A level cut to fit this many pixels, or to `limit` boxes if that was given."""
        if self.limit is None:
            return self.stretches_in(level, Room(width, height, inf))
        refuse_crowded(min(self.limit, len(level.parts)) - 1)  # an arrow leaves each box but one
        return self.stretches_in(level, Room.unlimited(self.limit))

    def stretches_in(self, level: Level, room: Room) -> Stretches:
        """A level cut to fit exactly this room."""
        return Stretches(level, self.wide, room)

    def _find_node(self, focus: Any) -> Node:
        if isinstance(focus, str):
            found = (
                _printed_in((self.top.showing(calls[0]) for calls in self.opened), focus)
                or self.graph.names.find(focus)
                or _printed_in(self.top.levels(), focus)
                or [x for x in self.graph.nodes if self.graph.names[x].startswith(f"{focus}[")]
            )
        elif is_value(focus):
            found = [node] if (node := self.graph.node_of(focus)) else []
        else:
            raise TypeError(f"focus= takes a Value or its name, got {focus!r:.60}")
        if not found:
            raise ValueError(f"focus={focus!r:.60} is not a node of this graph")
        return found[0]

    def calls_named(self, text: str) -> list[Call]:
        """The calls that a name, a title or a path of titles stands for, the likeliest first."""
        first, *titles = text.split(SEPARATOR)
        named = self.graph.names.find_calls
        for start in [*_titled(self.top, first), *named(first)[:1]]:
            level: Level | None = self.top.showing(start)
            for title in titles:
                level = level and next(map(level.inside, _titled(level, title)), None)
            if level:
                return list(dict.fromkeys([level.call, *named(text)]))
        paths = {level.call: SEPARATOR + SEPARATOR.join(level.path) for level in self.top.levels()}
        ending = text[1:] if text.startswith("…") else SEPARATOR + text
        of_call = self.graph.names.of_call
        return (
            named(text)
            or [call for call, path in paths.items() if path.endswith(ending)]
            or [call for call in self.graph.calls[1:] if of_call(call).endswith(f".{text}")]
        )

    def _find_calls(self, wish: Any) -> list[Call]:
        names, is_text = self.graph.names, isinstance(wish, str)
        if found := self.calls_named(wish) if is_text else names.find_calls(wish):
            return found
        if is_value(wish) or (is_text and names.find(wish)):
            raise ValueError(f"open= takes a call or a group. For a node, use focus={wish!r:.60}")
        known = dict.fromkeys(map(names.of_call, self.graph.calls[1:]))
        raise ValueError(
            f"open={wish!r:.60} is no call or group of this graph, which has "
            f"{listed(list(map(repr, known)), 8) or 'none'}"
        )


def refuse_crowded(arrows: int) -> None:
    """Refuse a picture that could be neither laid out nor read."""
    if arrows > MOST_ARROWS:
        raise ValueError(
            f"this picture would have {arrows:,} arrows or more, and {MOST_ARROWS:,} is the most "
            "that can be shown: lower limit= or wide=, or leave them out"
        )


def _titled(level: Level, title: str) -> list[Call]:
    return [x for x in level.parts if isinstance(x, Call) and _reads_as(level.title(x), title)]


def _printed_in(levels: Iterable[Level], name: str) -> list[Node]:
    """The first node that one of the levels shows under this name."""
    for level in levels:
        made = (
            x for part in level.parts for x in (part.outputs if isinstance(part, Call) else [part])
        )
        for node in (*made, *level.call.inputs):
            if _reads_as(level.name(node), name):
                return [node]
    return []


def _reads_as(name: str, printed: str) -> bool:
    return name.endswith(printed[1:]) if printed[:1] == "…" and printed[1:] else name == printed


def _check_count(option: str, count: Any, least: int) -> None:
    if not hasattr(count, "__index__") or count < least:
        raise ValueError(f"{option}= takes a whole number from {least} up, got {count!r:.60}")
