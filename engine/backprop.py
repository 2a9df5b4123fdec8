"""Backprop: the chain rule, swept over a graph from its result back to its leaves."""

from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from math import isfinite
from operator import attrgetter
from threading import Lock
from typing import Any, TypeAlias

from engine.op import Real
from engine.support import errors

Value: TypeAlias = Any  # value.py imports this file, so this file cannot import the class
Gradients: TypeAlias = dict[Value, Real]
PartialsOf: TypeAlias = Callable[[Value], Sequence[Real]]

_storing = Lock()  # two threads may be adding to the same leaf


def nodes(*results: Value) -> list[Value]:
    """The results and every node that went into them, oldest first.

    A node is always newer than its operands, so this is a topological order.
    """
    seen = set(results)
    graph = list(seen)
    for node in graph:  # the list grows while we walk it, so a deep graph needs no recursion
        for operand in node.operands:
            if operand not in seen and type(operand) is not float:
                seen.add(operand)
                graph.append(operand)
    return sorted(graph, key=attrgetter("serial"))


def pass_back(
    operands: Iterable[Real], partials: Iterable[Real], upstream: Real, grads: Gradients
) -> None:
    """The chain rule: each operand's gradient grows by its partial times the node's gradient."""
    for operand, local in zip(operands, partials):
        if local is not None and type(operand) is not float:  # not a closed gate, nor a literal
            grads[operand] = grads.get(operand, 0.0) + local * upstream


def sweep(graph: list[Value], seed: Real = 1.0, partials_of: PartialsOf | None = None) -> Gradients:
    """The gradient of each node that one reaches, in a new dict. No `.grad` is touched.

    `graph` comes from `nodes`, so the result is last. Tools may bring partials of their own.
    """
    grads = {graph[-1]: seed}
    for node in reversed(graph):  # all users of a node come before it, so its gradient is complete
        if node in grads and (operands := node.operands):
            partials = partials_of(node) if partials_of else node.partials()
            pass_back(operands, partials, grads[node], grads)
    return grads


def gradients(root: Value, seed: Real = 1.0, partials_of: PartialsOf | None = None) -> Gradients:
    """The sweep over all that went into `root`."""
    return sweep(nodes(root), seed, partials_of)


def backward(graph: list[Value]) -> None:
    """Sweep, check the outcome, and only then write it into each `.grad`."""
    if not isfinite(graph[-1].data):
        raise errors.result_not_finite(graph[-1])
    grads = sweep(graph)
    with _storing:
        new_grads = {}
        for node in graph:
            gradient = grads.get(node, 0.0)
            if node.is_leaf:
                gradient += float(node.grad or 0.0)  # None counts as 0, as in PyTorch
                if not isfinite(gradient):
                    raise errors.gradient_not_finite(graph, grads, node)
            if not node.is_constant:
                new_grads[node] = gradient
        store(new_grads)


def store(grads: Gradients) -> None:
    """Do `node.grad = gradient` for each entry, in one call that Ctrl-C cannot stop half way."""
    list(map(setattr, grads, repeat("grad"), grads.values()))
