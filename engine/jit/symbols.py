"""The stand-ins that a user's function is run on, and what they refuse."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn

from engine import ops
from engine.op import Op, Real
from engine.support.standin import StandIn
from engine.value import Value

_LIBRARIES = ("engine", "nn", "numpy")
_refused: ContextVar[list[JitError]] = ContextVar("refused")


class JitError(TypeError):
    """The function does something that compiled code would not repeat."""


def refuse(problem: str) -> NoReturn:
    """Raise a JitError that quotes the user's line."""
    frame: Any = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame = frame.f_back
    [line] = traceback.extract_stack(frame, limit=1)
    error = JitError(f"jit: {problem}\n  {line.filename}, line {line.lineno}: {line.line}")
    _refused.get([]).append(error)
    raise error


@contextmanager
def refusals_stand() -> Iterator[None]:
    """Raise a refusal even if the function catches it: eager code would not take that path."""
    refused: list[JitError] = []
    token = _refused.set(refused)
    try:
        yield
    finally:
        _refused.reset(token)
    if refused:
        raise refused[0]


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
    def data(self) -> Symbol:
        return Symbol(self.tape, self.detach().ref, float)

    def __eq__(self, other: object) -> Real:
        return super().__eq__(self._comparable(other))

    def __ne__(self, other: object) -> Real:
        return super().__ne__(self._comparable(other))

    def _comparable(self, other: object) -> object:
        if self.kind is Value and isinstance(other, Value):
            refuse("== between Values asks if they are one object. Compare their .data")
        return other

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
    """Takes the place of a parameter's `.grad` or the optimiser's `.steps`, which `fit` changes."""

    record = __bool__ = refusal(
        "a .grad cannot be read inside the function, nor the optimiser's .steps"
    )
