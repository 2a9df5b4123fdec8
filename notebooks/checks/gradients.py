"""The checks of notebooks 1 to 3: slopes, backprop and gradient checks."""

import math
from typing import Any

from engine import GradientError, Op, Value, gradcheck

from .verdict import (
    NotYet,
    as_number,
    call,
    check,
    close,
    compare,
    given,
    number_from,
    numbers_from,
)


@check
def cube_slope(answer: Any) -> str:
    slope = number_from(answer)
    if abs(slope) < 1e-300:
        raise NotYet("The change came out as 0. A nudge below 1e-15 is lost in rounding.")
    misses = {
        "The sign is wrong. Take the result after the nudge, minus the result before it.": -12,
        "That is the value of x**3. The slope is its change, divided by the nudge.": 8,
        "You nudged both ways, so the distance between your two points is two nudges.": 24,
        "That is the slope of x * 3. A power is written with two stars.": 3,
        "That is the slope of x**2, and we want that of x**3.": 4,
    }
    if abs(slope) < 2:
        otherwise = "That looks like the change in the result. Divide it by the nudge."
    elif 11 < slope < 20:
        otherwise = "You are close. Try a nudge of about 1e-6, which is small but not too small."
    elif abs(slope) > 100:
        otherwise = "That is far too large. Put brackets round the change before you divide it."
    else:
        otherwise = "Compute x**3 at 2 and at 2 + nudge, and divide the difference by the nudge."
    compare(slope, 12, misses, otherwise, tolerance=0.01)
    return f"You measured {slope:.6g}, and calculus gives 3x² = 12."


@check
def first_graph(build: Any) -> str:
    for x, y in (0.5, 2.0), (-1.5, 0.3):
        p, q, grown = Value(x), Value(y), math.exp(x * y)
        z = given(call(build, p, q), "The result of build")
        if not isinstance(z, Value):
            raise NotYet("Return z as a Value. Compute with p and q themselves, not their .data.")
        misses = {
            "The last p is added after the exp, and not inside it.": math.exp(x * y + x),
            "The exp is of the whole product, so put brackets round p * q.": x * math.exp(y) + x,
            "You have the exp. Now add p.": grown,
        }
        compare(z.data, grown + x, misses, "Your z has another value than exp(p * q) + p.")
        right = [y * grown + 1, x * grown]
        if not z.grad:
            raise NotYet("z has the right value. Now call z.backward() before you return it.")
        misses = {
            "Each backward() adds to the gradients, so call it once.": [2 * g for g in right],
        }
        otherwise = (
            "z has the right value, but p and q do not get their whole gradients. Build z from "
            "the p and q that you are given, with no .data and no new Value(...)."
        )
        compare([p.grad, q.grad], right, misses, otherwise)
    return "One call of backward() filled in both p.grad and q.grad."


def _bowl(a: Any, b: Any) -> Any:
    return (a - 1) ** 2 + 1.5 * (b + 2) ** 2


@check
def step_downhill(step: Any) -> str:
    for start in (3.0, 1.0), (-2.0, 0.5), (2.5, -4.0), (-1.0, -5.0):  # each side of the bowl
        leaves = [Value(x) for x in start]
        _bowl(*leaves).backward()
        slopes = [leaf.grad for leaf in leaves]
        moved = numbers_from(step, *leaves, count=2)
        for name, old, new, slope in zip("ab", start, moved, slopes):
            if new == old:
                raise NotYet(f"{name} did not move. Use {name}.grad to choose its direction.")
            if (new - old) * slope > 0:
                raise NotYet(
                    f"With {name}.grad = {slope:g}, you moved {name} from {old:g} to {new:.4g}, "
                    "which is uphill. Move each number against the sign of its own gradient."
                )
        before, after = _bowl(*start), _bowl(*moved)
        if after >= before:
            raise NotYet(
                f"The directions are right, but the function went from {before:.4g} to "
                f"{after:.4g}. A slope holds only nearby, so take a smaller step."
            )
    return f"The function fell from every start, the last time from {before:.6g} to {after:.6g}."


