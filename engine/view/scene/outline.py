"""The tree of calls as it is shown: which calls are levels, what is in them, and their titles."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from string import digits

from engine.graph import Call, Graph, Node
from engine.support.notation import ATOM, LOOSE, Phrase

Part = Node | Call
SEPARATOR = " / "  # between the titles of a path


class Level:
    """A call as one picture shows it: its own ops, and a box for each call that it made."""

    def __init__(self, graph: Graph, call: Call, parts: list[Part], path: tuple[str, ...]) -> None:
        self.graph, self.call, self.parts = graph, call, parts
        self._scope = _function_of(call)  # whose variables give the names
        self.path = path  # the titles of the levels from the top down to this one
        self.starts = [part.start if isinstance(part, Call) else part.index for part in parts]

    def place_of(self, node: Node) -> int:
        """Which of the parts is the node or holds it; -1 for what was made before them all."""
        return bisect_right(self.starts, node.index) - 1

    def name(self, node: Node) -> str:
        """What the node is called in here."""
        return self.phrase(node).text

    def phrase(self, operand: Node | float) -> Phrase:
        """The same name, or a plain number, ready to be part of an expression."""
        phrase = self._phrases.get(operand)
        if phrase is None:
            phrase = self._phrases[operand] = self.graph.names.phrase(operand, self._scope)
        return phrase

    def title(self, part: Part) -> str:
        """What a part is called in here."""
        return self._titles[part] if isinstance(part, Call) else self.name(part)

    def inside(self, call: Call) -> "Level":
        """The level that one of the boxes opens into."""
        return Level(self.graph, call, _function_of(call).parts, (*self.path, self.title(call)))

    def levels(self) -> Iterator["Level"]:
        """This level and all those within it, in the order in which they were entered."""
        waiting = [self]
        while waiting:
            yield (level := waiting.pop())
            waiting += [level.inside(x) for x in reversed(level.parts) if isinstance(x, Call)]

    def around(self, node: Node) -> "Level":
        """The innermost level that has a computed node among its own ops."""
        level = self
        while level.parts and isinstance(part := level.parts[level.place_of(node)], Call):
            level = level.inside(part)
        return level

    def showing(self, call: Call) -> "Level":
        """The level for a call within this one, even if `depth` has merged it into the top."""
        level = self
        while level.call is not call:
            part = level.parts[level.place_of(self.graph.nodes[call.start])]
            if not isinstance(part, Call) or part.depth > call.depth:
                title = self.graph.names.of_call(call)
                return Level(self.graph, call, call.parts, (*level.path, title))
            level = level.inside(part)
        return level

    @cached_property
    def _phrases(self) -> dict[Node | float, Phrase]:
        """The names used so far. It starts with better ones for nodes such as `tanh812`."""
        names, better = self.graph.names, dict[Node | float, Phrase]()

        def is_nameless(node: Node) -> bool:
            return names.is_anonymous(node) and names.of(node, self._scope) == names[node]

        for call, title in self._titles.items():  # a call's one result goes by the call
            if len(call.outputs) == 1 and is_nameless(call.outputs[0]):
                better[call.outputs[0]] = Phrase(title, LOOSE if " " in title else ATOM)
        if len(self.path) > 1:
            came_in = [x for x in self.call.inputs if x.op and is_nameless(x)]
            better |= {node: Phrase(f"in[{place}]") for place, node in enumerate(came_in)}
            own = [part for part in self.parts if isinstance(part, Node) and is_nameless(part)]
            kinds = {node: names[node].rstrip(digits) for node in own}
            counts = Counter(kinds.values())  # the only one of its kind needs no count
            better |= {x: Phrase(kind) for x, kind in kinds.items() if counts[kind] == 1 and kind}
        return better

    @cached_property
    def _titles(self) -> dict[Call, str]:
        """Each call's name, less what this level says already, and numbered if it repeats."""
        of_call = self.graph.names.of_call
        prefix = f"{of_call(self.call)}."
        titles = {x: of_call(x).removeprefix(prefix) for x in self.parts if isinstance(x, Call)}
        totals, seen = Counter(titles.values()), Counter[str]()
        for call, title in titles.items():
            if totals[title] > 1:
                seen[title] += 1
                titles[call] = f"{title} #{seen[title]}"
        return titles


def _function_of(call: Call) -> Call:
    """The call itself, unless it is a group around one traced function of the same name."""
    if call.kind == "group" and len(call.parts) == 1:
        only = call.parts[0]
        if isinstance(only, Call) and (only.kind, only.name) == ("function", call.name):
            return only
    return call


def top_level(graph: Graph, depth: int | None) -> Level:
    """The outermost level, in which the calls down to `depth` are replaced by their contents.

    With no `depth`, a level that holds one call and nothing else is passed over.
    """
    call, parts = graph.top, graph.top.parts
    if depth is not None:
        for _ in range(min(depth, max((inner.depth for inner in graph.calls), default=0))):
            parts = [
                x for part in parts for x in (part.parts if isinstance(part, Call) else [part])
            ]
    if depth != 0:
        while len(call.parts) == 1 and isinstance(only := call.parts[0], Call):
            if depth is not None and only.depth > depth:
                break
            call = only
        parts = call.parts if depth is None else parts
    return Level(graph, call, parts, (graph.names.of_call(call) or graph.names[graph.root],))
