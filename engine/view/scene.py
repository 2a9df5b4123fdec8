"""A graph as the viewer sees it: the options of `draw` and `explain`, applied."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from engine import backprop
from engine.value import Value
from engine.view.chain_rule import checked
from engine.view.folding import Box, Folding, Plan
from engine.view.names import Names
from engine.view.regions import Region, find_regions
from engine.view.text import counted

LIMIT, WIDE = 60, 8
MOST_ARROWS = 1000
BOXES_PER_COLUMN = 7  # so the default limit allows eight columns, which fit a notebook


@dataclass(eq=False)
class Arrow:
    """From the box of an operand to the box that uses it."""

    id: str
    source: Box
    target: Box
    indices: list[int] = field(default_factory=list)  # which operands, if the target is one node


class Scene:
    """The boxes and arrows that stand for a graph, with its names and its numbers."""

    def __init__(
        self, y: Value, depth: int | None, open: Any, focus: Any, limit: int, wide: int
    ) -> None:
        _check_count("depth", 0 if depth is None else depth, 0)
        _check_count("limit", limit, 6)
        _check_count("wide", wide, 3)
        self.root, self.wide = checked(y), wide
        self.nodes = sorted(backprop.nodes(y), key=lambda node: bool(node.operands))
        self.names = Names(self.nodes)
        self.leaves = [node for node in self.nodes if not node.operands]
        self._regions = find_regions(self.nodes[len(self.leaves) :])
        self.focus = None if focus is None else self._find_node(focus)

        # The boxes as they were made: each after those that it uses.
        self.boxes = self._fold(depth, self._find_regions(open), limit).boxes[::-1]
        for place, box in enumerate(self.boxes):
            box.id = f"n{place}"
        self.box_of = {node: box for box in self.boxes for node in box.nodes}
        self.arrows_into: dict[Box, list[Arrow]] = {box: [] for box in self.boxes}
        self._arrows: dict[tuple[Box, Box, int | None], Arrow] = {}
        self._connect()
        self._recorded = self._recorded_leaves()

    def value(self, node: Value) -> float:
        """The node's number in this forward pass, whatever its `.data` has become since."""
        return self._recorded.get(node, node.data)

    def is_wide(self, node: Value) -> bool:
        """Whether only a few of the node's operands are drawn."""
        return len(node.operands) > self.wide

    def arrow(self, source: Box, target: Box, index: int | None = None) -> Arrow:
        """The arrow that stands for an edge. Only those between single nodes have one each."""
        shared = source.folded or target.folded or self.is_wide(target.nodes[0])
        key = source, target, None if shared else index
        if key not in self._arrows:
            self._arrows[key] = Arrow(f"e{len(self._arrows)}", source, target)
            self.arrows_into[target].append(self._arrows[key])
        return self._arrows[key]

    def _connect(self) -> None:
        for target in self.boxes:
            for index, operand in enumerate(() if target.folded else target.nodes[0].operands):
                if type(operand) is not float:
                    self.arrow(self.box_of[operand], target, index).indices.append(index)
        for source in self.boxes:
            for target in sorted(source.users, key=lambda box: box.id):
                if target.folded:
                    self.arrow(source, target)
        if len(self._arrows) > MOST_ARROWS:
            raise ValueError(
                f"this view has {counted(len(self._arrows), 'arrow')}, and {MOST_ARROWS:,} is the "
                "most that can be shown: lower limit=, wide= or depth=, or pick a node with focus="
            )

    def _recorded_leaves(self) -> dict[Value, float]:
        wanted = {leaf for box in self.boxes for leaf in box.outputs if leaf.op is None}
        recorded: dict[Value, float] = {}
        for node in self.nodes:
            if len(recorded) == len(wanted):
                break
            for operand, number in zip(node.operands, node.inputs):
                if operand in wanted:
                    recorded.setdefault(operand, number)
        return recorded

    def _fold(self, depth: int | None, asked: list[Region], limit: int) -> Folding:
        small = len(self.nodes) <= limit
        pinned = {r.parts[-1] for r in asked if isinstance(r.parts[-1], Value)}
        if self.focus is not None:
            pinned.add(self.focus)
            asked = asked + self._regions_at(self.focus)
        opened = {around for region in asked for around in region.lineage()}
        if depth is not None or small:
            opened |= {r for r in self._regions if depth is None or r.depth <= depth}
        columns = limit + 1 if small else max(limit // BOXES_PER_COLUMN, 4)
        top, room = self._regions[0], limit + small
        plan = Plan(
            self.root, top, self.leaves, self.names, room, columns, self.wide, pinned, self.focus
        )
        folding = Folding(plan, opened)
        chosen = small or asked or depth is not None
        return folding if chosen else _open_what_fits(folding)

    def _regions_at(self, node: Value) -> list[Region]:
        """The regions that hold the node, or the first of its users."""
        users = (user for user in self.nodes if any(x is node for x in user.operands))
        near = {node, next(users, node)}
        return [region for region in self._regions if not near.isdisjoint(region.nodes)]

    def _find_node(self, focus: Any) -> Value:
        if not isinstance(focus, (Value, str)):
            raise TypeError(f"focus= takes a Value or its name, got {focus!r:.60}")
        for node in self.nodes:
            if self.names[node] == focus if isinstance(focus, str) else node is focus:
                return node
        raise ValueError(f"focus={focus!r:.60} is not a node of this graph")

    def _find_regions(self, wishes: Any) -> list[Region]:
        groups = [(region, region.group) for region in self._regions[1:]]
        found = []
        for wish in wishes if isinstance(wishes, (list, tuple, set)) else [wishes]:
            matches = [
                region
                for region, group in groups
                if wish in (group.name, self.names.of_group(group), group.owner and group.owner())
            ]
            if not matches:
                known = _some(self.names.of_group(group) for _, group in groups)
                raise ValueError(f"open={wish!r:.60} is no group of this graph, which has {known}")
            found += matches
        return found


def _open_what_fits(folding: Folding) -> Folding:
    """Open groups level by level while the picture stays small.

    Where a level does not fit, the first of the user's own groups is opened as a sample.
    """
    plan = folding.plan

    def fits(trial: Folding) -> bool:
        return len(trial.boxes) <= plan.limit // 4 and not trial.earlier.nodes

    while closed := [box.closed for box in reversed(folding.boxes) if box.closed]:
        deeper = Folding(plan, {*folding.opened, *closed})
        if not (fits(deeper) or len(closed[0].nodes) == len(plan.top.nodes)):
            own = [region for region in closed if region.group.owner is None]
            sample = Folding(plan, {*folding.opened, *own[:1]}) if own else folding
            return sample if fits(sample) else folding
        folding = deeper
    return folding


def _some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join([*map(repr, distinct[:8]), *["…"] * (len(distinct) > 8)]) or "none"


def _check_count(option: str, count: Any, least: int) -> None:
    if not hasattr(count, "__index__") or count < least:
        raise ValueError(f"{option}= takes a whole number from {least} up, got {count!r:.60}")
