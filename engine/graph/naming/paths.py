"""The ways from variables to a node, such as `xs[2]` and `model.layers[0].neurons[1].b`."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from engine.graph.model import Node
from engine.graph.outlines import Item, Outline, Variable

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def numbered(name: str, number: int) -> str:
    """As in `x₂`, for the second of several things that have one name."""
    return name + str(number).translate(_SUBSCRIPTS)


class Path(NamedTuple):
    """One way to reach an item."""

    variable: int  # its place among the variables of the scope
    length: int  # how many collections it goes through
    text: str
    holder: Outline | None = None  # the last of those


class Holders:
    """For each node and each collection, the collections that hold it."""

    def __init__(self, variables: Iterable[Variable], node_of: Callable[[int], Node | None]):
        self.node_of = node_of
        self.places: dict[Item, list[tuple[Outline, int]]] = {}
        self.outlines = list(dict.fromkeys(x for _, x in variables if isinstance(x, Outline)))
        seen, with_nodes = set(self.outlines), []
        for outline in self.outlines:
            for position, item in enumerate(outline.items):
                if isinstance(item, Outline):
                    if item not in seen:
                        seen.add(item)
                        self.outlines.append(item)
                elif item is not None and node_of(item) is not None:
                    with_nodes.append(outline)
                else:
                    continue
                self.places.setdefault(item, []).append((outline, position))
        self._ancestors: dict[Outline, list[tuple[Outline, int, str]]] = {}
        self._last_two: dict[Outline, list[int]] = {}
        self._in_use = {x for outline in set(with_nodes) for x, _, _ in self.ancestors(outline)}

    def is_in_use(self, item: Item | None) -> bool:
        """Whether this is a node of the graph, or holds one."""
        if isinstance(item, int):
            return self.node_of(item) is not None
        return item in self._in_use

    def has_results(self) -> bool:
        """Whether any collection holds a computed node."""
        nodes = (self.node_of(item) for item in self.places if isinstance(item, int))
        return any(node and node.operands for node in nodes)

    def last_two_in_use(self, outline: Outline) -> list[int]:
        """The positions of the last two items that are in use."""
        if outline not in self._last_two:
            used = [i for i, item in enumerate(outline.items) if self.is_in_use(item)]
            self._last_two[outline] = used[-2:]
        return self._last_two[outline]

    def is_in_module(self, item: Item) -> bool:
        """Whether a module holds the item, at any depth."""
        return any(holder in self._in_modules for holder, _ in self.places.get(item, ()))

    @cached_property
    def _in_modules(self) -> set[Outline]:
        return {x for x in self._in_use if any(a.is_module for a, _, _ in self.ancestors(x))}

    def ancestors(self, outline: Outline) -> list[tuple[Outline, int, str]]:
        """This collection and those around it, each with the length and text of the way down."""
        if outline not in self._ancestors:
            found, seen = [(outline, 0, "")], {outline}
            for inner, length, text in found:
                for holder, position in self.places.get(inner, ()):
                    if holder not in seen:
                        seen.add(holder)
                        found.append((holder, length + 1, holder.suffix(position) + text))
            self._ancestors[outline] = found
        return self._ancestors[outline]


class Scope:
    """The variables of the caller, or of one traced call."""

    def __init__(self, variables: list[Variable], holders: Holders, root: Node) -> None:
        self._holders, self._root = holders, root
        kept = [(name, x) for name, x in variables if _is_module(x) or holders.is_in_use(x)]
        self._items = [item for _, item in kept]
        self.names = _told_apart([name for name, _ in kept])
        self.name_set = set(self.names)
        self.direct: dict[Item, list[Path]] = {}
        for index, (name, item) in enumerate(zip(self.names, self._items)):
            self.direct.setdefault(item, []).append(Path(index, 0, name))
        self._to_collection: dict[Outline, list[Path]] = {}
        self._left_by_loop: dict[int, bool] = {}

    def paths(self, item: Item) -> list[Path]:
        """Every way to the item, the best first."""
        paths = self._unsorted(item)
        return sorted(paths, key=self._preference) if len(paths) > 1 else paths

    def _unsorted(self, item: Item) -> list[Path]:
        paths = list(self.direct.get(item, ()))
        for holder, position in self._holders.places.get(item, ()):
            for variable, length, text, _ in self._paths_to(holder):
                paths.append(Path(variable, length + 1, text + holder.suffix(position), holder))
        return paths

    def _paths_to(self, outline: Outline) -> list[Path]:
        if outline not in self._to_collection:
            self._to_collection[outline] = [
                Path(start.variable, length, start.text + text)
                for ancestor, length, text in self._holders.ancestors(outline)
                for start in self.direct.get(ancestor, ())
            ]
        return self._to_collection[outline]

    def _preference(self, path: Path) -> tuple[bool, tuple[int, ...]]:
        if path.variable not in self._left_by_loop:
            self._left_by_loop[path.variable] = self._is_left_by_loop(self._items[path.variable])
        return self._left_by_loop[path.variable], self._rank(path)

    def _rank(self, path: Path) -> tuple[int, ...]:
        """A result's own variable comes first. Next, a parameter's place in its module says more
        than a list that also holds it. Otherwise the shortest way wins, and then the oldest."""
        item = self._items[path.variable]
        if isinstance(item, int) and (node := self._holders.node_of(item)):
            if ord(self.names[path.variable][-1]) in _SUBSCRIPTS.values():
                return 3, path.variable  # `states[4]` says more than `state₅`
            if node.operands:
                return 0, path.variable
        if _is_module(item):
            return 1, path.variable, path.length
        return 2, path.length, path.variable

    def _is_left_by_loop(self, item: Item) -> bool:
        """Whether a variable looks like the `x` of `for x in xs`: it holds the last item of a
        collection, and the item before that has no better name than its place there."""
        if isinstance(item, int) and self._holders.node_of(item) is self._root:
            return False
        for holder, position in self._holders.places.get(item, ()):
            last_two = self._holders.last_two_in_use(holder)
            if last_two[1:] == [position] and not holder.is_module and self._paths_to(holder):
                before = holder.items[last_two[0]]
                assert before is not None
                if min(self._unsorted(before), key=self._rank).holder is holder:
                    return True
        return False


def _is_module(item: Item) -> bool:
    return isinstance(item, Outline) and item.is_module


def _told_apart(names: list[str]) -> list[str]:
    """A variable that had several values in one call has a number for each."""
    if len(set(names)) == len(names):
        return names
    totals, so_far, told = Counter(names), Counter[str](), []
    for name in names:
        so_far[name] += 1
        told.append(numbered(name, so_far[name]) if totals[name] > 1 else name)
    return told
