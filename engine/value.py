"""Value: a number that remembers how it was computed. Start reading the engine here."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import count
from math import isnan
from operator import attrgetter
from typing import Any, NoReturn

from engine import backprop, ops
from engine.op import UNDEFINED, Op, Real
from engine.support import errors, groups, replay, unusual  # none is needed to follow backprop

next_serial = count().__next__  # gives 0, then 1, then 2...


class Value:
    """A number in a computation graph: `.data` is the number, and `.grad` is its gradient.

    `Value(2.0)` makes a leaf: an input or a weight, which was not computed from anything.
    Arithmetic on Values makes the other nodes, which are the subclasses further down.
    """

    __slots__ = ("data", "grad", "label", "serial", "group", "source")  # smaller than a __dict__

    # How the node was computed. These are a leaf's answers, which the subclasses override.
    op: Any = None  # for c = a * b, it is ops.MUL; a leaf has none
    operands: tuple[Real, ...] = ()  # (a, b), like micrograd's _prev; for a * 2, it is (a, 2.0)
    inputs: tuple[float, ...] = ()  # (a.data, b.data), as they were when c was computed
    is_leaf = True
    is_constant = False
    group: groups.group | None
    source: Any

    def __init__(self, data: Real, label: str | None = None) -> None:
        self._start(unusual.leaf_number(data))  # as a float: 2 becomes 2.0, and "2" is refused
        if label is not None:
            self.label = errors.checked_label(label)

    def _start(self, data: float) -> None:
        """Fill in what every node has."""
        self.data = data
        self.grad = 0.0
        self.label = None
        self.serial = next_serial()  # backprop visits the nodes from the newest to the oldest
        # Where in the program it is being made. Only draw() and its kin need to know.
        self.group = groups.open_group.get()
        locate = groups.tracer.get()
        self.source = locate(self) if locate else None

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

    # An op is an object that can be called: Op.__call__ passes it on to `record`, below.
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
    def __bool__(self) -> bool: return bool(self.data)
    def __float__(self) -> NoReturn: raise errors.cut_by_float()  # it would lose the gradient
    def __pos__(self) -> Value: return self
    def conjugate(self) -> Value: return self  # NumPy's var and std call it
    __hash__ = object.__hash__
    # fmt: on

    def __eq__(self, other: Real) -> Real:
        return self is other if isinstance(other, Value) else self.data == other

    def __ne__(self, other: Real) -> Real:
        return self is not other if isinstance(other, Value) else self.data != other

    def backward(self) -> None:
        """Put the derivative of this result into the `.grad` of each Value that went into it.

        A leaf's `.grad` is added to, so that several losses can add up in one weight. Any other
        node's is replaced, so that a second call does not pass the first one's gradient on again.
        If a leaf's gradient is not finite, this raises an ArithmeticError and changes nothing.
        """
        backprop.backward(backprop.nodes(self))

    def backward_step(self) -> None:
        """Add this one node's share of its `.grad` to its operands' `.grad`: backprop by hand."""
        replay.backward_step(self)

    def partials(self) -> Sequence[Real]:
        """The derivative of this node by each of its operands: (b.data, a.data) for a * b."""
        return self.op.partials_or_nan(self.data, self.inputs) if self.inputs else ()

    def edges(self) -> Iterable[tuple[Real, Real]]:
        """Each operand beside the derivative by it: (a, b.data) and (b, a.data) for a * b."""
        return zip(self.operands, self.partials())

    def detach(self) -> Real:
        """The same number as a constant: no gradient flows into it or through it."""
        return Constant(self.data) if type(self.data) is float else unusual.detach(self)

    def record(self, op: Op, operands: tuple[Real, ...]) -> Real:
        """Make the node for `op` on `operands`, this Value among them. a * b takes a short cut."""
        inputs = []
        for operand in operands:
            if isinstance(operand, Value) and type(number := operand.data) is float:
                inputs.append(number)
            elif type(operand) is float and not isnan(operand):
                inputs.append(operand)
            else:  # an int, say, which is turned into a float before we come back here
                return unusual.apply(op, operands)
        return Node(op, op.evaluate(inputs), operands, tuple(inputs))

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        made_by = f", op={self.op.name!r}" if self.op else ""
        label = f", label={self.label!r}" if self.label is not None else ""
        return f"Value(data={self.data!r}, grad={self.grad!r}{made_by}{label})"


class Node(Value):
    """The result of an op."""

    __slots__ = ("op", "operands", "inputs")
    is_leaf = False

    def __init__(self, op: Op, data: float, operands: Any, inputs: Any) -> None:
        self._start(data)
        self.op, self.operands, self.inputs = op, operands, inputs


class Constant(Value):
    """A number that has been cut loose from its graph. Unlike a leaf, it gets no gradient."""

    __slots__ = ()
    op = ops.DETACH
    is_leaf, is_constant = False, True

    def __init__(self, data: float) -> None:
        self._start(data)


# Most nodes come from + - * / or **, so those have a short cut, which halves their time and their
# memory. `binary` does what `Value.record` does, and Binary is a Node without the two tuples.


def binary(op: Op, left: Real, right: Real) -> Real:
    """Make the node for `left op right`."""
    if isinstance(left, Value):
        x = left.data
    else:
        x = left = unusual.literal(left)  # the 2 in 2 * b becomes 2.0
    if isinstance(right, Value):
        y = right.data
    else:
        y = right = unusual.literal(right)
    if type(x) is not float or type(y) is not float:  # a NumPy array, say
        return unusual.operate(op, (left, right))
    try:
        return Binary(op, op.value(x, y), left, right, x, y)
    except UNDEFINED:  # as for 1 / 0. The long way raises an error that explains it
        return op(left, right)


class Binary(Value):
    """The result of an op on `left` and `right`, which held the numbers `x` and `y`."""

    __slots__ = ("op", "left", "right", "x", "y")
    is_leaf = False
    operands: Any = property(attrgetter("left", "right"))  # reading it gives (left, right)
    inputs: Any = property(attrgetter("x", "y"))

    def __init__(self, op: Op, data: float, left: Real, right: Real, x: float, y: float) -> None:
        self._start(data)
        self.op, self.left, self.right = op, left, right
        self.x, self.y = x, y

    def edges(self) -> Iterable[tuple[Real, Real]]:
        """Each operand beside the derivative by it. The rules of these five ops never raise."""
        by_left, by_right = self.op.partials(self.data, self.x, self.y)
        return (self.left, by_left), (self.right, by_right)
