"""The op table: every built-in op, with its value and its derivatives side by side.

In a rule, `out` is the op's result, and `x` and `y` are its operands. Rules use only operators and
the ops of this table. So they run on floats for backprop, on Values for higher derivatives, and on
the stand-ins of the stepper and the compiler.
"""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from math import inf, nan
from operator import add, mul, neg, sub, truediv
from typing import Any

from engine.op import UNDEFINED, Op, Real, Rule
from engine.support import errors
from engine.support.notation import infix, negation, sum_of_products

OPS: dict[str, Op] = {}


class Builtin(Op):
    """An op of this table. Its rule is tested, so it skips the checks that a user's rule gets."""

    def __init__(self, name: str, value: Rule, partials: Rule, **options: Any) -> None:
        super().__init__(name, value, partials, **options)
        self.partials = partials
        self.__doc__ = f"{name} of a Value, as a new Value, or of a number, as a float."
        OPS[name] = self


# fmt: off
ADD = Builtin("+", add, lambda out, x, y: (1.0, 1.0), written=infix)
SUB = Builtin("-", sub, lambda out, x, y: (1.0, -1.0), written=infix)
MUL = Builtin("*", mul, lambda out, x, y: (y, x), written=infix)
DIV = Builtin("/", truediv, lambda out, x, y: (1 / y, -out / y), written=infix,
              roles=("dividend", "divisor"),
              cure="keep the divisor away from 0, for example by adding 1e-12")
POW = Builtin("**", math.pow, lambda out, x, y: _power_partials(out, x, y), written=infix,
              roles=("base", "exponent"),
              cure={ValueError: "a negative base needs a whole exponent, and 0 a positive one",
                    OverflowError: "floats overflow at 1.8e308, so scale the base down"})
NEG = Builtin("neg", neg, lambda out, x: (-1.0,), written=negation)
ABS = Builtin("abs", abs, lambda out, x: (1.0 if x > 0 else -1.0 if x < 0 else 0.0,))

exp = Builtin("exp", math.exp, lambda out, x: (None if x == -inf else out,),
              cure="subtract the largest input first, as logsumexp and nn.softmax do")
log = Builtin("log", math.log, lambda out, x: (1 / x,),
              cure="log needs a number above 0; for probabilities, use nn.log_softmax")
log1p = Builtin("log1p", math.log1p, lambda out, x: (1 / (1 + x),),
                cure="log1p needs a number above -1")
sqrt = Builtin("sqrt", math.sqrt, lambda out, x: (0.5 / out,),
               cure="sqrt needs a number that is not negative; guard it with where or maximum")
sin = Builtin("sin", math.sin, lambda out, x: (cos(x),), cure="the angle must be finite")
cos: Op = Builtin("cos", math.cos, lambda out, x: (-sin(x),), cure="the angle must be finite")
tan = Builtin("tan", math.tan, lambda out, x: (1 + out**2,), cure="the angle must be finite")
atan = Builtin("atan", math.atan, lambda out, x: (1 / (1 + x * x),))
erf = Builtin("erf", math.erf, lambda out, x: (2 / math.sqrt(math.pi) * exp(-(x * x)),))
relu = Builtin("relu", lambda x: 0.0 if x <= 0 else x, lambda out, x: (1.0 if x > 0 else None,))
# Past 3, `out` is so near 1 that the textbook's rule loses digits, and an equal form takes over.
tanh = Builtin("tanh", math.tanh,
               lambda out, x: (1 - out**2 if abs(x) < 3 else ((1 + abs(out)) * exp(-abs(x))) ** 2,),
               textbook=lambda out, x: (1 - out**2,))
sigmoid: Op = Builtin("sigmoid", lambda x: (1 if x > 0 else exp(-abs(x))) / (1 + exp(-abs(x))),
                      lambda out, x: (out * (1 - out if x < 3 else sigmoid(-x)),),
                      textbook=lambda out, x: (out * (1 - out),))

# These take any number of operands, so that a long sum is one node and not a long chain.
SUM = Builtin("sum", lambda *xs: _add_up(xs), lambda out, *xs: (1.0,) * len(xs), roles=("*term",))
MEAN = Builtin("mean", lambda *xs: _add_up(xs) / len(xs),
               lambda out, *xs: (1 / len(xs),) * len(xs), roles=("*term",))
