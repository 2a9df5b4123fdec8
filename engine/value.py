"""Value: a number that remembers the op and the operands that made it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from itertools import count
from typing import Any, NoReturn

from engine import backprop, ops
from engine.op import UNDEFINED, Op, Real, as_number

_countdown = count(-1.0, -1.0)  # newer nodes rank lower, so a heap hands them out first
_open_group: ContextVar[group | None] = ContextVar("group", default=None)
_blank = object.__new__


class group:  # lower case, as context managers are
    """`with group("softmax"):` names the nodes made inside, so that pictures can fold them."""

    __slots__ = ("name", "owner", "parent")

    def __init__(self, name: str, owner: Callable[[], object] | None = None) -> None:
        self.name = name
        self.owner = owner  # a weak reference to the module being called, if it is one

    def __enter__(self) -> None:
        self.parent: group | None = _open_group.get()
        _open_group.set(self)

    def __exit__(self, *error: object) -> None:
        _open_group.set(self.parent)


def _operator(op: Op, reflected: bool = False) -> Callable[[Any, Real], Real]:
    """The method for `+`, `*` and their kin: `Value.record`, cut down to two everyday operands."""
    compute = op.value

    def method(left: Any, right: Real) -> Real:
        if type(right) is Value:
            y = right.data
        elif type(right) is float and right == right:
            y = right
        elif type(right) is int:
            y = right = right + 0.0
        elif getattr(right, "ndim", 0):
            return NotImplemented  # a NumPy array, which then applies us to each element
        else:
            return op(right, left) if reflected else op(left, right)
        x = left.data
        if reflected:
            left, right = right, left
            x, y = y, x
        try:
            data = compute(x, y)
        except (TypeError, *UNDEFINED):
            data = None
        if type(data) is not float:
            return op(left, right)  # the long way converts the numbers, or explains the error
        node = _blank(Value)
        node.data = data
        node.grad = 0.0
        node.label = None
        node._mark = None
        node.op = op
        node.rank = next(_countdown)
        node.group = _open_group.get()
        node._left = left
        node._right = right
        node._x = x
        node._y = y
        return node

    return method


def _method(op: Op) -> Callable[[Any], Real]:
    def method(self: Scalar) -> Real:
        if type(self) is Value and type(self.data) is float:
            inputs = (self.data,)
            return make_node(op.evaluate(inputs), op, (self,), inputs)
        return self.record(op, (self,))

    method.__doc__ = f"{op.name} of this value, as a new node."
    return method


class Scalar:
    """The syntax of a number. Each operator and method hands its op to `record`."""

    __slots__ = ()

    def record(self, op: Op, operands: Sequence[Real]) -> Real:
        """Apply `op` to `operands`, of which this is one."""
        raise NotImplementedError

    __add__, __radd__ = _operator(ops.ADD), _operator(ops.ADD, reflected=True)
    __sub__, __rsub__ = _operator(ops.SUB), _operator(ops.SUB, reflected=True)
    __mul__, __rmul__ = _operator(ops.MUL), _operator(ops.MUL, reflected=True)
    __truediv__, __rtruediv__ = _operator(ops.DIV), _operator(ops.DIV, reflected=True)
    __pow__, __rpow__ = _operator(ops.POW), _operator(ops.POW, reflected=True)
    __neg__, __abs__ = _method(ops.NEG), _method(ops.ABS)
    exp, log, sqrt = _method(ops.exp), _method(ops.log), _method(ops.sqrt)
    tanh, sigmoid, relu = _method(ops.tanh), _method(ops.sigmoid), _method(ops.relu)
    sin, cos = _method(ops.sin), _method(ops.cos)

    def __pos__(self) -> Real:
        """The value itself. NumPy's var and std ask for it as `conjugate`."""
        return self

    conjugate = __pos__


class StandIn(Scalar):
    """The hook for the stepper and the compiler: takes a number's place, and is told its ops."""

    __slots__ = ()
    data = None  # so the operators take the long way, to `record`


