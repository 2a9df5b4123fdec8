"""The primitives as vector code. LLVM would call C once for each lane of exp, sin and their kin."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import lru_cache, partial, reduce
from typing import Any

from engine.jit.emitting.code import FLOAT, INT, TRUTH, Code, Register
from engine.jit.ir.formulas import COMPARISONS, Formula

# ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
_LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_LN2_LOW = 1.9082149292705877e-10
# π/2 in four such parts.
_HALF_PI = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487111665e-21, 8.4784276603689e-32)
_ROUNDER = 1.5 * 2**52  # adding it rounds to a whole number, which lands in the lowest bits


def _polynomial(x: Register, coefficients: Sequence[float]) -> Register:
    """Even and odd powers in two chains, since each step of one chain waits for the last."""
    square, halves = x * x, []
    for part in coefficients[::2], coefficients[1::2]:
        total = x.code.constant(part[-1], FLOAT, x.lanes)
        for coefficient in reversed(part[:-1]):
            total = total.intrinsic("fmuladd", square, coefficient)
        halves.append(total)
    return halves[1].intrinsic("fmuladd", x, halves[0])


def _reduce(x: Register) -> tuple[Register, Register]:
    """The whole number k and the small p for which exp(x) = 2**k * (1 + p)."""
    shifted = x.intrinsic("fmuladd", 1 / math.log(2), _ROUNDER)
    k = shifted - _ROUNDER
    rest = k.intrinsic("fmuladd", -_LN2_LOW, k.intrinsic("fmuladd", -_LN2_HIGH, x))
    series = _polynomial(rest, [1 / math.factorial(n) for n in range(2, 14)])
    whole = _bits(shifted) - _bits(x.code.constant(_ROUNDER, FLOAT, x.lanes))
    return whole, (rest * rest).intrinsic("fmuladd", series, rest)


def _bits(x: Register) -> Register:
    return x.convert("bitcast", INT)


def _two_to(k: Register) -> Register:
    return ((k + 1023) << 52).convert("bitcast", FLOAT)


def exp(x: Register) -> Register:
    # Anything that rounds to 0 skips the sums: processors are very slow at underflow.
    vanishes = x < -745.2
    k, p = _reduce(vanishes.select(0, (x > 710).select(710, x)))
    half = k >> 1  # 2**k itself may be no float
    return vanishes.select(0, (p + 1) * _two_to(half) * _two_to(k - half))


def tanh(x: Register) -> Register:
    size = x.intrinsic("fabs")
    k, p = _reduce((size > 20).select(20, size) * 2)
    scale = _two_to(k)
    grown = scale.intrinsic("fmuladd", p, scale - 1)  # exp(2x) - 1, with all its digits near 0
    return (grown / (grown + 2)).intrinsic("copysign", x)


def log(x: Register) -> Register:
    tiny = x < 2.0**-1000  # scaled up first, as the smallest floats have no leading 1
    bits = _bits(tiny.select(x * 2.0**100, x))
    # x = 2**k * m, with m between √½ and √2, and log m = 2 atanh((m - 1) / (m + 1)).
    k = (bits - _bits(x.code.constant(math.sqrt(0.5), FLOAT, x.lanes))) >> 52
    m = (bits - (k << 52)).convert("bitcast", FLOAT)
    s = (m - 1) / (m + 1)
    series = _polynomial(s * s, [2 / n for n in range(3, 23, 2)])
    power = tiny.select(k - 100, k).convert("sitofp", FLOAT)
    small = (s * s * s).intrinsic("fmuladd", series, power * _LN2_LOW)
    result = power * _LN2_HIGH + (s * 2 + small)
    unusual = (x == 0).select(-math.inf, (x > 0).select(x, math.nan))
    return ((x > 0) & (x < math.inf)).select(result, unusual)


def _sine(x: Register, quarter_turns: int) -> Register:
    """sin(x + quarter_turns × π/2), from the series of what is left after whole quarter turns."""
    shifted = x.intrinsic("fmuladd", 2 / math.pi, _ROUNDER)
    turns, rest = shifted - _ROUNDER, x
    for part in _HALF_PI:
        rest = turns.intrinsic("fmuladd", -part, rest)
    square, terms = rest * rest, [(-1) ** (n // 2) / math.factorial(n) for n in range(18)]
    sine = (rest * square).intrinsic("fmuladd", _polynomial(square, terms[3::2]), rest)
    cosine = square.intrinsic("fmuladd", _polynomial(square, terms[2::2]), 1)
    quadrant = _bits(shifted) + quarter_turns
    size = ((quadrant & 1) == 0).select(sine, cosine)
    result = [((quadrant & 2) == 0).select(size, size * -1)]
    far = x.intrinsic("fabs") > 2**20  # more turns than the parts of π/2 are exact for
    with x.code.maybe(far.any(), result):
        result[0] = far.select(_from_c("cos" if quarter_turns else "sin", x), result[0])
    return result[0]


def _from_c(name: str, *operands: Register) -> Register:
    """A function of the C library, one lane at a time."""
    result = operands[0]
    for place in range(result.lanes):
        number = result.code.call(name, [x.lane(place) for x in operands], FLOAT)
        result = result.with_lane(place, number)
    return result


# For each reduction: what it starts from, and how it takes in a number. NaN wins, as in eager code.
COMBINE: dict[str, tuple[float, Callable[[Register, Register], Register]]] = {
    "sum": (0.0, operator.add),
    "maximum": (-math.inf, lambda x, y: ((x < y) | (y != y)).select(y, x)),
    "minimum": (math.inf, lambda x, y: ((x > y) | (y != y)).select(y, x)),
}
EMITTERS: dict[str, Callable[..., Register]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": partial(_from_c, "pow"),
    "neg": lambda x: x * -1,
    "abs": lambda x: x.intrinsic("fabs"),
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "floor": lambda x: x.intrinsic("floor"),
    "exp": exp,
    "log": log,
    "tanh": tanh,
    "sin": lambda x: _sine(x, 0),
    "cos": lambda x: _sine(x, 1),
    **COMPARISONS,
}


def evaluate(
    code: Code, formula: Formula, arguments: Any
) -> tuple[list[Register], Register | None]:
    """Emit a formula. Gives its results, and where it fails. Scalars stay scalar while they can."""
    values, skipped = dict[int, Any](), _costly_branches(formula)

    def emit(place: int) -> None:
        name, *operands = formula.steps[place]
        if name == "argument":
            values[place] = arguments[operands[0]]
        elif name == "literal":
            values[place] = float.fromhex(operands[0])
        elif place not in skipped.values():
            values[place] = _emit_step(code, name, *(values[operand] for operand in operands))
        else:
            condition = _as_truth(code, values[operands[0]])
            lanes = max(arguments[read].lanes for read in formula.reads)
            result = [condition.select(_as_number(values[operands[1]]), 0.0).spread(lanes)]
            with code.maybe((condition ^ 1).any(), result):
                for step in sorted(step for step in skipped if skipped[step] == place):
                    emit(step)
                result[0] = condition.select(result[0], _as_number(values[operands[2]]))
            values[place] = result[0]

    for place in range(len(formula.steps)):
        if place not in skipped:
            emit(place)
    results = [code.alike(_as_number(values[result]))[0] for result in formula.results]
    return results, None if formula.failure is None else _as_truth(code, values[formula.failure])


@lru_cache(maxsize=1024)
def _costly_branches(formula: Formula) -> dict[int, int]:
    """Steps that only the else of one select needs, each with that select, if one of them is slow.

    They are skipped when no lane takes that branch, as with the rule of tanh near 0.
    """
    owners: dict[Any, int | None] = dict.fromkeys([*formula.results, formula.failure])
    for place, (name, *operands) in reversed(list(enumerate(formula.steps))):
        for side, operand in enumerate(() if name in ("argument", "literal") else operands):
            is_else = name == "select" and side == 2 and owners[place] is None
            owner = place if is_else else owners[place]
            owners[operand] = owner if owners.get(operand, owner) == owner else None
    owned = {step: owner for step, owner in owners.items() if owner is not None}
    slow = {owner for step, owner in owned.items() if formula.steps[step][0] in ("exp", "log")}
    return {step: owner for step, owner in owned.items() if owner in slow}


def _emit_step(code: Code, name: str, *operands: Any) -> Register:
    if name == "select":
        condition, *sides = operands
        if all(x in (0, 1) if type(x) is float else x.kind == TRUTH for x in sides):
            test, x, y = code.alike(*(_as_truth(code, operand) for operand in operands))
            return (test & x) | ((test ^ 1) & y)
        return _as_truth(code, condition).select(*map(_as_number, sides))
    numbers = code.alike(*map(_as_number, operands))
    if name in COMBINE:
        return reduce(COMBINE[name][1], numbers)
    return EMITTERS.get(name, partial(_from_c, name))(*numbers)


def _as_number(value: Any) -> Any:
    return value.select(1.0, 0.0) if type(value) is Register and value.kind == TRUTH else value


def _as_truth(code: Code, value: Any) -> Register:
    if type(value) is float:
        return code.constant(value != 0, TRUTH)
    return value if value.kind == TRUTH else value != 0  # type: ignore[no-any-return]