# The operands of dot are one vector and then the other. Each one's partial is its partner.
DOT = Builtin("dot", lambda *xs: _add_up(map(mul, xs, xs[len(xs) // 2:])),
              lambda out, *xs: xs[len(xs) // 2:] + xs[:len(xs) // 2],
              written=sum_of_products, roles=("*left", "*right"))
# A neuron's dot(w, x) + b. As one node, it makes a network an eighth faster.
AFFINE = Builtin("affine", lambda *xs: _add_up(map(mul, xs, xs[len(xs) // 2:-1])) + xs[-1],
                 lambda out, *xs: xs[len(xs) // 2:-1] + xs[:len(xs) // 2] + (1.0,),
                 written=sum_of_products, roles=("*weight", "*input", "bias"))
LOGSUMEXP = Builtin("logsumexp", lambda *xs: _logsumexp(xs), lambda out, *xs: _softmax(out, xs),
                    roles=("*term",))

MAXIMUM = Builtin("maximum", lambda *xs: nan if any(map(math.isnan, xs)) else max(xs),
                  lambda out, *xs: _share_among([x >= out for x in xs]), roles=("*choice",))
MINIMUM = Builtin("minimum", lambda *xs: nan if any(map(math.isnan, xs)) else min(xs),
                  lambda out, *xs: _share_among([x <= out for x in xs]), roles=("*choice",))
WHERE = Builtin("where", lambda condition, x, y: x if condition else y,
                lambda out, condition, x, y: (None, 1.0, None) if condition else (None, None, 1.0),
                roles=("condition", "choice", "choice"))
DETACH = Builtin("detach", lambda x: x, lambda out, x: (None,))
# fmt: on


def _add_up(terms: Iterable[Real]) -> Real:
    return reduce(add, terms, 0.0)  # in plain order: from 3.12, Python's sum() rounds differently


def _power_partials(out: Real, x: Real, y: Real) -> tuple[Real, Real]:
    try:  # x**0 is flat even at 0, and next to it, where x**-1 would overflow
        by_base = 0.0 if y == 0 and abs(x) < 1e-300 else y * x ** (y - 1)
    except UNDEFINED:  # 0**0.5 has no slope in its base, but still has one in its exponent
        by_base = nan
    if x > 0:
        return by_base, out * log(x)
    if x == 0 and y > 0:  # up to y = 1, this 0 is itself infinitely steep in x, as sqrt is
        return by_base, 0.0 if y > 1 else 0 * sqrt(x)
    return by_base, nan


def _logsumexp(xs: Sequence[Real]) -> Real:
    peak = maximum(*xs)  # taken out first, so that no exp overflows
    return peak + log(SUM(*[exp(x - peak) for x in xs])) if abs(peak) < inf else peak


def _softmax(out: Real, xs: Sequence[Real]) -> list[Real]:
    if out == -inf:
        return [None] * len(xs)
    peak = maximum(*xs)
    shares = [exp(x - peak) for x in xs]
    total = SUM(*shares)
    return [where(x > -inf, share / total, None) for x, share in zip(xs, shares)]


def _share_among(winners: list[Real]) -> list[Real]:
    share = 1 / _add_up(winners)
    return [where(won, share, None) for won in winners]


def sum(values: Iterable[Real]) -> Real:
    """The sum of any number of values, as one node."""
    return SUM(*values)


def mean(values: Iterable[Real]) -> Real:
    """The mean of one or more values, as one node."""
    return MEAN(*errors.not_empty("mean", values))


def dot(left: Iterable[Real], right: Iterable[Real]) -> Real:
    """The sum of the products of two equally long lists, as one node."""
    return DOT(*errors.equally_long("dot", left, right))


def logsumexp(values: Iterable[Real]) -> Real:
    """log(sum(exp(value))) as one node that cannot overflow. A value of -inf is masked."""
    return LOGSUMEXP(*errors.not_empty("logsumexp", values))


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
    if hasattr(index, "operands"):  # a Value, which gets no gradient as an index
        index = index.data
    if hasattr(index, "pick"):  # a stand-in
        return index.pick(sequence)
    return sequence[errors.checked_index(index, len(sequence))]
