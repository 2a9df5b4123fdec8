"""The op table: each op on one or two numbers, with its value beside its derivatives.

Read `MUL` first. In a rule, `out` is the op's result, and `x` and `y` are its operands. An op in
capitals is reached through an operator, and the others by name, as in `engine.exp(x)`. The options
`written`, `roles`, `textbook` and `cure` only shape pictures and messages, so you can skip them.

Rules use only operators and other ops. So the same rule runs on floats for backprop, and on Values
for higher derivatives. The ops on whole lists, such as sum and dot, are in lists.py.
"""

import math
from math import inf, nan
from operator import add, mul, neg, sub, truediv
from typing import Any

from engine.op import UNDEFINED, Op, Real, Rule
from engine.support.notation import infix, negation

OPS: dict[str, Op] = {}


class Builtin(Op):
    """An op of this table. Its rule is tested, so it skips the checks that a user's rule gets."""

    def __init__(self, name: str, value: Rule, partials: Rule, **options: Any) -> None:
        super().__init__(name, value, partials, **options)
        self.partials = partials  # the bare rule, in place of the checked one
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
# None and not 0: an infinite slope elsewhere would turn a 0 into NaN, but None skips the operand.
relu = Builtin("relu", lambda x: 0.0 if x <= 0 else x, lambda out, x: (1.0 if x > 0 else None,))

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
# Past 3, `out` is so near 1 that the textbook's rule loses digits, and an equal form takes over.
tanh = Builtin("tanh", math.tanh,
               lambda out, x: (1 - out**2 if abs(x) < 3 else ((1 + abs(out)) * exp(-abs(x))) ** 2,),
               textbook=lambda out, x: (1 - out**2,))
sigmoid: Op = Builtin("sigmoid", lambda x: (1 if x > 0 else exp(-abs(x))) / (1 + exp(-abs(x))),
                      lambda out, x: (out * (1 - out if x < 3 else sigmoid(-x)),),
                      textbook=lambda out, x: (out * (1 - out),))
DETACH = Builtin("detach", lambda x: x, lambda out, x: (None,))
# fmt: on


def _power_partials(out: Real, x: Real, y: Real) -> tuple[Real, Real]:
    """y * x**(y - 1) and out * log(x). The rest is for a base of 0 or less, and can be skipped."""
    try:  # x**0 is flat even at 0, and next to it, where x**-1 would overflow
        by_base = 0.0 if y == 0 and abs(x) < 1e-300 else y * x ** (y - 1)
    except UNDEFINED:  # 0**0.5 has no slope in its base, but still has one in its exponent
        by_base = nan
    if x > 0:
        return by_base, out * log(x)
    if x == 0 and y > 0:  # up to y = 1, this 0 is itself infinitely steep in x, as sqrt is
        return by_base, 0.0 if y > 1 else 0 * sqrt(x)
    return by_base, nan
