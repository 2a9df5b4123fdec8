"""Tests each op's rule on its own, at the operands that its nodes recorded."""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from math import isfinite

from engine.check.differences import OUTSIDE_DOMAIN, Curve, Slope, measure
from engine.check.rules.mistakes import describe
from engine.check.totals.compare import Comparison
from engine.check.totals.problem import OwnProblem
from engine.check.totals.rounding import rounding_of
from engine.op import UNDEFINED, Real
from engine.value import Node, Value

__tracebackhide__ = True

Edge = tuple[Value, int]  # a node, and the position of one of its operands

CERTAIN = 1e-6  # a slope that is known to this share of its size is surely finite
NARROW = 4  # up to this many operands, each may have a rule of its own. More are a list of equals
AT_LEAST = 2  # edges of each kind are tested, however small the budget


@dataclass(frozen=True)
class Finding:
    """What a node's rule claims for one operand, beside the slope of the op's value."""

    node: Value
    position: int
    claim: float
    slope: Slope

    @property
    def wrong(self) -> bool:
        """Whether the op has a slope here and the rule gives another."""
        if not isfinite(self.claim):  # the honest answer at an edge, as of sqrt at 0
            return self.slope.error < CERTAIN * abs(self.slope.value) and not self.slope.kink
        return not self.slope.trouble and not self.slope.admits(self.claim)

    @property
    def place(self) -> str:
        """The node and the operand, in words."""
        inputs = self.node.inputs
        label = self.node.operands[self.position].label
        operand = f"operand {self.position + 1} of {len(inputs)}" if inputs[1:] else "its operand"
        number = f"{'' if label is None else f'{label} = '}{inputs[self.position]:.6g}"
        return f"{self.node.op.show(inputs)}, by {operand} ({number})"


def edges(graph: list[Value]) -> list[Edge]:
    """The edges along which a rule must give a slope, without those that repeat another."""
    found: dict[object, list[Edge]] = {}
    for node in graph:
        if node.operands and isfinite(node.data):
            inputs = node.inputs
            roles = node.op.roles(len(inputs))
            positions = tuple(
                position
                for position, operand in enumerate(node.operands)
                if isinstance(operand, Value)
                and not operand.is_constant
                and isfinite(inputs[position])
                and roles[position] != "condition"
            )
            found.setdefault((node.op, inputs, positions), [(node, p) for p in positions])
    return [edge for node_edges in found.values() for edge in node_edges]


def sample(candidates: list[Edge], budget: int, rng: random.Random) -> Iterator[Edge]:
    """Edges of every kind: for each op and operand, at negative numbers, at 0 and at positive ones.

    An edge costs as much as its node has operands. The kinds share the `budget`.
    """
    kinds: dict[object, list[tuple[Edge, int]]] = defaultdict(list)
    for node, position in candidates:
        x, width = node.inputs[position], len(node.inputs)
        kind = node.op, position if width <= NARROW else None, x > 0, x < 0
        kinds[kind].append(((node, position), width))
    for members in kinds.values():
        rng.shuffle(members)
        spent = 0
        for taken, (edge, cost) in enumerate(members):
            if taken >= AT_LEAST and spent > budget / len(kinds):
                break
            spent += cost
            yield edge


def first_order(node: Value, position: int) -> Finding:
    """Compare the rule's partial for one operand with differences of the op's value."""
    inputs, partials = node.inputs, list(node.partials())
    before, after = inputs[:position], inputs[position + 1 :]
    claim = partials.pop(position) or 0.0
    curve = Curve(lambda x: node.op.evaluate((*before, x, *after)), inputs[position], node.data)
    noise = rounding_of(zip(before + after, partials))
    return Finding(node, position, claim, measure(curve, noise, claim))


def second_order(node: Value, position: int, rng: random.Random) -> Finding | None:
    """Run the rule on Values, and check how a mix of its partials changes with one operand."""
    operands: list[Real] = list(node.inputs)
    varying = [other for _, other in edges([node])]
    leaves = [Value(operands[other]) for other in varying]
    for other, leaf in zip(varying, leaves):
        operands[other] = leaf
    weights = {index: rng.uniform(0.5, 1) if leaves[1:] else 1.0 for index in range(len(leaves))}
    try:
        alone = OwnProblem(lambda: node.op(*operands), leaves, [""] * len(leaves))
        row = Comparison(alone.derivative("", weights)).single(varying.index(position))
    except UNDEFINED:  # no second derivative here, which matters only if it reaches the totals
        return None
    return Finding(node, position, row.backprop, row.slope)


def likely_mistake(finding: Finding) -> str:
    """A guess at the mistake in a wrong rule."""
    node, position = finding.node, finding.position
    partials = node.partials()
    if len(partials) == 2 and partials[1 - position]:
        other = first_order(node, 1 - position)
        if finding.slope.admits(other.claim) and other.wrong and other.slope.admits(finding.claim):
            return "the two partials are swapped"
    # A second point, a few percent away, so that it is likely to be in the op's domain too.
    inputs = tuple(x * 1.07 if x else 0.03 for x in node.inputs)
    try:
        nearby = first_order(Node(node.op, node.op.evaluate(inputs), inputs, inputs), position)
    except OUTSIDE_DOMAIN:
        return describe(finding.claim, finding.slope)
    return describe(finding.claim, finding.slope, (nearby.claim, nearby.slope))
