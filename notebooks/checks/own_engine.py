"""The checks of notebook 4, in which the learner writes a Value class."""

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

import engine
from engine import GradientError, draw, gradcheck

from .verdict import NotYet, as_number, call, check, close, describe, given, hint_for


def _try_op(
    Value: Any,
    op: Callable[..., Any],
    point: list[float],
    value: float,
    slopes: list[float],
    misses: dict[str, list[float]],
) -> None:
    """Try one op in three small graphs, each of which shows one kind of slip.

    They need only `+` besides, and no sweep. `misses` has hints for likely wrong slopes.
    """
    leaves, out = _apply(Value, op, point)
    if not close(as_number(out.data, "out.data"), value):
        raise NotYet("The value of the result is wrong. Leave the line that makes `out` as it was.")
    found = _pass_back(leaves, out)
    if not any(found):
        raise NotYet(
            "pass_back adds nothing yet. Each operand's .grad should grow by its local slope "
            "times out.grad, which must be read inside pass_back."
        )
    if name := _first_off(found, slopes):
        hint = hint_for(found, misses, f"The local slope for {name} is wrong.")
        raise NotYet(hint, _picture(out, None, *leaves))

    leaves, out = _apply(Value, op, point)
    y = out + out
    if name := _first_off(_pass_back(leaves, y, out), [2 * slope for slope in slopes]):
        raise NotYet(
            f"The local slope for {name} is right, but the chain rule multiplies all of it by the "
            "upstream gradient, out.grad. That shows when out.grad is not 1:",
            _picture(out, y, *leaves),
        )

    for place, name in enumerate("ab"[: len(point)]):
        leaves, out = _apply(Value, op, point)
        y = out + leaves[place]
        if not close(_pass_back(leaves, y, out)[place], slopes[place] + 1):
            raise NotYet(
                f"Your rule overwrites {name}.grad, where it should add to it. When {name} is "
                "used twice, the share from its other use is lost:",
                _picture(out, y, *leaves),
            )


def _apply(Value: Any, op: Callable[..., Any], point: list[float]) -> tuple[list[Any], Any]:
    leaves = [Value(x) for x in point]
    return leaves, given(op(*leaves), "The result of your op")


def _pass_back(leaves: list[Any], *nodes: Any) -> list[float]:
    """Do the sweep's job on these nodes, the result first, and give the leaves' gradients."""
    nodes[0].grad = 1.0
    try:
        for node in nodes:
            node.pass_back()
    except TypeError as error:
        if "'Value'" not in str(error):
            raise
        hint = "A gradient is a plain number, so compute it from .data and .grad, not from nodes."
        raise NotYet(f"{hint} pass_back raised {describe(error)}") from None
    for name, leaf in zip("ab", leaves):
        if isinstance(leaf.grad, type(leaf)):
            raise NotYet(f"{name}.grad has become a Value. Compute it from .data and .grad.")
    return [as_number(leaf.grad, f"{name}.grad") for name, leaf in zip("ab", leaves)]


def _first_off(found: list[float], right: list[float]) -> str | None:
    return next((name for name, x, y in zip("ab", found, right) if not close(x, y)), None)


def _picture(out: Any, y: Any, a: Any, b: Any = None) -> object:
    """The nodes take their names from the variables of this function."""
    with _as_if_swept(type(out), [node for node in (out, y, a, b) if node is not None]):
        return draw(out if y is None else y)


def _as_if_swept(Value: Any, finished: list[Any]) -> AbstractContextManager[Any]:
    """Give the class, for a moment, a sweep that leaves these nodes with the gradients they hold.

    draw() runs a class's sweep to tell a slip from a pass that is not finished. Our gradients were
    passed back by hand, and the learner's own sweep may be missing or may give other ones.
    """
    held = [(node, node.grad) for node in finished]

    def sweep(result: Any) -> None:
        for node, gradient in held:
            node.grad = gradient

    return patch.object(Value, "backward", sweep)


def _try_multiply(Value: Any) -> None:
    for a, b in (2.0, -3.0), (-0.5, 1.5):
        misses = {
            "The slope of a * b in one operand is the other operand, not itself.": [a, b],
            "Those are the local slopes of a sum. What are they for a product?": [1, 1],
            "a.grad is right. Now add a line for b.grad.": [b, 0],
        }
        _try_op(Value, operator.mul, [a, b], a * b, [b, a], misses)


def _needs_multiply(Value: Any) -> None:
    try:
        _try_multiply(Value)
    except Exception:
        raise NotYet("This needs a working `multiply`, so finish exercise 1 first.") from None


@check
def multiply(Value: Any) -> str:
    _try_multiply(Value)
    return "Your product has the right local slopes, uses out.grad, and adds to each gradient."


