"""Backprop: the chain rule, swept over a graph from its result to its leaves."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from heapq import heappop, heappush
from math import isfinite, nan
from operator import attrgetter
from threading import RLock
from typing import TYPE_CHECKING

from engine.op import UNDEFINED, Real

if TYPE_CHECKING:
    from engine.value import Value

    Partials = Callable[[Value], Sequence[Real]]
    Watch = Callable[[Value, int, Real, Real, Real], None]

# Two floats that are recognised with `is`. NOTHING is the gradient of a node that none has
# reached: unlike a computed 0, it is never multiplied by a slope, which might be infinite.
# SEED is the gradient of the result itself, so `y.grad is SEED` says that y.backward() has run.
NOTHING, SEED = float("0"), float("1")

_lock = RLock()  # a sweep keeps its running sums on the nodes, so threads take turns


def _sweep(
    root: Value, seed: Real, mark: object, partials_of: Partials | None, watch: Watch | None
) -> list[Value]:
    """Put this pass's gradient in every `.grad`, keep the old one in `_saved`, return the leaves.

    The newest waiting node goes first. Every node that used it is newer still, so all of them
    have reported by then, and its gradient is complete.
    """
    root._saved, root._mark, root.grad = root.grad, mark, seed
    leaves, waiting = ([root], []) if root.rank == 0.0 else ([], [(root.rank, root)])
    while waiting:
        _, node = heappop(waiting)
        upstream, right, partials = node.grad, node._right, node.op.slopes
        operands = node._left if right is None else (node._left, right)
        if upstream is NOTHING:
            partials = (None,) * len(operands)
        elif partials is None:
            try:
                if partials_of is not None:
                    partials = partials_of(node)
                elif right is None:
                    partials = node.op.partials(node.data, *node._x)
                else:
                    partials = node.op.partials(node.data, node._x, node._y)
            except UNDEFINED:
                partials = (nan,) * len(operands)
        index = -1  # cheaper than enumerate(), and this loop is where the time goes
        for operand in operands:
            index += 1
            if type(operand) is float:
                continue
            if operand._mark is not mark:  # met for the first time
                operand._saved = operand.grad
                operand._mark = mark
                operand.grad = NOTHING
                if operand.rank == 0.0:
                    leaves.append(operand)
                else:
                    heappush(waiting, (operand.rank, operand))
            local = partials[index]
            if local is not None:
                operand.grad += local * upstream  # the chain rule
                if watch is not None:
                    watch(node, index, local, upstream, operand.grad)
    return leaves


def _undo(graph: list[Value], mark: object) -> None:
    for node in graph:
        if node._mark is mark:
            node.grad = node._saved


def backward(root: Value) -> None:
    """Add this result's gradient to each leaf's `.grad`, and set that of each inner node.

    If the result or a leaf's gradient is not finite, raises ArithmeticError and changes nothing.
    """
    if not isfinite(root.data):
        raise _result_error(root)
    mark = object()
    with _lock:
        try:
            for leaf in _sweep(root, SEED, mark, None, None):
                leaf.grad = leaf._saved + leaf.grad if leaf.op is None else 0.0  # or a constant
                if not isfinite(leaf.grad):
                    break
            else:
                return
        except BaseException:
            _undo(nodes(root), mark)
            raise
        _undo(nodes(root), mark)
    raise _gradient_error(root, leaf)


def gradients(
    root: Value, seed: Real = SEED, partials_of: Partials | None = None, watch: Watch | None = None
) -> dict[Value, Real]:
    """The gradient of each of `nodes(root)`, from a sweep that leaves every `.grad` as it was.

    `partials_of(node)` replaces running the node's rule on its recorded numbers.
    `watch(node, operand_index, local, upstream, sum_so_far)` sees each use of the chain rule.
    """
    graph, mark = nodes(root), object()
    with _lock:
        try:
            _sweep(root, seed, mark, partials_of, watch)
            return {node: node.grad for node in graph}
        finally:
            _undo(graph, mark)


def nodes(root: Value) -> list[Value]:
    """Every node that `root` was computed from: the leaves, then the rest as they were made."""
    graph, seen = [root], {root}
    for node in graph:
        for operand in node.operands:
            if type(operand) is not float and operand not in seen:
                seen.add(operand)
                graph.append(operand)
    return sorted(graph, key=attrgetter("rank"), reverse=True)


def grad(root: Value, inputs: Iterable[Value]) -> list[Value]:
    """The derivative of `root` by each input, as Values that can be differentiated again."""
    inputs = list(inputs)
    for value in (root, *inputs):
        if not hasattr(value, "rank"):
            raise TypeError(f"grad(y, [a, b]) needs Values, got {value!r:.60}")
    if not isfinite(root.data):
        raise _result_error(root)
    numbers = gradients(root)
    for value in inputs:
        if not isfinite(numbers.get(value, 0.0)):
            raise _gradient_error(root, value)
    edges = (edge for node in numbers for edge in zip(node.operands, node.inputs))
    if any(operand != number for operand, number in edges if number == number):
        raise RuntimeError("a .data has changed since this graph was built: compute y again")

    def on_values(node: Value) -> list[Real]:
        # Undefined partials can be dropped: the sweep above showed that none reaches an input.
        try:
            return [x if x == x else None for x in node.op.partials(node, *node.operands)]
        except UNDEFINED:
            return [None] * len(node.operands)

    found = gradients(root, root.constant(1.0), on_values)
    slopes = [found.get(value, NOTHING) for value in inputs]
    return [root.constant(0.0) if slope is NOTHING else slope for slope in slopes]


def _result_error(root: Value) -> ArithmeticError:
    """Walk down to the op whose result was the first that is not finite."""
    node = root
    while causes := [x for x, n in zip(node.operands, node.inputs) if not isfinite(n)]:
        if type(causes[0]) is float or causes[0].op is None:
            break
        node = causes[0]
    origin = f"it began at {_locate(node)}" if node.op else "it is a leaf"
    return ArithmeticError(f"the result is {root.data}, which has no gradient: {origin}")


def _gradient_error(root: Value, target: Value) -> ArithmeticError:
    """Sweep again, to find the edge at which the gradient of `target` stopped being finite."""
    began: dict[Value, tuple[Value, Real]] = {}

    def watch(node: Value, index: int, local: Real, upstream: Real, after: Real) -> None:
        if not isfinite(after):
            began.setdefault(node.operands[index], began.get(node, (node, local)))

    gradients(root, watch=watch)
    if target not in began:
        return ArithmeticError(f"the .grad of {target!r} is too large to add to: zero it first")
    node, local = began[target]
    why = "the gradient overflows" if isfinite(local) else "the slope is infinite or undefined"
    return ArithmeticError(
        f"the gradient of {target!r} is not finite: {why} at {_locate(node)}. "
        "No .grad was changed. Keep the operand away from that point, or put it behind a where()"
    )


def _locate(node: Value) -> str:
    text, region = str(node.op.show(node.inputs)), node.group
    while region:
        text, region = f"{text} in {region.name}", region.parent
    return text
