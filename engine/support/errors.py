"""The core's checks on what users give it, and the wording of its errors."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf, isfinite, isnan, nan
from numbers import Real
from typing import Any, TypeAlias

from engine.support.numbers import as_number

Cure: TypeAlias = str | Mapping[type[Exception], str]  # one advice, or one for each kind of error


def checked_label(label: Any) -> Any:
    """Refuse `Value(data, children)`, which is how micrograd makes a node."""
    if isinstance(label, (tuple, list, set)) or hasattr(label, "operands"):
        raise TypeError(
            f"the second argument of Value is its label, but got {label!r:.60}. Operators "
            "record their operands by themselves; for an op of your own, use engine.Op"
        )
    return label


def checked_index(index: object, size: int) -> int:
    position = as_number(index)
    if not (position.is_integer() and 0 <= position < size):
        raise IndexError(f"index {position:g} is not a whole number from 0 to {size - 1}")
    return int(position)


def not_empty(name: str, values: Iterable[Any]) -> tuple[Any, ...]:
    values = tuple(values)
    if not values:
        raise ValueError(f"{name} needs at least one value, got none")
    return values


def equally_long(name: str, left: Iterable[Any], right: Iterable[Any]) -> tuple[Any, ...]:
    """The two lists, end to end."""
    left, right = tuple(left), tuple(right)
    if len(left) != len(right):
        raise ValueError(f"{name} needs two lists of one length, got {len(left)} and {len(right)}")
    return left + right


def checked_result(result: object) -> float:
    """What an op's `value` gave, as a float."""
    if isinstance(result, complex):
        raise ValueError("the result is a complex number")
    return as_number(result)


def checked_partials(name: str, rule: Callable[..., Any], out: Any, *operands: Any) -> list[Any]:
    """Run a user's rule, and catch the slips that are easy to make in writing one."""
    partials = rule(out, *operands)
    if not isinstance(partials, (tuple, list)) or len(partials) != len(operands):
        raise TypeError(
            f"the rule of {name!r} must return a tuple of {len(operands)}, one partial "
            f"for each operand (write a tuple of one as `(slope,)`), got {partials!r:.60}"
        )
    return [
        nan if isinstance(x, complex) else float(x) if isinstance(x, Real) else x for x in partials
    ]


def with_cure(error: Exception, expression: str, cure: Cure) -> Exception:
    """The error that an op raised, reworded to say what was computed and what to do."""
    problem = "is too large for a float" if type(error) is OverflowError else "is undefined"
    advice = cure if isinstance(cure, str) else cure.get(type(error))
    error.args = (f"{expression} {problem}: {advice or error}",)
    return error


def cut_by_float() -> TypeError:
    return TypeError(
        "turning a Value into a float would cut it out of the graph: "
        "write v.exp() for math.exp(v), or v.data if you want only the number"
    )


def result_not_finite(root: Any) -> ArithmeticError:
    """Walk down to the op whose result was the first that is not finite."""
    node = root
    while causes := [x for x, number in zip(node.operands, node.inputs) if not isfinite(number)]:
        if type(causes[0]) is float or not causes[0].operands:
            break
        node = causes[0]
    origin = f"it began at {locate(node)}" if node.operands else "it was given, and not computed"
    return ArithmeticError(f"the result is {root.data}, which has no gradient: {origin}")


def first_not_finite(
    graph: Sequence[Any], grads: Mapping[Any, float], target: Any
) -> tuple[Any, int]:
    """Where the gradient of `target` stopped being finite: a node, and an index of its operands.

    `grads` is the sweep over `graph`. We follow the largest contribution towards the result, until
    it comes from a node whose own gradient is still finite.
    """
    contributions = defaultdict(list)
    for node in reversed(graph):
        for index, local in enumerate(node.partials() if node in grads else ()):
            if local is not None:
                size = abs(local * grads[node])
                contributions[node.operands[index]].append(
                    (inf if isnan(size) else size, node, index)
                )
    while True:
        _, target, index = max(contributions[target], key=lambda contribution: contribution[0])
        if isfinite(grads[target]):
            return target, index


def gradient_not_finite(
    graph: Sequence[Any], grads: Mapping[Any, float], target: Any
) -> ArithmeticError:
    if isfinite(grads.get(target, 0.0)):
        return ArithmeticError(f"the .grad of {target!r} is too large to add to: zero it first")
    node, index = first_not_finite(graph, grads, target)
    has_slope = isfinite(node.partials()[index])
    why = "the gradient overflows" if has_slope else "the slope is infinite or undefined"
    return ArithmeticError(
        f"the gradient of {target!r} is not finite: {why} at {locate(node)}. "
        "No .grad was changed. Keep the operand away from that point, or put it behind a where()"
    )


def locate(node: Any) -> str:
    """What a node computed, and in which groups, as in "sqrt(0) in Neuron in Layer"."""
    text, group = str(node.op.show(node.inputs)), node.group
    while group:
        text, group = f"{text} in {group.name}", group.parent
    return text
