"""What is worth pointing out in a graph: closed gates, flat curves, infinities, stale gradients.

The stepper's notes and `nn.diagnose` both come from here. No op is named in this file: a gate or a
curve that flattens is known by its rule, so a user's own op is recognised too.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import isfinite
from typing import Any, Literal, NamedTuple, TypeGuard

from engine.graph.auditing.numbers import number
from engine.graph.model import Node
from engine.graph.naming import printable
from engine.graph.reading import Graph
from engine.op import Op
from engine.support.notation import ATOM

SATURATED = 0.05  # a unit is saturated below this share of its steepest slope
NEAR = [step / 4 for step in range(-24, 25)]  # where an activation's steepest slope is looked for
FAR = (-40.0, -25.0, -15.0, 15.0, 25.0, 40.0)  # where one that squashes has gone flat
# Operands that are likely to close a gate that takes one, two or three of them.
GATE_TRIALS = ((-1.0,), (1.0,), (-10.0,), (10.0,), (-1.0, 1.0), (1.0, -1.0), (0.0, -1.0, 1.0))


class Symptom(NamedTuple):
    """One thing to point out, at one node."""

    kind: Literal["closed", "saturated", "not finite", "not zeroed", "wrong", "unknown op"]
    node: Node
    heading: str
    text: str
    operand: Node | None = None  # the operand that it is about, if it is about one


@lru_cache(maxsize=256)
def is_gate(op: Op | None) -> bool:
    """Whether the op sometimes passes no gradient at all to an operand, as relu and maximum do."""
    return any(None in _slopes(op, inputs) for inputs in GATE_TRIALS)


def is_squashing(op: Op | None) -> bool:
    """Whether the op is a curve that goes flat on both sides, as tanh and sigmoid do."""
    return _steepest(op) is not None


def is_closed(node: Any) -> bool:
    """Whether a Node or a Value is a gate that passes nothing back."""
    pairs = zip(node.operands, node.partials()) if is_gate(node.op) else ()
    slopes = [slope for operand, slope in pairs if type(operand) is not float]
    return bool(slopes) and all(slope is None for slope in slopes)


def is_saturated(node: Any) -> bool:
    """Whether a Node or a Value is on the flat part of a squashing curve."""
    steepest = _steepest(node.op)
    if steepest is None or len(node.operands) != 1:
        return False
    return bool(abs(node.partials()[0] or 0.0) < SATURATED * steepest)


def symptoms(graph: Graph) -> Iterator[Symptom]:
    """The symptoms of the forward pass, of the backward pass in its order, and of `.grad`."""
    yield from result_not_finite(graph)
    for node in reversed(graph.nodes):
        yield from _of_backward_step(graph, node)
    for node in graph.audit.wrong:
        yield _wrong(graph, node)
    if symptom := not_zeroed(graph):
        yield symptom


def symptoms_at(graph: Graph, node: Node) -> list[Symptom]:
    """The symptoms of one node, apart from a forgotten zero_grad, which is the whole graph's."""
    found = [*_of_forward_step(graph, node), *_of_backward_step(graph, node)]
    return found + [_wrong(graph, node) for _ in range(graph.audit.status(node) == "wrong")]


def result_not_finite(graph: Graph) -> Iterator[Symptom]:
    """Where the forward pass of a result that is not finite went wrong."""
    for node in () if isfinite(graph.root.data) else graph.nodes:
        yield from _of_forward_step(graph, node)


def not_zeroed(graph: Graph) -> Symptom | None:
    """A forgotten zero_grad. Inputs are never zeroed and need not be, so they get no blame."""
    audit = graph.audit
    leftovers = [node for node in reversed(audit.having("leftover")) if node.is_leaf]
    if leftovers and graph.parameters:
        trained = set(graph.parameters)
        leftovers = [leaf for leaf in leftovers if leaf in trained]
    elif leftovers:
        # Nothing says which leaves are trained. But if one that is older than this pass is right,
        # then something is being zeroed, and the rest may well be inputs.
        right = [x for x in graph.leaves if x.held and audit.status(x) == "right"]
        if any(graph.names.is_given(x) and x not in audit.evidence.new_leaves for x in right):
            return None
    if not leftovers:
        return None
    leaf, others = leftovers[0], len(leftovers) - 1
    likewise = f" (likewise {others:,} other {'leaf' if others == 1 else 'leaves'})" * (others > 0)
    text = (
        f"{graph.names.phrase(leaf).within(ATOM)}.grad holds {number(leaf.held)}, but this pass "
        f"gives {number(audit.true(leaf))}{likewise}. "
        "Each backward() adds to the leaves: zero their gradients first."
    )
    return Symptom("not zeroed", leaf, "Not zeroed", text)


