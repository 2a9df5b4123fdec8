"""Derivatives beyond `backward()`: as Values, as a matrix, and in forward mode.

None of these touches a `.grad`.
"""

from collections.abc import Iterable, Sequence
from math import isfinite
from typing import Any, overload

from engine import backprop
from engine.op import Real
from engine.support import errors
from engine.support.numbers import as_number
from engine.value import Constant, Value


@overload
def grad(root: Value, inputs: Value) -> Value: ...
@overload
def grad(root: Value, inputs: Iterable[Value]) -> list[Value]: ...
def grad(root: Value, inputs: Value | Iterable[Value]) -> Value | list[Value]:
    """The derivative of `root` by one input, or by each of several, as Values.

    They are nodes like any other, so they can be differentiated again.
    """
    if not isinstance(root, Value):
        raise TypeError(f"grad(y, x) needs one Value y, got {root!r:.60}. For many, use jacobian")
    wanted = _listed("grad", inputs)
    if not isfinite(root.data):
        raise errors.result_not_finite(root)
    graph = backprop.nodes(root)
    numbers = backprop.sweep(graph)
    for value in wanted:
        if not isfinite(numbers.get(value, 0.0)):
            raise errors.gradient_not_finite(graph, numbers, value)
    if any(map(_has_changed, graph)):
        raise RuntimeError("a .data has changed since this graph was built: compute y again")
    # The same sweep again, but each rule runs on Values, so that its arithmetic is recorded too.
    grads = backprop.sweep(graph, Constant(1.0), _partials_as_values)
    slopes = [grads[value] if value in grads else Constant(0.0) for value in wanted]
    return slopes[0] if isinstance(inputs, Value) else slopes


def jacobian(ys: Value | Iterable[Value], xs: Value | Iterable[Value]) -> list[list[Value]]:
    """A row for each of `ys`, with its derivative by each of `xs`, as Values.

    `jacobian(grad(y, xs), xs)` is the Hessian of `y`.
    """
    inputs = _listed("jacobian", xs)
    return [grad(y, inputs) for y in _listed("jacobian", ys)]


def jvp(ys: Value | Iterable[Value], xs: Value | Iterable[Value], direction: Any) -> list[float]:
    """How fast each of `ys` changes as `xs` move along `direction`: forward mode, in one pass."""
    outputs, inputs = _listed("jvp", ys), _listed("jvp", xs)
    speeds = [as_number(speed) for speed in _flat(direction)]
    if len(speeds) != len(inputs):
        raise ValueError(f"jvp needs a direction of {len(inputs)} numbers, got {len(speeds)}")
    # A tangent is the rate at which a node changes. A node that does not move has none.
    tangents: dict[Value, float] = {}
    for value, speed in zip(inputs, speeds):
        if speed:
            tangents[value] = tangents.get(value, 0.0) + speed
    # It is the chain rule with each edge reversed: an operand passes its tangent on to the node.
    graph = backprop.nodes(*outputs)
    for node in graph:
        for operand, local in node.edges():
            if operand in tangents:
                backprop.pass_back([(node, local)], tangents[operand], tangents)
    for output in outputs:
        if not isfinite(output.data):
            raise errors.result_not_finite(output)
        if not isfinite(tangents.get(output, 0.0)):
            grad(output, [value for value in inputs if value in tangents])  # names the op at fault
            raise ArithmeticError(f"the rate of change of {output!r} overflows")
    return [tangents.get(output, 0.0) for output in outputs]


def _has_changed(node: Value) -> bool:
    # A NaN differs even from itself, but was a NaN then as well.
    return any(x != then for x, then in zip(node.operands, node.inputs) if then == then)


def _partials_as_values(node: Value) -> Sequence[Real]:
    # A NaN can be dropped: the sweep on numbers has shown that none reaches a wanted input.
    return [x if x == x else None for x in node.op.partials_or_nan(node, node.operands)]


def _flat(things: Any) -> list[Any]:
    """The items of a list or of an array of any shape, or one thing alone."""
    return list(getattr(things, "flat", things)) if isinstance(things, Iterable) else [things]


def _listed(name: str, values: Any) -> list[Value]:
    values = _flat(values)
    for value in values:
        if not isinstance(value, Value):
            raise TypeError(f"{name} needs Values, or flat lists of them, got {value!r:.60}")
    return list(values)
