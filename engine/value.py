"""Value: a number that remembers how it was computed. Start reading the engine here."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from math import isnan
from typing import Any, NoReturn

from engine import backprop, ops
from engine.op import Op, Real
from engine.support import errors, replay, unusual
from engine.support.groups import open_group, tracer

next_serial = count().__next__  # gives 0, then 1, then 2...


class Value:
    """A number in a computation graph: `.data` is the number, and `.grad` is its gradient.

    `Value(2.0)` makes a leaf: an input or a weight, which was not computed from anything.
    Arithmetic on Values makes the other nodes, which are the subclasses further down.
    """

    __slots__ = ("data", "grad", "label", "serial", "group", "source")  # smaller than a __dict__

    # How the node was computed. A leaf was not, so it has none of these.
    op: Any = None  # for c = a * b, this is ops.MUL
    operands: tuple[Real, ...] = ()  # (a, b), like micrograd's _prev. A literal stays a float
    inputs: tuple[float, ...] = ()  # (a.data, b.data), as they were when c was computed
    is_leaf = True
    is_constant = False

    def __init__(self, data: Real, label: str | None = None) -> None:
        self._start(unusual.leaf_number(data))
        if label is not None:
            self.label = errors.checked_label(label)

    def _start(self, data: float) -> None:
        """Fill in what every node has."""
        self.data = data
        self.grad = 0.0
        self.label = None
        self.serial = next_serial()  # backprop visits the nodes from the newest to the oldest
        # Backprop needs neither of these two. They tell pictures where the node was made.
        self.group = open_group.get()
        self.source = locate(self) if (locate := tracer.get()) else None

    # Python turns a * b into a.__mul__(b), and 2 * b into b.__rmul__(2).
    # fmt: off
    def __add__(self, other: Real) -> Real: return binary(ops.ADD, self, other)
    def __sub__(self, other: Real) -> Real: return binary(ops.SUB, self, other)
    def __mul__(self, other: Real) -> Real: return binary(ops.MUL, self, other)
    def __truediv__(self, other: Real) -> Real: return binary(ops.DIV, self, other)
    def __pow__(self, other: Real) -> Real: return binary(ops.POW, self, other)
    def __radd__(self, other: Real) -> Real: return binary(ops.ADD, other, self)
    def __rsub__(self, other: Real) -> Real: return binary(ops.SUB, other, self)
    def __rmul__(self, other: Real) -> Real: return binary(ops.MUL, other, self)
    def __rtruediv__(self, other: Real) -> Real: return binary(ops.DIV, other, self)
    def __rpow__(self, other: Real) -> Real: return binary(ops.POW, other, self)

    # Calling an op on a Value leads to `record`, below.
    def __neg__(self) -> Real: return ops.NEG(self)
    def __abs__(self) -> Real: return ops.ABS(self)
    def exp(self) -> Real: return ops.exp(self)
    def log(self) -> Real: return ops.log(self)
    def log1p(self) -> Real: return ops.log1p(self)
    def sqrt(self) -> Real: return ops.sqrt(self)
    def sin(self) -> Real: return ops.sin(self)
    def cos(self) -> Real: return ops.cos(self)
    def tan(self) -> Real: return ops.tan(self)
    def atan(self) -> Real: return ops.atan(self)
    def erf(self) -> Real: return ops.erf(self)
    def tanh(self) -> Real: return ops.tanh(self)
    def sigmoid(self) -> Real: return ops.sigmoid(self)
    def relu(self) -> Real: return ops.relu(self)

    # These make no node. Two Values are equal only if they are one object, so they can be keys.
    def __lt__(self, other: Real) -> Real: return self.data < other
    def __le__(self, other: Real) -> Real: return self.data <= other
    def __gt__(self, other: Real) -> Real: return self.data > other
    def __ge__(self, other: Real) -> Real: return self.data >= other
    def __eq__(self, x: Real) -> Real: return self is x if isinstance(x, Value) else self.data == x
    def __ne__(self, x: Real) -> Real: return self is not x if isinstance(x, Value) else self.data != x  # noqa: E501
    def __bool__(self) -> bool: return bool(self.data)
    def __float__(self) -> NoReturn: raise errors.cut_by_float()
    def __pos__(self) -> Value: return self
    def conjugate(self) -> Value: return self  # NumPy's var and std call it
    __hash__ = object.__hash__
    # fmt: on

    def backward(self) -> None:
        """Put the derivative of this result into the `.grad` of each Value that went into it.

        A leaf's `.grad` is added to, and any other node's is replaced. If the result or a leaf's
        gradient is not finite, this raises an ArithmeticError and changes nothing.
        """
        backprop.backward(backprop.nodes(self))

    def backward_step(self) -> None:
        """Add this one node's share of its `.grad` to its operands' `.grad`: backprop by hand."""
        replay.backward_step(self)

    def partials(self) -> Sequence[Real]:
        """The derivative of this node by each of its operands: (b.data, a.data) for a * b."""
        return self.op.partials_or_nan(self.data, self.inputs) if self.inputs else ()

    def detach(self) -> Real:
        """The same number as a constant: no gradient flows into it or through it."""
        return Constant(self.data) if type(self.data) is float else unusual.detach(self)

    def record(self, op: Op, operands: tuple[Real, ...]) -> Real:
        """Make the node for `op` applied to `operands`, of which this Value is one."""
        inputs = []
        for operand in operands:
            if isinstance(operand, Value) and type(number := operand.data) is float:
                inputs.append(number)
            elif type(operand) is float and not isnan(operand):
                inputs.append(operand)
            else:
                return unusual.apply(op, operands)
        return Node(op, op.evaluate(inputs), operands, tuple(inputs))

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        made_by = f", op={self.op.name!r}" if self.op else ""
        label = f", label={self.label!r}" if self.label is not None else ""
        return f"Value(data={self.data!r}, grad={self.grad!r}{made_by}{label})"


def binary(op: Op, left: Real, right: Real) -> Real:
    """Make the node for `left op right`. This is `Value.record` for exactly two operands."""
    x = left.data if isinstance(left, Value) else (left := unusual.literal(left))
    y = right.data if isinstance(right, Value) else (right := unusual.literal(right))
    if type(x) is not float or type(y) is not float:  # an array, say: skip this on a first reading
        return unusual.operate(op, (left, right))
    node: Any = object.__new__(Binary)
    node._start(op.evaluate((x, y)))
    node.op = op
    node.left, node.right = left, right
    node.x, node.y = x, y
    return node


class Node(Value):
    """The result of an op."""

    __slots__ = ("op", "operands", "inputs")
    is_leaf = False

    def __init__(self, op: Op, data: float, operands: Any, inputs: Any) -> None:
        self._start(data)
        self.op, self.operands, self.inputs = op, operands, inputs


class Binary(Value):
    """The result of + - * / or **. It is a Node without the two tuples, which is twice as fast."""

    __slots__ = ("op", "left", "right", "x", "y")
    x: float
    y: float
    is_leaf = False
    operands: Any = property(lambda self: (self.left, self.right))
    inputs: Any = property(lambda self: (self.x, self.y))

    def partials(self) -> Any:
        """The derivative by each operand. The rules of these five ops never raise."""
        return self.op.partials(self.data, self.x, self.y)


class Constant(Value):
    """A number that has been cut loose from its graph. Unlike a leaf, it gets no gradient."""

    __slots__ = ()
    op = ops.DETACH
    is_leaf, is_constant = False, True

    def __init__(self, data: float) -> None:
        self._start(data)
