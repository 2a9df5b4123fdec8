"""Reads the graph behind a result, whichever engine built it, and sizes up its rounding."""

import gc
import random
from collections.abc import Iterable
from math import fsum, hypot, isfinite, ulp
from typing import Any

from engine import backprop, ops
from engine.value import Value

__tracebackhide__ = True

SUMS = (ops.SUM, ops.MEAN, ops.DOT, ops.AFFINE)
# Rounding cannot hide these for good: a long enough step brings out their slope.
POLYNOMIAL = (ops.MUL, *SUMS)
# Their partials lose as many digits as their results have lost.
SCALING = (ops.MUL, ops.DIV, ops.POW, ops.sqrt)


def is_value(thing: Any) -> bool:
    """Whether this is a Value of some engine."""
    return all(hasattr(thing, name) for name in ("backward", "data", "grad"))


def nodes(root: Any) -> list[Any]:
    """The Values that `root` was computed from. Another engine's are found in its attributes."""
    if isinstance(root, Value):
        return backprop.nodes(root)
    found, seen = [root], {id(root)}
    for holder in found:
        for part in gc.get_referents(holder):
            follow = isinstance(part, (tuple, list, set, frozenset, dict)) or (
                isinstance(part, type(root)) or not isinstance(part, type) and is_value(part)
            )
            if follow and id(part) not in seen:
                seen.add(id(part))
                found.append(part)
    return list(filter(is_value, found))


def rounding(terms: Iterable[tuple[float, float | None]]) -> float:
    """How far a result may be off, from each number in it and the result's slope by that number."""
    errors = (ulp(number) * abs(slope or 0.0) for number, slope in terms)
    return fsum(filter(isfinite, errors))


def noise(graph: list[Any]) -> float:
    """The rounding in a result, just after its `backward()`."""
    terms = [(node.data, node.grad) for node in graph]
    for node in graph:
        if isinstance(node, Value) and node.op in SUMS:  # their running totals are no nodes
            terms += zip(node.inputs, (slope * node.grad for slope in partials(node)))
    return rounding(terms)


def partials(node: Value) -> list[Any]:
    """What the sweep takes as this node's partial derivatives."""
    return list(node.partials())


def gradients_of(root: Value) -> dict[Value, float]:
    """The gradient of every node, oldest first."""
    return dict.fromkeys(backprop.nodes(root), 0.0) | backprop.gradients(root)


def blind_spots(root: Value, noise: float) -> dict[Value, float]:
    """For each node, the part of its gradient that no difference of `root` could confirm.

    That is backprop's own rounding, which shows when the partials are jiggled, and what flows
    through a term that is lost in the `noise`, such as the sine in `x + sin(x)` at 1e15.
    """
    gradients, rng = gradients_of(root), random.Random(0)
    doubts = _doubts(gradients)

    def jiggled(node: Value) -> list[Any]:
        lost = node.op not in POLYNOMIAL and 0 < abs(node.data * gradients[node]) < 100 * noise
        inherited = 100 * doubts[node] if node.op in SCALING and doubts[node] < 1e-5 else 0.0
        size = 4.0 if lost else max(inherited, 1e-12)
        return [slope and slope * (1 + size * rng.uniform(0.5, 1)) for slope in partials(node)]

    shaken = backprop.gradients(root, partials_of=jiggled)
    moves = {node: abs(shaken.get(node, 0.0) - gradient) for node, gradient in gradients.items()}
    return {node: move for node, move in moves.items() if isfinite(move)}


def _doubts(graph: Iterable[Value]) -> dict[Value, float]:
    """The share of each node's number that may be rounding. It is large after a cancellation."""
    errors: dict[Any, float] = {}
    for node in graph:
        edges = zip(node.operands, partials(node)) if node.operands else ()
        inherited = [errors.get(operand, 0.0) * (slope or 0.0) for operand, slope in edges]
        errors[node] = hypot(ulp(node.data), *inherited) if inherited else 0.0
    return {node: error / (abs(node.data) or 1.0) for node, error in errors.items()}