def _stages_of_the_pass() -> Iterator[list[float]]:
    """The gradients of a, b, c and d in y = (c + a) * c, at each stage of a right pass."""
    a, b = engine.Value(2.0), engine.Value(-3.0)
    c = a * b
    d = c + a
    y = d * c
    y.grad = 1.0
    yield engine.grad_of([a, b, c, d])
    for node in y, d, c:
        node.backward_step()
        yield engine.grad_of([a, b, c, d])


@check
def by_hand(Value: Any, backprop: Any) -> tuple[str, object]:
    _needs_multiply(Value)
    a, b = Value(2.0), Value(-3.0)
    y = given(call(backprop, a, b), "The result of by_hand")
    if not isinstance(y, Value) or len(y.operands) != 2:
        raise NotYet("Keep the lines that compute c, d and y, and return y.")
    d, c = y.operands  # draw() names the nodes after these variables
    found = [node.grad for node in (a, b, c, d)]
    *on_the_way, right = _stages_of_the_pass()
    is_unfinished = any(close(found, stage) for stage in on_the_way)
    with _as_if_swept(Value, [] if is_unfinished else [a, b, c, d, y]):
        picture = draw(y)
    if y.grad != 1:
        raise NotYet("Start with y.grad. How fast does y change with itself?", picture)
    if is_unfinished:
        raise NotYet(
            "What you have is right so far, but some gradients are not complete. Which node has "
            "received all its shares, and has not passed them back yet?",
            picture,
        )
    if not close(found, right):
        raise NotYet(
            "Some gradients are wrong. Each node passes back once, and only after all the nodes "
            "that use it have done so.",
            picture,
        )
    return "Every node now holds its true gradient.", picture


@check
def sweep(Value: Any) -> tuple[str, object]:
    _needs_multiply(Value)
    a, b = Value(2.0), Value(-3.0)
    c = a * b
    d = c + a
    y = d * c
    try:
        y.backward()
    except Exception as error:
        raise NotYet(f"y.backward() raised {describe(error)}") from None
    picture = draw(y)
    if not y.grad:
        raise NotYet("The result's own gradient is still 0, so nothing can pass back.", picture)
    if y.grad != 1:
        raise NotYet("How fast does the result change with itself?", picture)
    if not (c.grad or d.grad):
        raise NotYet(
            "The result has its gradient, but passed nothing back. Set that gradient first, and "
            "then call pass_back(), with its brackets, on each node.",
            picture,
        )
    if not (a.grad or b.grad):
        raise NotYet(
            "The gradient got only one step back from the result. Every node needs its turn, and "
            "in_order lists the leaves first. Where must the sweep start?",
            picture,
        )
    try:
        # The second function is there because some wrong orders happen to suit the first.
        gradcheck(lambda a, b: ((c := a * b) + a) * c, Value(2.0), Value(-3.0))
        gradcheck(lambda a, b: (c := a * b) * (c + a) + c, Value(0.5), Value(1.5))
    except GradientError as error:
        reason = error.faults[0].text if error.faults else str(error).partition("\n\n")[0]
        raise NotYet(reason[0].upper() + reason[1:], picture) from None
    *_, right = _stages_of_the_pass()
    if not close([node.grad for node in (a, b, c, d)], right):
        raise NotYet("The leaves are right, but the nodes between them and y are not.", picture)
    return "Your engine now runs backprop by itself. Here is its work.", picture


@check
def power(Value: Any) -> str:
    for a, n in (1.5, 3), (-2.0, 2), (4.0, -0.5):
        misses = {
            "The exponent of the slope is one less than that of the power.": [n * a**n],
            "The old exponent also comes down in front, as a factor.": [a ** (n - 1)],
            "Python reads x ** n - 1 as (x ** n) - 1, so you need brackets.": [n * a**n - 1],
            "The base in the slope is a.data, and not out.data.": [n * (a**n) ** (n - 1)],
            "That slope holds only for an exponent of 2. Make it work for any.": [2 * a],
        }
        _try_op(Value, lambda x, n=n: x**n, [a], a**n, [n * a ** (n - 1)], misses)
    return "With an exponent of -1, your engine can now divide too."


@check
def tanh(Value: Any) -> str:
    for a in 0.5, -1.2:
        out = math.tanh(a)
        misses = {
            "The slope needs tanh(x), which is out.data. You used x itself.": [1 - a**2],
            "out.data is tanh(x) already, so do not take tanh again.": [1 - math.tanh(out) ** 2],
            "Only tanh(x) is squared, and not the whole difference.": [(1 - out) ** 2],
            "The square is missing.": [1 - out],
        }
        _try_op(Value, operator.methodcaller("tanh"), [a], out, [1 - out**2], misses)
    return "That was the last op. Run the next cell for your report card."
