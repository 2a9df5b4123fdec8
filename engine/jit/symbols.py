"""The stand-ins that a user's function is run on, and what they refuse."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine import ops
from engine.jit.standins import Unknown, refusal, refuse
from engine.op import Op, Real
from engine.value import Value


class Symbol(Unknown):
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
        if not (isinstance(self, (bool, np.bool_)) and isinstance(other, (bool, np.bool_))):
            refuse("& and | compile only between comparisons")
        return Symbol(self.tape, self.record(op, (self, other)).ref, self.kind)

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
