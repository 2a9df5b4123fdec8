"""Works out which op made another engine's node, and the order of its operands.

A name is only a suggestion. An op is accepted when it gives the node's number from the operands'
numbers, which also recovers the order and the repeats that a set has lost.
"""

import inspect
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from numbers import Real
from types import FunctionType
from typing import Any, NamedTuple

from engine import ops
from engine.graph.foreign.clues import Clues, label_of
from engine.graph.foreign.layout import leaf_maker
from engine.graph.foreign.measure import ForeignOp, on_floats
from engine.graph.foreign.sweeps import SWEEP_NAMES, home_of
from engine.graph.foreign.vocabulary import op_named
from engine.graph.model import Doubt
from engine.op import UNDEFINED, Op

# Two ways to compute one function agree to about this share, in float64 and in float32.
AGREEMENT, FLOAT32_AGREEMENT = 1e-9, 1e-5
ROUNDING = 1e-15  # what is left where numbers of about 1 cancel
# So many functions agree at these numbers that a match there proves nothing.
COMMONPLACE = (0.0, 1.0, -1.0)


class Reading(NamedTuple):
    """One way to understand a node."""

    op: Op
    operands: list[Any]  # Values and plain numbers, in order and with repeats
    slopes: Sequence[float | None]
    doubt: Doubt | None = None


class Identifier:
    """Identifies the nodes of one graph. `leaf` is one of its leaves."""

    def __init__(self, leaf: Any) -> None:
        self._make_leaf, leaf_class = leaf_maker(leaf), type(leaf)
        methods = dict(inspect.getmembers_static(leaf_class, inspect.isfunction))
        beside = [name for name, x in home_of(leaf_class).items() if type(x) is FunctionType]
        offered = {op_named(name) for name in (*methods, *beside) if isinstance(name, str)}
        self._offered = [op for op in ops.OPS.values() if op in offered]
        self._other_methods = [f for name, f in methods.items() if _may_be_op(name, f, leaf_class)]
        self._measured: dict[Any, ForeignOp] = {}

    def identify(self, clues: Clues) -> Reading:
        """The best reading that the clues allow."""
        named = [op for op in dict.fromkeys(map(op_named, clues.names)) if op is not None]
        for op in named:
            for arrangements in _arrangements(clues, op):
                if readings := _confirmed(clues, [op], arrangements):
                    return _choose(clues, readings)
        if measured := self._measure(clues, self._named_functions(clues)):
            return measured
        for op in named[:1]:  # neither our op nor their own method gives this number any more
            for arrangements in _arrangements(clues, op):
                for operands in (x for x in arrangements if _takes(op, len(x))):
                    return _on_trust(clues, op, operands, "changed")
        return self._guess(clues) or _unknown(clues)

    def _guess(self, clues: Clues) -> Reading | None:
        """With no name to go by, try the ops that the engine has."""
        plain = _confirmed(clues, self._offered, _listed(clues))
        solved = [
            reading
            for op in self._offered
            for reading in _confirmed(clues, [op], _with_solved_literal(clues, op))
        ]
        # Any result is some power of its operand, but only a true power has a round exponent.
        plain += [r for r in solved if r.op is ops.POW and r.operands[1] == round(r.operands[1], 2)]
        if agreeing := [reading for reading in plain if _is_claimed(clues, reading)]:
            return agreeing[0]
        if measured := self._measure(clues, self._other_methods):
            return measured
        if plain and all(clues.layout.data(x) not in COMMONPLACE for x in clues.values):
            return _choose(clues, plain)
        return next((reading for reading in solved if _is_claimed(clues, reading)), None)

    def _named_functions(self, clues: Clues) -> list[FunctionType]:
        found: list[Any] = [clues.method.function] if clues.method else []
        words = [word for name in clues.own_names for word in (name, name.lower())]
        found += [clues.function_named(word) for word in words if word not in SWEEP_NAMES]
        return list(filter(None, found))

    def _measure(self, clues: Clues, functions: list[FunctionType]) -> Reading | None:
        """The first of the engine's functions that gives this node's number again."""
        attempts = [clues.method.arguments] if clues.method and clues.method.arguments else []
        attempts += [*_listed(clues), *([*clues.values, x] for x in clues.literals)]
        for function in functions:
            for arguments in filter(clues.can_be_arguments, attempts):
                key = function, *map(type, arguments)
                if key not in self._measured:
                    value = on_floats(function, arguments, self._make_leaf, clues.layout)
                    name = function.__name__.strip("_")
                    self._measured[key] = ForeignOp(name, len(arguments), value)
                for reading in _confirmed(clues, [self._measured[key]], [arguments]):
                    return reading
        return None


def _arrangements(clues: Clues, op: Op) -> Iterator[list[list[Any]]]:
    """Lists of operands to try, in rounds from the likeliest to the least likely."""
    if clues.method and (arguments := clues.method.arguments):
        is_reflected = clues.method.name.startswith("__r")
        yield [arguments[::-1] if is_reflected else arguments]
    yield _listed(clues)
    if len(clues.links.operands) == 2:
        yield [clues.links.operands[::-1]]
    if len(clues.links.operands) == 1:
        (value,) = clues.values
        yield [pair for x in clues.literals for pair in ([value, x], [x, value])]
        yield _with_solved_literal(clues, op)


