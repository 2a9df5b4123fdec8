"""The core's one hook for its tools: an object that takes a number's place and is told its ops.

The stepper runs a rule on stand-ins to get its formula, and the compiler to get its code. A
stand-in can be an operand, or the `.data` of a Value. Either way, the op goes to its `record`.
"""

from collections.abc import Callable, Sequence

from engine import ops
from engine.op import Op, Real
from engine.support.numbers import is_array


def operator(op: Op, reflected: bool = False) -> Callable[[Real, Real], Real]:
    """The method behind `self op other`, or behind `other op self` if it is reflected."""

    def method(self: Real, other: Real) -> Real:
        if is_array(other):
            return NotImplemented  # the array then applies us to each of its elements
        return self.record(op, (other, self) if reflected else (self, other))

    return method


def _method(op: Op) -> Callable[[Real], Real]:
    return lambda self: self.record(op, (self,))


class StandIn:
    """Has the operators and the op methods of a Value. A subclass says what they do."""

    __slots__ = ()

    def record(self, op: Op, operands: Sequence[Real]) -> Real:
        """The outcome of `op` on `operands`, of which this is one."""
        raise NotImplementedError

    def pick(self, sequence: Sequence[Real]) -> Real:
        """The outcome of `take(sequence, self)`."""
        raise TypeError("this stand-in cannot be an index")

    __add__, __radd__ = operator(ops.ADD), operator(ops.ADD, reflected=True)
    __sub__, __rsub__ = operator(ops.SUB), operator(ops.SUB, reflected=True)
    __mul__, __rmul__ = operator(ops.MUL), operator(ops.MUL, reflected=True)
    __truediv__, __rtruediv__ = operator(ops.DIV), operator(ops.DIV, reflected=True)
    __pow__, __rpow__ = operator(ops.POW), operator(ops.POW, reflected=True)
    __neg__, __abs__ = _method(ops.NEG), _method(ops.ABS)

    def __pos__(self) -> Real:
        return self

    conjugate = __pos__  # NumPy's var and std call it


# An op that is a function of `engine`, such as exp, is a method too. A new one needs no edit here.
for _name, _op in ops.OPS.items():
    if getattr(ops, _name, None) is _op:
        setattr(StandIn, _name, _method(_op))
