"""Formulas: straight-line arithmetic in a few primitives, traced from ordinary Python."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from math import inf, nan
from typing import Any, NamedTuple

from engine import ops
from engine.jit.standins import Unknown, refuse
from engine.op import UNDEFINED, Op, Real
from engine.support.numbers import as_number

# A comparison gives 1 or 0, and `select` tests for not 0.
COMPARISONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne}
REDUCTIONS = ("sum", "maximum", "minimum")  # these take any number of operands
_NEVER_FAIL = ("+", "-", "*", "neg", "abs", "tanh", "select", *COMPARISONS, *REDUCTIONS)
PRIMITIVES = (*_NEVER_FAIL, "/", "**", "sqrt", "floor", "exp", "log", "sin", "cos")
# An op whose value is one of these functions of `math` becomes a call of C's function.
_IN_C = (
    "acos acosh asin asinh atan atan2 atanh cbrt copysign cos cosh erf erfc exp exp2 expm1 fabs "
    "fmod hypot lgamma log log10 log1p log2 pow remainder sin sinh sqrt tan tanh"
)
C_FUNCTIONS = {getattr(math, name): name for name in _IN_C.split()} | {math.gamma: "tgamma"}

_MOST_PATHS = 64  # through the `if`s of one rule
_LARGEST_SIMPLE_POWER = 17  # up to here, x**n is multiplied out

# ("argument", place), ("literal", text), or a primitive and the places of earlier steps
Step = tuple[Any, ...]


@dataclass(frozen=True)
class Formula:
    """Two formulas are equal if they compute alike."""

    steps: tuple[Step, ...]
    results: tuple[int, ...]
    failure: int | None = None  # a step that is true wherever eager code might raise an error

    @cached_property
    def reads(self) -> tuple[int, ...]:
        """The places of the arguments that it uses."""
        return tuple(step[1] for step in self.steps if step[0] == "argument")

    @cached_property
    def _hash(self) -> int:
        return hash(self.steps)

    def __hash__(self) -> int:
        return self._hash

    def evaluate(self, compute: Callable[..., Any], arguments: Any) -> list[Any]:
        """What each step comes to, given `compute(primitive, *operands)`."""
        values: list[Any] = []
        for name, *operands in self.steps:
            if name == "argument":
                values.append(arguments[operands[0]])
            elif name == "literal":
                values.append(float.fromhex(operands[0]))
            else:
                values.append(compute(name, *map(values.__getitem__, operands)))
        return values

    def write(self, arguments: Any) -> str:
        def phrase(name: str, *operands: Any) -> str:
            texts = [f"{x:g}" if type(x) is float else x for x in operands]
            text = f"{name}({', '.join(texts)})" if name[0].isalpha() else f" {name} ".join(texts)
            text = text if name[0].isalpha() else f"({text})"
            return text if len(text) < 300 else f"{name}(...)"

        values = self.evaluate(phrase, arguments)
        return ", ".join(str(values[result]) for result in self.results)


class Term(Unknown):
    """Stands for one step of a formula while it is traced."""

    __slots__ = ("tracer", "place")

    def __init__(self, tracer: Tracer, place: int) -> None:
        self.tracer, self.place = tracer, place

    def record(self, op: Op | str, operands: Sequence[Real]) -> Real:
        return self.tracer.apply(op, operands)

    def __bool__(self) -> bool:
        return self.tracer.decide(self)

    def pick(self, sequence: Sequence[Real]) -> Real:
        refuse("take does not compile inside an Op. Use it on the Op's operands")

    def __and__(self, other: Real) -> Real:
        return self.tracer.select(self, other, 0.0)

    def __or__(self, other: Real) -> Real:
        return self.tracer.select(self, 1.0, other)


class Gate(NamedTuple):
    """A partial derivative that is None, a closed gate, wherever `open` is false."""

    open: Real
    slope: Real

    @staticmethod
    def of(slope: Real) -> Gate:
        if slope is None:
            return Gate(0.0, 0.0)
        return slope if type(slope) is Gate else Gate(1.0, slope)

    def __mul__(self, upstream: Real) -> Real:
        return upstream.tracer.select(self.open, self.slope * upstream, 0.0)


class _Undecided(BaseException):
    """A rule asked for a condition's truth. It is no Exception, so that no rule catches it."""