@check
def worksheet(p: Value, q: Value, p_grad: Any, q_grad: Any) -> str:
    found = [as_number(p_grad, "p_grad"), as_number(q_grad, "q_grad")]
    if not close(found, right := [q.data + 1, p.data]) and close(found[::-1], right):
        raise NotYet("You have the right numbers, but the wrong way round.")
    misses = {
        "p_grad has the path through the product, but p also goes into r directly.": q.data,
        "p_grad has the direct path, but p also goes into the product.": 1,
        "For p_grad: the slope of p * q in p is the other operand.": p.data + 1,
    }
    compare(found[0], right[0], misses, "p_grad is off. p has two paths to r: add up their slopes.")
    misses = {
        "p_grad is right. For q_grad: the slope of p * q in q is the other operand.": q.data,
        "p_grad is right. But q has only one path to r, through the product.": p.data + 1,
    }
    compare(found[1], right[1], misses, "p_grad is right, but q_grad is off. How does p * q move?")
    return "The shares from the two paths of p add up."


@check
def descent(descend: Any) -> str:
    for start in 0.0, 10.0:
        v = Value(start)
        call(descend, v)
        end = as_number(v.data, "v.data")
        if end == start:
            raise NotYet(
                "v never moved. Do not zero its gradient between backward() and the step that "
                "uses it, and do not replace v with a new Value."
            )
        if abs(end - 3) > 0.01:
            raise NotYet(
                f"From {start:g}, v ended at {end:.4g}, with v.grad = {v.grad:.4g}. Each pass of "
                "the loop must start without what the earlier passes left in the leaf."
            )
    return f"v settled at {end:.4f}."


@check
def central_difference(answer: Any) -> str:
    for f, x, nudge in (math.exp, 0.7, 0.1), (math.sin, -2.0, 0.25):
        below, here, above = f(x - nudge), f(x), f(x + nudge)
        right = (above - below) / (2 * nudge)
        misses = {
            "This nudges only upwards. Use f(x - nudge) too.": (above - here) / nudge,
            "This nudges only downwards. Use f(x + nudge) too.": (here - below) / nudge,
            "How far apart are x - nudge and x + nudge?": 2 * right,
            "Python reads a / 2 * b as (a / 2) * b, so you need brackets.": right * nudge**2,
            "The sign is wrong. Subtract the value on the left from that on the right.": -right,
        }
        otherwise = "Divide the rise between the two points by the distance between them."
        compare(number_from(answer, f, x, nudge), right, misses, otherwise)
    central = abs(answer(math.sin, 1.0, 1e-3) - math.cos(1))
    one_way = abs((math.sin(1 + 1e-3) - math.sin(1)) / 1e-3 - math.cos(1))
    return f"For sin at 1 and a nudge of 1e-3, the error falls from {one_way:.0e} to {central:.0e}."


def _softplus(x: float) -> float:
    return math.log(1 + math.exp(x))


@check
def softplus_rule(rule: Any) -> str:
    for x in 0.5, -2.0, 3.0:
        out, grown = _softplus(x), math.exp(x)
        if isinstance(call(rule, out, x), (int, float)):
            raise NotYet("A rule returns a tuple, even for one operand. Mind the comma: (slope,).")
        [slope] = numbers_from(rule, out, x, count=1)
        misses = {
            "That is the slope of the log. Multiply by the slope of its inside.": 1 / (1 + grown),
            "That is the slope of the inside. Multiply by the slope of the log.": grown,
            "You used out where x belongs.": 1 / (1 + math.exp(-out)),
        }
        otherwise = (
            f"At x = {x} your rule gives {slope:.4g}, which is not the slope there. Use the chain "
            "rule: the slope of log(u) is 1 / u, times the slope of u."
        )
        compare(slope, grown / (1 + grown), misses, otherwise)
        gradcheck(Op("softplus", _softplus, lambda out, x: tuple(rule(out, x))), x)
    return "gradcheck agrees at three points. This slope has a name of its own: the sigmoid."


@check
def derived_gradient(gradient: Any) -> str:
    for w, x in (0.5, 1.5), (-1.3, 0.7):
        found, miss = numbers_from(gradient, w, x, count=2), w * x - 1
        try:
            gradcheck(lambda w, x: (w * x - 1) ** 2, w, x, gradient=gradient)
        except GradientError as error:
            if close(found, [2 * miss * w, 2 * miss * x]):
                raise NotYet("The two slopes are the wrong way round.") from None
            if close(found, [2 * miss, 2 * miss]):
                raise NotYet("Multiply by the slope of what is inside the square.") from None
            reason = str(error).partition("\n\n")[0]
            raise NotYet(f"At w = {w} and x = {x}, {reason}") from None
    return "Both of your formulas agree with finite differences."
