"""Backprop: the chain rule, swept over a graph from its result back to its leaves."""

from collections.abc import Callable, Collection, Iterable, Sequence
from math import isfinite
from operator import attrgetter
from threading import Lock
from typing import Any, TypeAlias

from engine.op import Real
from engine.support import errors

Value: TypeAlias = Any  # only a name for type hints: value.py imports this file, so we cannot
Gradients: TypeAlias = dict[Value, Real]
PartialsOf: TypeAlias = Callable[[Value], Sequence[Real]]

_storing = Lock()  # two threads may be adding to the same leaf


def nodes(*results: Value) -> list[Value]:
    """The results and every node that went into them, oldest first.

    A node is always newer than its operands, so this is a topological order.
    """
    graph, seen = [], set(results)
    waiting = list(seen)  # a stack of our own, so that a deep graph needs no recursion
    while waiting:
        node = waiting.pop()
        graph.append(node)
        for operand in node.operands:
            if operand not in seen and type(operand) is not float:
                seen.add(operand)
                waiting.append(operand)
    return sorted(graph, key=attrgetter("serial"))


def pass_back(edges: Iterable[tuple[Real, Real]], upstream: Real, grads: Gradients) -> None:
    """The chain rule: each operand's gradient grows by its partial times the node's gradient."""
    for operand, local in edges:
        # Nothing goes through a closed gate, nor to a plain number such as the 2 in a * 2.
        if local is not None and type(operand) is not float:
            grads[operand] = grads.get(operand, 0.0) + local * upstream


def sweep(graph: list[Value], seed: Real = 1.0, partials_of: PartialsOf | None = None) -> Gradients:
    """The gradient of each node that the sweep reaches, in a new dict. No `.grad` is touched.

    `graph` comes from `nodes`, so the result is last. Only tools give `partials_of`.
    """
    grads = {graph[-1]: seed}
    for node in reversed(graph):
        # Every node computed from this one is newer, and is done. So this gradient is complete.
        if node in grads and not (node.is_leaf or node.is_constant):
            edges = zip(node.operands, partials_of(node)) if partials_of else node.edges()
            pass_back(edges, grads[node], grads)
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
        new_grads = []
        for node in graph:
            gradient = 0.0 if node.is_constant else grads.get(node, 0.0)
            if node.is_leaf:
                gradient += float(node.grad or 0.0)  # None counts as 0, as in PyTorch
                if not isfinite(gradient):
                    raise errors.gradient_not_finite(graph, grads, node)
            new_grads.append(gradient)
        store(graph, new_grads)


def store(values: Collection[Value], grads: Collection[float]) -> None:
    try:
        for node, gradient in zip(values, grads):
            node.grad = gradient
    except KeyboardInterrupt:  # finish first, so that Ctrl-C cannot leave the job half done
        store(values, grads)
        raise