class Value(Scalar):
    """A float64 in a computation graph: `.data` is the number, `.grad` its gradient.

    `Value(2.0)` makes a leaf. Every other node is made by an op, and keeps its `op`, its
    `operands`, and its `inputs`: the numbers that the operands held at that moment.
    """

    # An operator keeps its operands in _left and _right and their numbers in _x and _y, which
    # saves two tuples a node. Other nodes keep tuples in _left and _x, and None in _right.
    __slots__ = (
        "data", "grad", "label", "op", "rank", "group",
        "_left", "_right", "_x", "_y", "_mark", "_saved",
    )  # fmt: skip
    data: float
    grad: float
    label: str | None
    op: Any
    rank: float
    group: group | None
    _left: Any
    _right: Any
    _x: Any
    _y: Any
    _mark: object
    _saved: Real

    def __init__(self, data: Real, label: str | None = None) -> None:
        if not (type(data) is float and data == data or isinstance(data, StandIn)):
            data = as_number(data)
        self.data = data
        self.grad = 0.0
        self.label = label
        self.op = self.group = self._right = self._mark = None
        self.rank = 0.0
        self._left = self._x = ()

    def record(self, op: Op, operands: Sequence[Real]) -> Real:
        inputs, converted = [], False
        for operand in operands:
            if type(operand) is Value and type(number := operand.data) is float:
                inputs.append(number)
            elif type(operand) is float and operand == operand:
                inputs.append(operand)
            else:
                number = operand.data if isinstance(operand, Value) else operand
                if isinstance(number, StandIn):
                    return number.record(op, operands)
                inputs.append(as_number(number))
                converted = True
        if converted:
            operands = tuple(x if isinstance(x, Value) else n for x, n in zip(operands, inputs))
        return make_node(op.evaluate(inputs), op, operands, tuple(inputs))

    @property
    def operands(self) -> tuple[Real, ...]:
        """What the op was applied to: Values, and plain floats for the constants."""
        return tuple(self._left) if self._right is None else (self._left, self._right)

    @property
    def inputs(self) -> tuple[float, ...]:
        """The numbers that the operands held when this node was made."""
        return tuple(self._x) if self._right is None else (self._x, self._y)

    backward = backprop.backward

    def detach(self) -> Real:
        """The same number as a constant: no gradient flows into it or through it."""
        if isinstance(self.data, StandIn):
            return self.record(ops.DETACH, (self,))
        return self.constant(self.data)

    @staticmethod
    def constant(number: float) -> Value:
        """A Value that ends the sweep as a leaf does, but gets no gradient."""
        node = make_node(number, ops.DETACH, (float(number),), (float(number),))
        node.rank = 0.0
        return node

    def pick(self, sequence: Sequence[Real]) -> Real:
        """This value's part in `take(sequence, self)`."""
        return ops.take(sequence, self.data)

    def __float__(self) -> NoReturn:
        raise TypeError(
            "turning a Value into a float would cut it out of the graph: "
            "write v.exp() for math.exp(v), or v.data if you want only the number"
        )

    def __bool__(self) -> bool:
        return bool(self.data)

    def __lt__(self, other: Real) -> Real:
        return self.data < other

    def __le__(self, other: Real) -> Real:
        return self.data <= other

    def __gt__(self, other: Real) -> Real:
        return self.data > other

    def __ge__(self, other: Real) -> Real:
        return self.data >= other

    def __eq__(self, other: object) -> Real:
        return self is other if isinstance(other, Value) else self.data == other

    def __ne__(self, other: object) -> Real:
        return self is not other if isinstance(other, Value) else self.data != other

    __hash__ = object.__hash__

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        made_by = f", op={self.op.name!r}" if self.op else ""
        label = f", label={self.label!r}" if self.label is not None else ""
        return f"Value(data={self.data!r}, grad={self.grad!r}{made_by}{label})"

    def __reduce_ex__(self, protocol: object) -> Any:
        """Pickle and copy a graph as a flat list, since they would recurse over a nested one."""
        if self.rank == 0.0:
            return super().__reduce_ex__(2)
        inner = [node for node in backprop.nodes(self) if node.rank != 0.0]
        place = {node: index for index, node in enumerate(inner)}
        rows = [
            (n.data, n.grad, n.label, n.op, [place.get(x, x) for x in n.operands], n.inputs)
            for n in inner
        ]
        return _rebuild, (rows,)


def rank_now() -> float:
    """A rank between those of the nodes made so far and those still to come."""
    return next(_countdown)


def computed_before(value: Value, rank: float) -> bool:
    """Whether this is an inner node that was made before `rank_now()` gave `rank`."""
    return rank < value.rank < 0


def make_node(data: Real, op: Op, operands: Sequence[Real], inputs: Sequence[Real]) -> Value:
    """A node for a result that has been computed already."""
    node = _blank(Value)
    node.data = data
    node.grad = 0.0
    node.label = node._mark = node._right = None
    node.op = op
    node.rank = next(_countdown)
    node.group = _open_group.get()
    node._left, node._x = operands, inputs
    return node


def _rebuild(rows: list[Any]) -> Value:
    made: list[Value] = []
    for data, gradient, label, op, operands, inputs in rows:
        node = make_node(
            data, op, tuple(made[x] if type(x) is int else x for x in operands), inputs
        )
        node.grad, node.label = gradient, label
        made.append(node)
    return made[-1]
