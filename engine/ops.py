"""The op table: every built-in op, with its value and its derivatives side by side.

Rules use only operators and the ops of this table. So they run on floats for backprop, on Values
for higher derivatives, and on the stand-ins of the stepper and the compiler.
"""

import builtins
import math
import operator
from collections.abc import Iterable, Sequence
from math import inf, nan
from typing import Any

from engine.op import UNDEFINED, Op, Real, Rule, as_number

OPS: dict[str, Op] = {}


class Builtin(Op):
    """An op of this table. There is one of each, so a copy or a pickle refers to it by name."""

    def __init__(self, name: str, value: Rule, partials: Any, cure: str = "") -> None:
        super().__init__(name, value, partials, cure)
        self.partials = partials  # tested, so it can do without the checks on a user's rule
        if isinstance(partials, tuple):
            self.slopes, self.partials = partials, lambda out, *operands: partials
        self.__doc__ = f"{self.name}(x) of a Value, as a new Value, or of a number, as a float."
        OPS[self.name] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _builtin, (self.name,)


def _builtin(name: str) -> Op:
    return OPS[name]


def _power_partials(out: Real, x: Real, y: Real) -> tuple[Real, Real]:
    try:
        by_base = 0.0 if y == 0 and abs(x) < 1e-300 else y * x ** (y - 1)
    except UNDEFINED:  # 0**y has no slope in its base, but still has one in y
        by_base = nan
    if x > 0:
        return by_base, out * log(x)
    if x == 0 and y > 0:  # up to y = 1, this 0 is itself infinitely steep in x, as sqrt is
        return by_base, 0.0 if y > 1 else 0 * sqrt(x)
    return by_base, nan


def _tanh_partials(out: Real, x: Real) -> tuple[Real]:
    # Far from 0, `out` rounds to ±1 and 1 - out² would lose every digit.
    return (1 - out**2 if abs(x) < 3 else ((1 + abs(out)) * exp(-abs(x))) ** 2,)


def _sigmoid(x: Real) -> Real:
    small = exp(-abs(x))  # cannot overflow
    return (1 if x > 0 else small) / (1 + small)


def _logsumexp(*xs: Real) -> Real:
    peak = maximum(*xs)  # taken out first, so that no exp overflows
    return peak + log(SUM(*[exp(x - peak) for x in xs])) if abs(peak) < inf else peak


def _logsumexp_partials(out: Real, *xs: Real) -> list[Real]:
    if out == -inf:
        return [None] * len(xs)
    peak = maximum(*xs)
    shares = [exp(x - peak) for x in xs]
    total = SUM(*shares)
    return [where(x > -inf, share / total, None) for x, share in zip(xs, shares)]


def _share_among(winners: list[Real]) -> list[Real]:
    share = 1 / builtins.sum(winners)
    return [where(won, share, None) for won in winners]


# fmt: off
ADD = Builtin("+", operator.add, (1.0, 1.0))
SUB = Builtin("-", operator.sub, (1.0, -1.0))
MUL = Builtin("*", operator.mul, lambda out, x, y: (y, x))
DIV = Builtin("/", operator.truediv, lambda out, x, y: (1 / y, -out / y),
              cure="keep the divisor away from 0, for example by adding 1e-12")
POW = Builtin("**", math.pow, _power_partials,
              cure="a negative base needs a whole exponent, 0 a positive one; floats end at 1e308")
NEG = Builtin("neg", operator.neg, (-1.0,))
ABS = Builtin("abs", abs, lambda out, x: (1.0 if x > 0 else -1.0 if x < 0 else 0.0,))

exp = Builtin("exp", math.exp, lambda out, x: (None if x == -inf else out,),
              cure="subtract the largest input first, as logsumexp and nn.softmax do")
log = Builtin("log", math.log, lambda out, x: (1 / x,),
              cure="log needs a number above 0; for probabilities, use nn.log_softmax")
sqrt = Builtin("sqrt", math.sqrt, lambda out, x: (0.5 / out,),
               cure="sqrt needs a number that is not negative; guard it with where or maximum")