def _of_forward_step(graph: Graph, node: Node) -> Iterator[Symptom]:
    if isfinite(graph.root.data) or isfinite(node.data) or not node.operands:
        return
    if all(isfinite(x.data) for x in node.operands if isinstance(x, Node) and x.operands):
        outcome = "backward() raises an ArithmeticError" if graph.native else "it has no gradient"
        text = f"{graph.names[node]} is {node.data}. The result is not finite, so {outcome}."
        yield Symptom("not finite", node, "Not finite", text)


def _of_backward_step(graph: Graph, node: Node) -> Iterator[Symptom]:
    if node.op is None or node not in graph.gradients:
        return
    if node.doubt:
        yield _in_doubt(graph, node, node.op)
    if is_gate(node.op):
        yield from _closed(graph, node, node.op)
    if is_saturated(node):
        text = (
            f"At {number(node.inputs[0])} the curve of {graph.names[node]} is nearly flat, with a "
            f"slope of {number(node.partials()[0] or 0.0)}. "
            "Little gradient passes, so learning is slow."
        )
        yield Symptom("saturated", node, f"Saturated {printable(node.op.name)}", text)
    upstream = graph.gradients[node]
    if isfinite(upstream) and not node.doubt:
        for operand, slope in zip(node.operands, node.partials()):
            if slope is not None and not isfinite(slope * upstream) and _takes_gradient(operand):
                yield _not_finite(graph, node, node.op, operand, slope)


def _closed(graph: Graph, node: Node, op: Op) -> Iterator[Symptom]:
    edges = list(zip(node.operands, node.partials(), op.roles(len(node.operands))))
    chosen = {operand for operand, slope, _ in edges if slope is not None}
    for operand, _, role in edges:
        if _takes_gradient(operand) and operand not in chosen and role != "condition":
            gate = graph.names[node]
            if len(edges) == 1:
                heading = f"Closed {printable(op.name).replace('relu', 'ReLU')}"
                text = (
                    f"The input of {gate} is {number(node.inputs[0])}, where the gate is closed. "
                    "So no gradient passes through it."
                )
            else:
                heading = "Closed gate"
                text = f"{gate} did not select {graph.names[operand]}, and passes it nothing."
            yield Symptom("closed", node, heading, text, operand)
            return


def _not_finite(graph: Graph, node: Node, op: Op, operand: Node, slope: float) -> Symptom:
    cause = "The gradient overflows" if isfinite(slope) else "There is no finite slope"
    text = (
        f"{cause} at {graph.names[node]} = {printable(op.show(node.inputs))}, so the gradient of "
        f"{graph.names[operand]} stops being finite here."
    )
    if graph.native:
        text += (
            " If that reaches a leaf, backward() raises an ArithmeticError and changes no .grad."
        )
    return Symptom("not finite", node, "Not finite", text, operand)


def _in_doubt(graph: Graph, node: Node, op: Op) -> Symptom:
    name, written = graph.names[node], printable(op.show(node.inputs))
    if node.doubt == "changed":
        text = (
            f"{name} is {number(node.data)}, which is not {written}. If a number has been updated "
            "since the forward pass, compute the result again to have its gradients checked."
        )
        return Symptom("unknown op", node, "Changed since", text)
    slopes = (
        "Its slopes are your engine's own, and are not checked."
        if all(isfinite(slope or 0.0) for slope in node.partials())
        else "So its slopes are not known."
    )
    text = (
        f"The op of {name} could not be told from its name or its numbers. {slopes} Name the op "
        "after the method that makes it, as in `_op = 'gelu'`, or compute it under trace()."
    )
    return Symptom("unknown op", node, "Unknown op", text)


def _wrong(graph: Graph, node: Node) -> Symptom:
    return Symptom("wrong", node, "Wrong", graph.audit.explain(node))


def _takes_gradient(operand: Node | float) -> TypeGuard[Node]:
    return isinstance(operand, Node) and not operand.is_constant


@lru_cache(maxsize=256)
def _steepest(op: Op | None) -> float | None:
    """The steepest slope of a curve that goes flat on both sides, or None for any other op."""
    far = [_slopes(op, (x,)) for x in FAR]
    if not all(slopes and slopes[0] is not None for slopes in far):
        return None
    steepest = max(abs(slope or 0.0) for x in NEAR for slope in _slopes(op, (x,)) or [0.0])
    return steepest if all(abs(slopes[0] or 0.0) < SATURATED * steepest for slopes in far) else None


def _slopes(op: Op | None, inputs: tuple[float, ...]) -> Sequence[float | None]:
    """The op's slopes at these numbers, or none if it does not take them."""
    try:
        return op.partials(op.value(*inputs), *inputs) if op else ()
    except Exception:  # a user's op may refuse them in any way
        return ()
