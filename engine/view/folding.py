"""Sorting the nodes of a graph into few enough boxes to read.

The walk goes from the result towards the leaves. Each box that is shown picks the operands to show
next: all of them, or a few if it is wide. What nobody picks is bundled by who uses it.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

from engine import ops
from engine.op import Real
from engine.value import Value
from engine.view.names import Names
from engine.view.regions import Region

FEW = 3

# One node; a closed group; the rest of a wide op's operands; many leaves; the far end of a long
# graph; and what comes after the node in focus.
Kind = Literal["node", "group", "more", "leaves", "earlier", "later"]


@dataclass(eq=False)
class Box:
    """One box of a picture, and the nodes that it stands for."""

    kind: Kind
    around: Region
    closed: Region | None = None  # the region that a "group" box stands for
    nodes: list[Value] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)  # the nodes that other boxes use
    users: set[Box] = field(default_factory=set)
    column: int = 0  # counted from the result
    id: str = ""

    @property
    def folded(self) -> bool:
        """Whether it hides anything."""
        return self.kind != "node"


@dataclass
class Plan:
    """What stays the same while different sets of open regions are tried."""

    root: Value
    top: Region
    leaves: list[Value]
    names: Names
    limit: int
    columns: int
    wide: int
    pinned: set[Value]
    focus: Value | None


class Folding:
    """`boxes` holds every node once. Each box comes after all the boxes that use it."""

    def __init__(self, plan: Plan, opened: Collection[Region]) -> None:
        self.plan, self.opened = plan, opened
        self.boxes: list[Box] = []
        self.earlier = Box("earlier", plan.top)
        self._users: defaultdict[Value, set[Box]] = defaultdict(set, {plan.root: set()})
        self._picked = {plan.root, *plan.pinned}
        self._bundles: dict[frozenset[Box], Box] = {}
        self._beside_focus: set[Value | Region] = set()
        self._after_focus: dict[Value | Region, Box] = {}
        if plan.focus is not None:
            self._find_descendants(plan.focus)
        for unit, around in plan.top.units(opened):
            self._place(unit, around)
        self.boxes += [self.earlier] * bool(self.earlier.nodes)
        for box in self.boxes:
            if box.closed and len(box.closed.nodes) == len(box.nodes):
                box.kind = "group"  # also for a bundle that nothing else has joined
            else:
                box.closed = None
        self._place_leaves()
        for box in self.boxes:
            if len(box.nodes) == 1 and not box.closed:
                box.kind = "node"

    def _find_descendants(self, focus: Value) -> None:
        """The first users of the focus are shown, and all that follows from them is one box."""
        later = Box("later", self.plan.top)
        shown, hidden = {focus}, set[Value]()
        for unit, _ in reversed(list(self.plan.top.units(self.opened))):
            operands = {operand for operand in unit.operands if type(operand) is not float}
            if focus in operands and hidden.isdisjoint(operands) and len(shown) <= self.plan.wide:
                self._beside_focus.add(unit)
                shown.update(_nodes_of(unit))
            elif not (shown.isdisjoint(operands) and hidden.isdisjoint(operands)):
                self._after_focus[unit] = later
                hidden.update(_nodes_of(unit))
        self._picked |= shown
        self.boxes += [later] * bool(hidden)

    def _place(self, unit: Value | Region, around: Region) -> None:
        nodes = _nodes_of(unit)
        used = [(node, self._users.pop(node)) for node in nodes if node in self._users]
        users = used[0][1] if len(used) == 1 else set().union(*(boxes for _, boxes in used))
        box = self._after_focus.get(unit) or self._box_for(unit, around, users)
        for node, boxes in used:
            if len(boxes) != 1 or box not in boxes:
                box.outputs.append(node)
                box.users |= boxes - {box}
        box.nodes += nodes
        if box.around is not around and box.around.parent:
            box.around = box.around.shared_with(around)
        for operand in unit.operands:
            if type(operand) is not float:
                self._users[operand].add(box)

    def _box_for(self, unit: Value | Region, around: Region, users: set[Box]) -> Box:
        if self.earlier in users:
            return self.earlier
        picked = not self._picked.isdisjoint(_nodes_of(unit))
        if not picked and (bundle := self._bundle_for(users)):
            return bundle
        column = _column_before(users)
        is_full = column >= self.plan.columns or len(self.boxes) >= self.plan.limit - 1
        if is_full and users and unit is not self.plan.focus and unit not in self._beside_focus:
            self.earlier.column = max(self.earlier.column, column)
            return self.earlier
        closed = unit if isinstance(unit, Region) else None
        box = Box("group" if closed else "node", around, closed, column=column)
        if not picked:
            box.kind, self._bundles[frozenset(users)] = "more", box
        elif unit not in self._beside_focus:
            self._picked.update(self._pick(unit))
        self.boxes.append(box)
        return box

    def _bundle_for(self, users: set[Box]) -> Box | None:
        """A bundle takes in whatever adds no arrow to it."""
        for user in users:
            if user.kind in ("more", "later") and users - {user} <= user.users:
                return user
        return self._bundles.get(frozenset(users))

    def _pick(self, unit: Value | Region) -> list[Value]:
        operands: Sequence[Real] = unit.operands
        if isinstance(unit, Region):
            operands = [operand for operand in operands if operand.operands]
        parts = [operands]
        if isinstance(unit, Value) and unit.op in (ops.DOT, ops.AFFINE):
            size = len(operands) // 2
            parts = [operands[:size], operands[size : 2 * size], operands[2 * size :]]
        picks = []
        for part in parts:
            values = [operand for operand in part if type(operand) is not float]
            if len(operands) > self.plan.wide:  # those on show already come free
                values = sorted(values, key=lambda value: value not in self._picked)[:FEW]
            picks += values
        return picks

    def _leaf_families(self) -> list[list[Value]]:
        """Leaves that share their users and their variable, less those that a folded box owns."""
        names = self.plan.names
        parameters = {box: _parameters(box.closed) for box in self.boxes}
        families: defaultdict[object, list[Value]] = defaultdict(list)
        for leaf in self.plan.leaves:
            users = self._users[leaf]
            host = next(iter(users)) if len(users) == 1 else None
            if leaf in self._picked:
                families[leaf].append(leaf)
            elif host and host.folded and (names.is_anonymous(leaf) or leaf in parameters[host]):
                host.nodes.append(leaf)
            else:
                families[frozenset(users), _stem(names[leaf])].append(leaf)
        return list(families.values())

    def _place_leaves(self) -> None:
        piles: list[list[Value]] = []
        for family in self._leaf_families():
            users = self._users[family[0]]
            if len(family) <= FEW:
                piles += [[leaf] for leaf in family]
            elif len(users) == 1 and (host := next(iter(users))).kind not in ("node", "group"):
                host.nodes += family
            else:
                piles.append(family)
        room = max(self.plan.limit - len(self.boxes), FEW)
        if len(piles) > room:
            piles.sort(key=lambda pile: pile[0] not in self.plan.pinned)
            piles[room - 1 :] = [[leaf for pile in piles[room - 1 :] for leaf in pile]]
        self.boxes += [self._box_of_leaves(pile) for pile in reversed(piles)]

    def _box_of_leaves(self, leaves: list[Value]) -> Box:
        users = set[Box]().union(*(self._users[leaf] for leaf in leaves))
        kind: Kind = "leaves" if all(user.folded for user in users) else "more"
        return Box(kind, self.plan.top, None, leaves, leaves, users, _column_before(users))


def _column_before(users: set[Box]) -> int:
    return 1 + max((user.column for user in users), default=0)


def _nodes_of(unit: Value | Region) -> list[Value]:
    return unit.nodes if isinstance(unit, Region) else [unit]


def _parameters(region: Region | None) -> set[Value]:
    module = region.group.owner() if region and region.group.owner else None
    return set(getattr(module, "parameters", list)())


def _stem(name: str) -> str:
    """The variable that a path such as `W[3][7]` starts from. Plain names share the stem ""."""
    start = re.match(r"\w+(?=[.\[])", name)
    return start[0] if start else ""
