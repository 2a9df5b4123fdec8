"""The second half of the op table: ops on any number of operands, and the ops that choose.

A sum of a thousand terms is one node here, and not a chain of a thousand.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from math import inf, nan
from operator import add, mul

from engine.op import Real
from engine.ops.scalar import Builtin, exp, log
from engine.support import errors
from engine.support.notation import sum_of_products

# fmt: off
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
# fmt: on


def _add_up(terms: Iterable[Real]) -> Real:
    return reduce(add, terms, 0.0)  # in plain order: from 3.12, Python's sum() rounds differently


def _logsumexp(xs: Sequence[Real]) -> Real:
    peak = maximum(*xs)  # taken out first, so that no exp overflows
    return peak + log(SUM(*_exps_below(peak, xs))) if abs(peak) < inf else peak


def _exps_below(peak: Real, xs: Sequence[Real]) -> list[Real]:
    # On floats, math's exp gives the same numbers, and every cross-entropy is far quicker for it.
    e_to_the: Callable[[Real], Real] = math.exp if type(peak) is float else exp
    return [e_to_the(x - peak) for x in xs]


def _softmax(out: Real, xs: Sequence[Real]) -> list[Real]:
    if out == -inf:
        return [None] * len(xs)
    shares = _exps_below(maximum(*xs), xs)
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
