"""Batches: the nodes of a tape that are alike and do not need each other, so one loop does them.

Nodes at the same depth, which is their distance from the inputs, cannot need each other.
"""

from collections import defaultdict
from collections.abc import Collection
from itertools import compress
from typing import Any

from engine.jit.ir.tape import Tape
from engine.jit.standins import refuse

# A node lives in the last of these spaces that one of its operands lives in, but computed nodes
# in `step` at least.
SPACES = ("weights", "constants", "step", "row")
WEIGHTS, CONSTANTS, STEP, ROW = range(4)
MAX_BATCHES = 100_000  # more would take minutes to compile


class Batches:
    """`groups` are the batches in an order in which they can run: those of `step` come first."""

    def __init__(self, tape: Tape, wanted: bytes) -> None:
        self.nodes = tape.nodes
        self.space: list[int] = []
        self.needs_gradient: list[bool] = []
        self.home: list[int] = []  # the node whose cell it has: its own, unless it is a detach
        self._depth: list[int] = []
        self._family: list[Any] = []  # alike for nodes that will lie side by side
        weights = set(compress(tape.inputs, wanted))
        for number in range(len(tape.nodes)):
            self._describe(number, weights)
        groups: dict[tuple[Any, ...], list[int]] = defaultdict(list)
        matrices = self._matrices()
        for number, (kind, operands, detail) in enumerate(tape.nodes):
            if kind == "column":
                groups[ROW, 0].append(number)
            elif operands and kind not in ("vector", "detach"):
                sorts = map(self._family.__getitem__, self.operands(number))
                key = self.space[number], self._depth[number], kind, detail, matrices.get(number)
                groups[*key, *sorts].append(number)
        if len(groups) > MAX_BATCHES:
            refuse(f"one row takes over {MAX_BATCHES:,} loops. Pass the data as columns")
        self.groups = [groups[key] for key in sorted(groups, key=lambda key: key[:2])]

    def operands(self, number: int) -> tuple[int, ...]:
        """A node's operands. Of a dot's two vectors, the one that may be a matrix's comes first."""
        kind, operands, _ = self.nodes[number]
        if kind == "dot" and self.space[operands[0]] > self.space[operands[1]]:
            return operands[1], operands[0], *operands[2:]
        return operands

    def _describe(self, number: int, weights: Collection[int]) -> None:
        kind, operands, detail = self.nodes[number]
        home, depth = number, 0
        if not operands:
            needs = number in weights
            space = ROW if kind == "column" else WEIGHTS if needs else CONSTANTS
            family: Any = space
        else:
            space = max(map(self.space.__getitem__, operands))
            depth = max(map(self._depth.__getitem__, operands))
            passing = map(self.needs_gradient.__getitem__, operands)
            if kind == "detach":
                home, needs, family = self.home[operands[0]], False, (self._family[operands[0]],)
            elif kind == "vector":
                needs = any(passing)
                family = space, needs, len(operands)
            else:
                needs = any(map(min, passing, detail.passes) if kind == "apply" else passing)
                space, depth = max(space, STEP), depth + 1
                family = space, needs, depth, detail.name if kind == "apply" else kind
        self.space.append(space)
        self.needs_gradient.append(needs)
        self.home.append(home)
        self._depth.append(depth)
        self._family.append(family)

    def _matrices(self) -> dict[int, int]:
        """Dots with one vector, and takes at one position, use the rows of a matrix. Number it."""
        users: dict[tuple[Any, ...], list[int]] = defaultdict(list)
        for number, (kind, _, _) in enumerate(self.nodes):
            if kind in ("dot", "take"):
                row, shared, *start = self.operands(number)
                if self.space[row] < ROW:
                    users[kind, shared, self._family[row], self._depth[number]].append(number)
        known: dict[tuple[int, ...], int] = {}
        matrices: dict[int, int] = {}
        for (kind, *_), nodes in users.items():
            if len(nodes) > 1 or kind == "take":
                rows = tuple(self.operands(node)[0] for node in nodes)
                matrices |= dict.fromkeys(nodes, known.setdefault(rows, len(known)))
        return matrices
