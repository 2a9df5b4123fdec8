"""The stand-ins that a user's function is run on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine import ops
from engine.jit.standins import Unknown, refusal, refuse
from engine.op import Op, Real
from engine.support.standin import StandIn
from engine.value import Value

TRUTHS = (bool, np.bool_)


class Symbol(Unknown):
    """Stands for a node of the tape. `kind` is what eager code holds there: Value, float...

    A symbol that is `pending` says how to compute it, and gets its node when it is first used.
    """

    __slots__ = ("recorder", "kind", "node", "pending", "label")

    def __init__(self, recorder: Any, kind: type, node: int | None, pending: Any = None) -> None:
        self.recorder, self.kind, self.node, self.pending = recorder, kind, node, pending

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # so that isinstance(x, Value) answers as in eager code
        return self.kind

    def record(self, op: Op | str, operands: Sequence[Real]) -> Real:
        return self.recorder.record(op, operands)

    def pick(self, sequence: Sequence[Real]) -> Real:
        return self.recorder.take(sequence, self)

    def detach(self) -> Symbol:
        return Symbol(self.recorder, self.kind, None, self)

    @property
    def data(self) -> Symbol:
        return Symbol(self.recorder, float, None, self)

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
        if not (isinstance(self, TRUTHS) and isinstance(other, TRUTHS)):
            refuse("& and | compile only between comparisons")
        result = self.record(op, (self, other))
        result.kind = bool if kind_of((self, other)) is float else np.bool_
        return result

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


def _as_numpy_calls_it(op: Op) -> Any:
    """np.exp(x) calls x.exp(), and gives one of NumPy's numbers unless x is a Value."""

    def method(self: Symbol) -> Real:
        result = self.record(op, (self,))
        result.kind = Value if self.kind is Value else np.float64
        return result

    return method


for _name in ops.OPS.keys() & vars(StandIn).keys():
    setattr(Symbol, _name, _as_numpy_calls_it(ops.OPS[_name]))


def kind_of(operands: Sequence[Real]) -> type:
    """What eager code gets from arithmetic on these."""
    kind: type = float
    for operand in operands:
        own = operand.kind if type(operand) is Symbol else type(operand)
        if issubclass(own, Value):
            return Value
        if issubclass(own, np.generic):
            kind = np.float64
    return kind
