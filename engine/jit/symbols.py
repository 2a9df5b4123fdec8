"""The stand-ins that a user's function is run on, and what they refuse."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from engine import ops
from engine.op import Op, Real
from engine.value import StandIn, Value

_OURS = tuple(str(Path(__file__).parents[2] / package / "_")[:-1] for package in ("engine", "nn"))


class JitError(TypeError):
    """The function does something that compiled code would not repeat."""


def refuse(problem: str) -> NoReturn:
    """Raise a JitError that quotes the user's line."""
    stack = traceback.extract_stack(sys._getframe())
    line = next((at for at in reversed(stack) if not at.filename.startswith(_OURS)), stack[0])
    raise JitError(f"jit: {problem}\n  {line.filename}, line {line.lineno}: {line.line}")


def refusal(problem: str) -> Callable[..., Any]:
    return lambda *_: refuse(problem)


def _operator(op: Op | str, swap: bool = False) -> Callable[[Any, Real], Real]:
    def method(self: Any, other: Real) -> Real:
        if getattr(other, "ndim", 0):
            return NotImplemented
        return self.record(op, (other, self) if swap else (self, other))

    return method


class Traced(StandIn):
    """A stand-in whose comparisons are recorded too, under the names of their primitives."""

    __slots__ = ()

    # Direct, since those of Scalar look at `.data` first, which a Symbol would take note of.
    __add__, __radd__ = _operator(ops.ADD), _operator(ops.ADD, swap=True)
    __sub__, __rsub__ = _operator(ops.SUB), _operator(ops.SUB, swap=True)
    __mul__, __rmul__ = _operator(ops.MUL), _operator(ops.MUL, swap=True)
    __truediv__, __rtruediv__ = _operator(ops.DIV), _operator(ops.DIV, swap=True)
    __pow__, __rpow__ = _operator(ops.POW), _operator(ops.POW, swap=True)
    __lt__, __gt__ = _operator("<"), _operator("<", swap=True)
    __le__, __ge__ = _operator("<="), _operator("<=", swap=True)
    __eq__, __ne__ = _operator("=="), _operator("!=")

    __float__ = refusal(
        "this needs a float, but the number changes from row to row or step to step. "
        "Use the engine's functions, such as engine.exp(x) for math.exp(x)"
    )
    __index__ = __int__ = refusal(
        "this needs an int, but the number changes from row to row or step to step. "
        "Write engine.take(sequence, index) for sequence[index]"
    )
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __round__ = __floor__ = __ceil__ = refusal(
        "rounding, // and % do not compile. Work the number out first, as a column of the data"
    )
    __invert__ = refusal("~ does not compile. Write the opposite comparison")


class Symbol(Traced):
    """Stands for an entry of a tape. `kind` is what eager code holds there: Value, float..."""

    __slots__ = ("tape", "source", "kind", "label")

    def __init__(self, tape: Any, source: int | Value, kind: type) -> None:
        self.tape, self.source, self.kind = tape, source, kind

    @property
    def ref(self) -> int:
        if type(self.source) is not int:  # a parameter's .data goes on the tape when first used
            self.source = self.tape.record(ops.DETACH, (self.source,)).ref
        return self.source

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # so that isinstance(x, Value) answers as in eager code
        return self.kind

    def record(self, op: Op | str, operands: Sequence[Real]) -> Real:
        return self.tape.record(op, operands)

    def pick(self, sequence: Sequence[Real]) -> Real:
        return self.tape.take(sequence, self)

    def detach(self) -> Real:
        return self.record(ops.DETACH, (self,))

    @property
    def data(self) -> Symbol:  # type: ignore[override]
        return Symbol(self.tape, self.detach().ref, float)

    def __eq__(self, other: object) -> Real:
        both_values = self.kind is Value and isinstance(other, Value)
        return self is other if both_values else super().__eq__(other)

    def __ne__(self, other: object) -> Real:
        both_values = self.kind is Value and isinstance(other, Value)
        return self is not other if both_values else super().__ne__(other)

    def __hash__(self) -> int:
        if self.kind is not Value:
            refuse("a number from the data cannot be a key. Use engine.take(sequence, index)")
        return id(self)

    def _combine(self, op: Op, other: Real) -> Real:
        if not (isinstance(self, bool) and isinstance(other, bool)):
            refuse("& and | compile only between comparisons")
        return Symbol(self.tape, self.record(op, (self, other)).ref, bool)

    def __and__(self, other: Real) -> Real:
        return self._combine(ops.MINIMUM, other)

    def __or__(self, other: Real) -> Real:
        return self._combine(ops.MAXIMUM, other)

    __rand__, __ror__ = __and__, __or__

    __bool__ = refusal(
        "Python's if, and, or, max and min decide once, but this condition changes from row to row "
        "or step to step. Use engine.where(condition, a, b), & and |, or engine.maximum"
    )
    backward = refusal("backward() does not compile. Return the loss, and call it on the mean")
    grad = property(refusal("gradients do not exist yet while the function runs"))

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        return "<a number that jit will compute>"


class Unreadable(Traced):
    """Takes the place of a parameter's `.grad`, which changes at each step of `fit`."""

    record = __bool__ = refusal("a .grad cannot be read inside the function")
