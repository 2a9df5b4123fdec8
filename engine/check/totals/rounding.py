"""Sizes up the rounding in a result and in its gradients, from the graph that computed them."""

import random
from collections.abc import Iterable
from math import fsum, hypot, isfinite, ulp
from typing import Any

from engine import backprop, ops
from engine.value import Value

__tracebackhide__ = True

# The partials of these ops lose as many digits as their results have lost.
SCALING = (ops.MUL, ops.DIV, ops.POW, ops.sqrt)

LOST = 100  # a term that adds less than this many times the noise to the result is lost in it
WHOLLY = 4.0  # a relative change that swamps a partial, even where several paths partly cancel
MARGIN = 100  # an estimate of lost digits is rough, so it is widened by two more
HOPELESS = (
    1e-5  # a number that has lost more than this is usually a true 0, whose partials are fine
)
LEAST = 1e-12  # any partial may be off by this share, which is its last four digits


def rounding_of(terms: Iterable[tuple[float, float | None]]) -> float:
    """How far a result may be off, from each number in it and the result's slope by that number.

    Each number is off by up to its last bit, and the slope says what that does to the result.
    """
    errors = (ulp(number) * abs(slope or 0.0) for number, slope in terms)
    return fsum(filter(isfinite, errors))


def all_gradients(graph: list[Any]) -> dict[Any, float]:
    """The gradient of every node, oldest first, with 0 behind a closed gate."""
    return dict.fromkeys(graph, 0.0) | backprop.sweep(graph)


def noise_in(gradients: dict[Value, float]) -> float:
    """The rounding in the result of this graph."""
    terms = [(node.data, gradient) for node, gradient in gradients.items()]
    for node, gradient in gradients.items():
        if _is_sum(node):  # its running totals round too, and they are no nodes
            terms += zip(node.inputs, ((slope or 0.0) * gradient for slope in node.partials()))
    return rounding_of(terms)


def unverifiable(gradients: dict[Value, float], noise: float) -> dict[Value, float]:
    """For each node, the part of its gradient that no difference of the result could confirm.

    That is backprop's own rounding, and what flows through a term that is lost in the `noise`, such
    as the sine in `x + sin(x)` at 1e15. Both show in a second sweep with perturbed partials.
    """
    relative_errors, rng = _relative_errors(gradients), random.Random(0)

    def perturbed(node: Value) -> list[Any]:
        # Rounding cannot hide a sum or a product for good: a long step brings out its slope.
        polynomial = node.op is ops.MUL or _is_sum(node)
        if not polynomial and 0 < abs(node.data * gradients[node]) < LOST * noise:
            size = WHOLLY
        elif node.op in SCALING and relative_errors[node] < HOPELESS:
            size = max(MARGIN * relative_errors[node], LEAST)
        else:
            size = LEAST
        return [slope and slope * (1 + size * rng.uniform(0.5, 1)) for slope in node.partials()]

    second = backprop.sweep(list(gradients), partials_of=perturbed)
    changes = {node: abs(second.get(node, 0.0) - first) for node, first in gradients.items()}
    return {node: change for node, change in changes.items() if isfinite(change)}


def _is_sum(node: Value) -> bool:
    """Whether the node adds up its operands, or products of them."""
    count = len(node.operands)
    return bool(count) and (node.op in (ops.SUM, ops.MEAN) or bool(node.op.pairs(count)))


def _relative_errors(graph: Iterable[Value]) -> dict[Value, float]:
    """The share of each node's number that may be rounding. It is large after a cancellation."""
    errors: dict[Any, float] = {}
    for node in graph:
        inherited = [errors.get(operand, 0.0) * (slope or 0.0) for operand, slope in node.edges()]
        errors[node] = hypot(ulp(node.data), *inherited) if inherited else 0.0
    return {node: error / (abs(node.data) or 1.0) for node, error in errors.items()}