sin = Builtin("sin", math.sin, lambda out, x: (cos(x),), cure="the angle must be finite")
cos: Op = Builtin("cos", math.cos, lambda out, x: (-sin(x),), cure="the angle must be finite")
tanh = Builtin("tanh", math.tanh, _tanh_partials)
sigmoid: Op = Builtin("sigmoid", _sigmoid,
                      lambda out, x: (out * (1 - out if x < 3 else sigmoid(-x)),))
relu = Builtin("relu", lambda x: 0.0 if x <= 0 else x, lambda out, x: (1.0 if x > 0 else None,))

SUM = Builtin("sum", lambda *xs: builtins.sum(xs), lambda out, *xs: (1.0,) * len(xs))
MEAN = Builtin("mean", lambda *xs: builtins.sum(xs) / len(xs),
               lambda out, *xs: (1 / len(xs),) * len(xs))
# The operands of dot are one vector, then the other. Each one's partial is its partner.
DOT = Builtin("dot", lambda *xs: builtins.sum(map(operator.mul, xs, xs[len(xs) // 2:])),
              lambda out, *xs: xs[len(xs) // 2:] + xs[:len(xs) // 2])
# A neuron's dot(w, x) + b. As one node, it makes a network an eighth faster.
AFFINE = Builtin("affine",
                 lambda *xs: builtins.sum(map(operator.mul, xs, xs[len(xs) // 2:-1])) + xs[-1],
                 lambda out, *xs: xs[len(xs) // 2:-1] + xs[:len(xs) // 2] + (1.0,))
LOGSUMEXP = Builtin("logsumexp", _logsumexp, _logsumexp_partials)

MAXIMUM = Builtin("maximum", lambda *xs: nan if any(map(math.isnan, xs)) else max(xs),
                  lambda out, *xs: _share_among([x >= out for x in xs]))
MINIMUM = Builtin("minimum", lambda *xs: nan if any(map(math.isnan, xs)) else min(xs),
                  lambda out, *xs: _share_among([x <= out for x in xs]))
WHERE = Builtin("where", lambda condition, x, y: x if condition else y,
                lambda out, condition, x, y: (None, 1.0, None) if condition else (None, None, 1.0))
DETACH = Builtin("detach", lambda x: x, lambda out, x: (None,))
# fmt: on


def sum(values: Iterable[Real]) -> Real:
    """The sum of any number of values, as one node."""
    return SUM(*values)


def mean(values: Iterable[Real]) -> Real:
    """The mean of one or more values, as one node."""
    return MEAN(*_not_empty("mean", values))


def dot(left: Iterable[Real], right: Iterable[Real]) -> Real:
    """The sum of the products of two equally long lists, as one node."""
    left, right = tuple(left), tuple(right)
    if len(left) != len(right):
        raise ValueError(f"dot needs two lists of one length, got {len(left)} and {len(right)}")
    return DOT(*(left + right))


def logsumexp(values: Iterable[Real]) -> Real:
    """log(sum(exp(value))) as one node that cannot overflow. A value of -inf is masked."""
    return LOGSUMEXP(*_not_empty("logsumexp", values))


def maximum(first: Real, *others: Real) -> Real:
    """The largest argument. Those that tie share the gradient evenly."""
    return MAXIMUM(first, *others)


def minimum(first: Real, *others: Real) -> Real:
    """The smallest argument. Those that tie share the gradient evenly."""
    return MINIMUM(first, *others)


def where(condition: Real, if_true: Real, if_false: Real) -> Real:
    """Choose without Python's `if`. In an op's rule, a branch may be None: a closed gate.

    Both branches are computed first, so guard a domain as `where(x > 0, x, 1).log()`.
    """
    if (if_true is None or if_false is None) and not hasattr(condition, "record"):
        return if_true if condition else if_false
    return WHERE(condition, if_true, if_false)


def take(sequence: Sequence[Real], index: Real) -> Real:
    """`sequence[index]`, in a form that also compiles. The index runs from 0 to len - 1."""
    if hasattr(index, "pick"):
        return index.pick(sequence)
    position = as_number(index)
    if not (position.is_integer() and 0 <= position < len(sequence)):
        raise IndexError(f"index {position:g} is not a whole number from 0 to {len(sequence) - 1}")
    return sequence[int(position)]


def _not_empty(name: str, values: Iterable[Real]) -> tuple[Real, ...]:
    values = tuple(values)
    if not values:
        raise ValueError(f"{name} needs at least one value, got none")
    return values