def _listed(clues: Clues) -> list[list[Any]]:
    """The operands as the node lists them, and whatever else a set of them may have been."""
    operands = clues.links.operands
    if clues.links.ordered:
        return [operands]
    # A set's order changes from run to run, and a picture should not.
    operands = sorted(clues.values, key=lambda x: (label_of(x) or "", clues.layout.data(x)))
    operands += [x for x in clues.links.operands if isinstance(x, Real)]
    return [operands, operands * 2 if len(operands) == 1 else operands[::-1]]


def _with_solved_literal(clues: Clues, op: Op) -> list[list[Any]]:
    """Where a node lists one operand of two, the number that the other must have been."""
    if len(clues.links.operands) != 1:
        return []
    (value,) = clues.values
    x, out = clues.layout.data(value), clues.layout.data(clues.value)
    with suppress(*UNDEFINED):
        if op is ops.ADD:
            return [[value, out - x]]
        if op is ops.SUB:
            return [[value, x - out], [out + x, value]]
        if op is ops.MUL:
            return [[value, out / x]]
        if op is ops.DIV:
            return [[value, x / out], [out * x, value]]
        if op is ops.POW and abs(x) in (0, 1) and clues.links.slopes:
            # 0 and 1 to any power look alike. The slope at 1 is the exponent, and at 0 it is flat.
            return [[value, clues.links.slopes[0] * x / out]] if x else []
        if op is ops.POW:
            return [[value, round(math.log(abs(out)) / math.log(abs(x)), 9)]]
    return []


def _confirmed(clues: Clues, tried: Iterable[Op], arrangements: list[list[Any]]) -> list[Reading]:
    """The readings that give the node's own number."""
    out, readings = clues.layout.data(clues.value), []
    for operands in arrangements:
        numbers = numbers_of(clues, operands)
        for op in tried:
            with suppress(*UNDEFINED):
                if _takes(op, len(numbers)) and _agree(clues, op.value(*numbers), out):
                    readings.append(Reading(op, operands, op.partials_or_nan(out, numbers)))
    return readings


def _choose(clues: Clues, readings: list[Reading]) -> Reading:
    """Numbers can fit twice, as with 2**4 and 4**2. Then the engine's own slopes decide."""
    first = readings[0]
    if all(_same_slopes(clues, _by_operand(first), _by_operand(other)) for other in readings[1:]):
        return first
    agreeing = (reading for reading in readings if _is_claimed(clues, reading))
    return next(agreeing, None) or _on_trust(clues, first.op, first.operands, "unknown op")


def _unknown(clues: Clues) -> Reading:
    operands = _listed(clues)[0]
    name = next(iter(clues.own_names), clues.method.name if clues.method else "op")
    return _on_trust(clues, ForeignOp(name, len(operands)), operands, "unknown op")


def _on_trust(clues: Clues, op: Op, operands: list[Any], doubt: Doubt) -> Reading:
    """A reading with the engine's own slopes, since there is nothing to check them against."""
    keys = list(map(id, operands))
    if (claimed := clues.claimed) is not None:
        slopes = [claimed.get(key, 0.0) / keys.count(key) for key in keys]
        return Reading(op, operands, slopes, doubt)
    out = clues.layout.data(clues.value)
    return Reading(op, operands, op.partials_or_nan(out, numbers_of(clues, operands)), doubt)


def numbers_of(clues: Clues, operands: list[Any]) -> tuple[float, ...]:
    """The number of each operand."""
    return tuple([float(x) if isinstance(x, Real) else clues.layout.data(x) for x in operands])


def _is_claimed(clues: Clues, reading: Reading) -> bool:
    return clues.claimed is not None and _same_slopes(clues, clues.claimed, _by_operand(reading))


def _by_operand(reading: Reading) -> dict[int, float]:
    slopes: dict[int, float] = {}
    for operand, slope in zip(reading.operands, reading.slopes):
        if not isinstance(operand, Real):
            slopes[id(operand)] = slopes.get(id(operand), 0.0) + (slope or 0.0)
    return slopes


def _same_slopes(clues: Clues, these: dict[int, float], those: dict[int, float]) -> bool:
    return all(_agree(clues, slope, those[key]) for key, slope in these.items())


def _agree(clues: Clues, x: float, y: float) -> bool:
    number = getattr(clues.value, clues.layout.number)
    share = FLOAT32_AGREEMENT if getattr(number, "itemsize", 8) < 8 else AGREEMENT
    return math.isclose(x, y, rel_tol=share, abs_tol=ROUNDING) or (x != x and y != y)


def _takes(op: Op, count: int) -> bool:
    return isinstance(op, ForeignOp) or _builtin_takes(op, count)


@lru_cache(maxsize=1024)
def _builtin_takes(op: Op, count: int) -> bool:
    try:
        inspect.signature(op.partials).bind(*range(count + 1))  # the result, and the operands
    except TypeError:
        return False
    return len(op.roles(count)) == count


def _may_be_op(name: str, method: FunctionType, kind: type) -> bool:
    """Whether a method that we have no op for makes a Value, so that it is safe to try."""
    names = method.__code__.co_names
    helpers = [getattr(kind, helper, method.__globals__.get(helper)) for helper in names]
    codes = [x.__code__ for x in (method, *helpers) if type(x) is FunctionType]
    makes_value = any(kind.__name__ in code.co_names for code in codes)
    return makes_value and name[0] != "_" and name not in SWEEP_NAMES and op_named(name) is None