class Tracer:
    """Collects the steps of a formula, each distinct one once."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.failures: list[Real] = []
        self._places: dict[Step, int] = {}
        self._decisions: dict[int, bool] = {}

    def add(self, *step: Any) -> Term:
        place = self._places.setdefault(step, len(self.steps))
        if place == len(self.steps):
            self.steps.append(step)
        return Term(self, place)

    def place_of(self, operand: Real) -> int:
        if type(operand) is Term:
            return operand.place
        if hasattr(operand, "record"):
            refuse("an Op reads a Value that is not one of its operands. Pass it as one")
        number = nan if operand != operand else as_number(operand)
        return self.add("literal", number.hex()).place  # as text, so that NaN equals itself

    def apply(self, op: Op | str, operands: Sequence[Real]) -> Real:
        """The term for the value of an op, or of a primitive."""
        if isinstance(op, str):
            return self.primitive(op, *operands)
        if op is ops.WHERE:
            return self.select(*operands)
        is_builtin = isinstance(op, ops.Builtin)
        name = op.name if is_builtin and op.name in PRIMITIVES else C_FUNCTIONS.get(op.value)
        if name == "log" and len(operands) > 1:  # math.log(x, base), which C does not have
            return ops.log(operands[0]) / ops.log(operands[1])
        if name == "hypot" and len(operands) != 2:  # nor this
            return reduce(op, operands, 0.0)
        if name is None:
            earlier = len(self.failures)
            result = self.explore(op.value, operands)
            if is_builtin:  # the table's own ops never raise on the way to a finite answer
                del self.failures[earlier:]
            return result
        result = self.primitive(name, *operands)
        if name == "/":
            self.failures.append(operands[1] == 0)
        elif name not in _NEVER_FAIL:
            self.failures.append(self.select(abs(result) < inf, 0.0, 1.0))
        return result

    def primitive(self, name: str, *operands: Real) -> Real:
        """One step, unless a rule of `_SHORT_CUTS` gives something simpler."""
        for short_cut in _SHORT_CUTS.get(name, ()):
            if (simpler := short_cut(self.primitive, *operands)) is not None:
                return simpler
        return self.add(name, *map(self.place_of, operands))

    def select(self, condition: Real, x: Real, y: Real) -> Real:
        """`x if condition else y`, for terms, gates, None, and lists of them."""
        if type(condition) is not Term:
            return x if condition else y
        if type(x) is list or type(y) is list:
            size = len(x if type(x) is list else y)
            xs, ys = (side if type(side) is list else [side] * size for side in (x, y))
            return [self.select(condition, *pair) for pair in zip(xs, ys)]
        if x is None and y is None:
            return None
        if any(side is None or type(side) is Gate for side in (x, y)):
            (x_open, x_slope), (y_open, y_slope) = Gate.of(x), Gate.of(y)
            slopes = (y_slope if x is None else x_slope), (x_slope if y is None else y_slope)
            return Gate(self.select(condition, x_open, y_open), self.select(condition, *slopes))
        if self.place_of(x) == self.place_of(y):
            return x
        if _is(x, 1) and _is(y, 0) and self.steps[condition.place][0] in COMPARISONS:
            return condition
        return self.primitive("select", condition, x, y)

    def explore(self, rule: Callable[..., Real], operands: Sequence[Real]) -> Real:
        """Trace a rule down every branch of its `if`s, and select among the outcomes."""
        outer = self._decisions
        try:
            return self._follow(partial(rule, *operands), outer, iter(range(_MOST_PATHS)))
        finally:
            self._decisions = outer

    def _follow(
        self, rule: Callable[[], Real], decisions: dict[int, bool], paths: Iterator[int]
    ) -> Real:
        if next(paths, None) is None:
            refuse(f"an Op has over {_MOST_PATHS} branches. Write it with engine.where")
        self._decisions, earlier = decisions, len(self.failures)
        try:
            return rule()
        except _Undecided as fork:
            condition = fork.args[0]
        except UNDEFINED:
            self.failures.append(1.0)
            return nan
        outcomes, failures = [], []
        for answer in True, False:
            del self.failures[earlier:]
            outcomes.append(self._follow(rule, decisions | {condition.place: answer}, paths))
            failures.append(self._any(self.failures[earlier:]))
        self.failures[earlier:] = [self.select(condition, *failures)]
        return self.select(condition, *outcomes)

    def decide(self, condition: Term) -> bool:
        if condition.place not in self._decisions:
            raise _Undecided(condition)
        return self._decisions[condition.place]

    def _any(self, conditions: list[Real]) -> Real:
        return reduce(lambda others, one: self.select(one, 1.0, others), conditions, 0.0)

    def finish(self, results: Sequence[Real], checked: bool) -> Formula:
        """The formula of the steps that these results need."""
        failure = self._any(self.failures) if checked else 0.0
        ends = list(map(self.place_of, [*results, *([] if _is(failure, 0) else [failure])]))
        needed = set(ends)
        for place in reversed(range(len(self.steps))):
            if place in needed and self.steps[place][0] not in ("argument", "literal"):
                needed.update(self.steps[place][1:])
        moved = {old: new for new, old in enumerate(sorted(needed))}
        steps = tuple(
            (name, *(rest if name in ("argument", "literal") else map(moved.__getitem__, rest)))
            for name, *rest in map(self.steps.__getitem__, moved)
        )
        ends = [moved[end] for end in ends]
        return Formula(steps, tuple(ends[: len(results)]), *ends[len(results) :])


def trace(function: Callable[..., Sequence[Real]], arity: int, checked: bool = True) -> Formula:
    """The formula for a function that takes `arity` numbers, and gives a sequence of numbers."""
    tracer = Tracer()
    arguments = [tracer.add("argument", place) for place in range(arity)]
    results = tracer.explore(lambda *numbers: list(function(*numbers)), arguments)
    return tracer.finish(results if type(results) is list else [results], checked)


def _is(operand: Real, number: float) -> bool:
    return type(operand) is not Term and bool(operand == number)


def is_simple_power(power: Real) -> bool:
    return type(power) in (int, float) and abs(power) <= _LARGEST_SIMPLE_POWER and not power % 0.5


def _multiplied_out(make: Callable[..., Real], base: Real, power: Real) -> Real:
    """x**n for a small n that is a multiple of 0.5, without C's slow `pow`."""
    if not is_simple_power(power):
        return None
    if power < 0:
        return make("/", 1.0, make("**", base, -power))
    if power < 1:
        return make("sqrt", base) if power else 1.0
    return make("*", make("**", base, power - 1), base)


# Each rewrite rule gives a simpler term, or None if it does not apply.
_SHORT_CUTS: dict[str, list[Callable[..., Real]]] = {
    "+": [lambda _, x, y: x if _is(y, 0) else None, lambda _, x, y: y if _is(x, 0) else None],
    "*": [lambda _, x, y: x if _is(y, 1) else None, lambda _, x, y: y if _is(x, 1) else None],
    "**": [_multiplied_out],
}
