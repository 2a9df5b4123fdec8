"""Backprop slowed down: one node at a time by hand, or one edge at a time for the tools."""

from collections.abc import Iterator, Sequence
from math import isfinite
from typing import NamedTuple

from engine.backprop import Gradients, Value, pass_back, store
from engine.support import errors


class Edge(NamedTuple):
    """One use of the chain rule: the gradient of `operand` grows by `local * upstream`."""

    node: Value
    index: int  # type: ignore[assignment]  # which of the node's operands it is
    operand: Value
    local: float
    upstream: float
    before: float
    after: float


def edges(graph: Sequence[Value]) -> Iterator[Edge]:
    """Each edge that carries a gradient in the sweep over `graph`, in the order of the sweep.

    The nodes come oldest first, and can be of any class that has `.edges()`.
    """
    grads: Gradients = {graph[-1]: 1.0}
    for node in reversed(graph):
        if node not in grads:
            continue
        for index, (operand, local) in enumerate(node.edges()):
            if local is not None and type(operand) is not float:
                before = grads.get(operand, 0.0)
                pass_back([(operand, local)], grads[node], grads)
                yield Edge(node, index, operand, local, grads[node], before, grads[operand])


def backward_step(node: Value) -> None:
    """Add one node's share of its `.grad` to its operands' `.grad`, or raise and change nothing."""
    upstream = float(node.grad or 0.0)
    if not isfinite(upstream):
        raise ArithmeticError(f"the .grad of {node!r} is not finite, so it cannot be passed back")
    shares: Gradients = {node: upstream}
    pass_back(node.edges(), upstream, shares)
    new_grads = {}
    for operand, share in shares.items():
        if operand is not node and not operand.is_constant:
            new_grads[operand] = float(operand.grad or 0.0) + share
            if not isfinite(new_grads[operand]):
                raise errors.gradient_not_finite([node], shares, operand)
    store(new_grads, new_grads.values())
