"""Tests each op's rule on its own, at the operands that its nodes recorded."""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from math import isclose, isfinite

from engine import ops
from engine.check import graphs
from engine.check.curve import OUTSIDE, Curve
from engine.check.differences import Slope, measure
from engine.check.problem import Problem
from engine.check.totals import Totals
from engine.op import UNDEFINED, Real
from engine.value import Node, Value

__tracebackhide__ = True

Edge = tuple[Value, int]  # a node, and the position of one of its operands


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
            return self.slope.error < 1e-6 * abs(self.slope.value) and not self.slope.kink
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
            positions = tuple(
                position
                for position, operand in enumerate(node.operands)
                if isinstance(operand, Value)
                and operand.op is not ops.DETACH
                and isfinite(inputs[position])
                and (node.op, position) != (ops.WHERE, 0)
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
        kinds[node.op, position if width <= 4 else None, x > 0, x < 0].append(
            ((node, position), width)
        )
    for kind in kinds.values():
        rng.shuffle(kind)
        spent = 0
        for taken, (edge, cost) in enumerate(kind):
            if taken >= 2 and spent > budget / len(kinds):
                break
            spent += cost
            yield edge


def first_order(node: Value, position: int) -> Finding:
    """Compare the rule's partial for one operand with differences of the op's value."""
    inputs, partials = node.inputs, graphs.partials(node)
    before, after = inputs[:position], inputs[position + 1 :]
    claim = partials.pop(position) or 0.0
    curve = Curve(lambda x: node.op.evaluate((*before, x, *after)), inputs[position], node.data)
    noise = graphs.rounding(zip(before + after, partials))
    return Finding(node, position, claim, measure(curve, noise, claim))


def second_order(node: Value, position: int, rng: random.Random) -> Finding | None:
    """Run the rule on Values, and check how its partials change with one operand."""
    operands: list[Real] = list(node.inputs)
    varying = [other for _, other in edges([node])]
    leaves = [Value(operands[other]) for other in varying]
    for other, leaf in zip(varying, leaves):
        operands[other] = leaf
    weights = {index: rng.uniform(0.5, 1) if leaves[1:] else 1.0 for index in range(len(leaves))}
    try:
        alone = Problem(lambda: node.op(*operands), leaves, [""] * len(leaves))
        row = Totals(alone.derivative("", weights)).single(varying.index(position))
    except UNDEFINED:  # no second derivative here, which matters only if it reaches the totals
        return None
    return Finding(node, position, row.backprop, row.slope)


def likely_slip(finding: Finding) -> str:
    """A guess at the mistake in a wrong rule."""
    node, position = finding.node, finding.position
    others = graphs.partials(node)
    if len(others) == 2 and others[1 - position] and finding.slope.admits(others[1 - position]):
        other = first_order(node, 1 - position)
        if other.wrong and other.slope.admits(finding.claim):
            return "the two partials are swapped"
    # One ratio at two points is a constant factor.
    inputs = [x * 1.07 + 0.03 * (x == 0) for x in node.inputs]
    try:
        nearby = first_order(Node(node.op, node.op.evaluate(inputs), inputs, inputs), position)
    except OUTSIDE:
        return slip(finding.claim, finding.slope)
    return slip(finding.claim, finding.slope, (nearby.claim, nearby.slope))


def slip(claim: float, slope: Slope, elsewhere: tuple[float, Slope] | None = None) -> str:
    """How a claim relates to the true slope. A second such pair tells a factor from a term."""
    if not isfinite(claim):
        return "it is not a finite number"
    if slope.admits(-claim):
        return "a wrong sign"
    if claim == 0:
        return "a missing term, as nothing is passed on"
    if slope.kink:
        return "at a kink, the gradient must lie between the two slopes"
    if slope.admits(0.0):
        return "a term too many, as the slope is 0 here"
    factor, term = claim / slope.value, f"a missing term of {slope.value - claim:.6g}"
    if elsewhere is None:
        return f"a factor of {factor:.6g}, or {term}"
    other_claim, other = elsewhere
    blur = other.bound + abs(other.value) * slope.bound / abs(slope.value)
    if isclose(other_claim / factor, other.value, abs_tol=blur):
        return f"a constant factor, as it is {factor:.6g} times the true slope"
    return f"{term}, or a wrong formula, as the ratio to the true slope varies"
