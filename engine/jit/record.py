"""Recording: run a function once on stand-ins, and list the ops that it applies."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from engine import ops
from engine.jit.columns import Columns
from engine.jit.randomness import generator_states
from engine.jit.symbols import JitError, Symbol, Unreadable, refuse
from engine.jit.terms import fingerprint
from engine.op import Op, Real, as_number
from engine.value import Value

MAX_OPS, MAX_OPERANDS = 100_000, 2_000_000

# An entry is an op or a comparison with the entries that it reads, or one of these:
#   ("column", k)   the k-th number of the row      ("literal", x)        an exponent to build in
#   ("input", k)    the k-th of `Tape.inputs`       ("take", i, *table)   from a table of inputs
Entry = tuple[Any, ...]


class Tape:
    """What a function did to one row. The numbers are kept apart, so that code can be reused."""

    def __init__(self, parameters: Sequence[Value] | None) -> None:
        self.entries: list[Entry] = []
        self.inputs: list[Value | float] = []  # the same for every row
        self.results: list[int] = []
        self.returned: type = Value
        self.user_ops: dict[Op, object] = {}
        self.open = True
        self._parameters = parameters
        self._moving = set(parameters or ())
        self._started = (Value(0.0) + 0.0).rank
        self._refs: dict[Value, int] = {}
        self._ops = self._operands = 0

    def add(self, *entry: Any) -> int:
        self.entries.append(entry)
        return len(self.entries) - 1

    def ref(self, operand: Real) -> int:
        """The entry that holds an operand."""
        if type(operand) is Symbol:
            if operand.tape is not self or not self.open:
                refuse("this number was kept from an earlier call. Compute it inside the function")
            return operand.ref
        if not isinstance(operand, Value):
            if type(operand) is Unreadable:
                operand.record()
            self.inputs.append(as_number(operand))
            return self.add("input", len(self.inputs) - 1)
        if operand not in self._refs:
            self._refs[operand] = self._first_use(operand)
        return self._refs[operand]

    def _first_use(self, value: Value) -> int:
        data: Any = value.data
        if type(data) is Symbol and value not in self._moving:  # as in Value(x), x from the row
            if data.kind is Value:
                raise TypeError("expected a real number, got a Value. Use the Value as it is")
            return self.ref(data)
        if self._parameters is not None and self._started < value.rank < 0:
            refuse(
                f"{value!r} was computed outside the function, so it would not follow the "
                "parameters. Compute it inside, or detach() it"
            )
        self.inputs.append(value)
        return self.add("input", len(self.inputs) - 1)

    def record(self, op: Op | str, operands: Sequence[Real]) -> Symbol:
        self._count(len(operands))
        if op is ops.POW and type(operands[1]) in (int, float) and operands[1] in _SIMPLE_POWERS:
            refs = [self.ref(operands[0]), self.add("literal", float(operands[1]))]
        else:
            refs = list(map(self.ref, operands))
        if isinstance(op, str):
            return Symbol(self, self.add(op, *refs), bool)
        if not isinstance(op, ops.Builtin) and op not in self.user_ops:
            self.user_ops[op] = fingerprint(op, len(operands))
        return Symbol(self, self.add(op, *refs), _kind(operands))

    def take(self, sequence: Sequence[Real], index: Symbol) -> Real:
        items = list(sequence)
        if not items:
            raise IndexError("take got an empty sequence")
        if all(hasattr(item, "__len__") and not isinstance(item, str) for item in items):
            if len(set(map(len, items))) > 1:
                refuse("take needs rows of one length")
            return [self.take(column, index) for column in zip(*items)]
        self._count(len(items))
        if any(type(item) is Symbol for item in items):
            return self._take_computed(items, index)
        refs = list(map(self.ref, items))
        if any(self.entries[ref][0] != "input" for ref in refs):
            return self._take_computed(items, index)
        return Symbol(self, self.add("take", self.ref(index), *refs), _kind(items))

    def _take_computed(self, items: list[Real], index: Symbol) -> Real:
        position = self.take(range(len(items)), index)  # which checks the index
        return ops.sum(ops.where(position == place, item, 0.0) for place, item in enumerate(items))

    def _count(self, operands: int) -> None:
        self._ops += 1
        self._operands += operands
        if self._ops > MAX_OPS or self._operands > MAX_OPERANDS:
            refuse(
                f"one row takes over {MAX_OPS:,} ops or {MAX_OPERANDS:,} operands. "
                "Pass the data as columns, and use engine.dot for sums of products"
            )

    def shape(self) -> object:
        """Equal for two tapes exactly if the same machine code serves both."""
        entries = self.entries
        if self.user_ops:
            entries = [(self.user_ops.get(op, op), *refs) for op, *refs in entries]
        return tuple(entries), tuple(self.results)

    def numbers(self) -> list[float]:
        return [as_number(x.data) if isinstance(x, Value) else x for x in self.inputs]


_SIMPLE_POWERS = {0.5, -0.5, *range(-16, 17)}


def _kind(operands: Sequence[Real]) -> type:
    return Value if any(isinstance(operand, Value) for operand in operands) else float


def record(
    function: Callable[..., Real], columns: Columns, parameters: Sequence[Value] | None = None
) -> Tape:
    """The tape of `function` on a row of `columns`. `parameters` are Values that are to move."""
    states = generator_states(function)
    first, second = (_record_once(function, columns, parameters) for _ in range(2))
    same = first.shape() == second.shape() and first.numbers() == second.numbers()
    if not same or generator_states(function) != states:
        code = getattr(function, "__code__", None)
        place = f"\n  {code.co_filename}, line {code.co_firstlineno}" if code else ""
        raise JitError(
            "jit: the function draws random numbers, or does something else at each call, and "
            f"compiled code would repeat one call. Draw them first, as a column of the data{place}"
        )
    return first


def _record_once(
    function: Callable[..., Real], columns: Columns, parameters: Sequence[Value] | None
) -> Tape:
    tape = Tape(parameters)
    row = columns.arrange(lambda place, kind: Symbol(tape, tape.add("column", place), kind))
    with _standing_in(tape, parameters or ()):
        result = function(*row)
        if isinstance(result, (list, tuple)):
            tape.returned, tape.results = list, list(map(tape.ref, result))
        else:
            tape.returned, tape.results = _kind([result]), [tape.ref(result)]
    tape.open = False
    return tape


@contextmanager
def _standing_in(tape: Tape, parameters: Sequence[Any]) -> Iterator[None]:
    """Give the parameters stand-ins for numbers, so that no use of one is frozen."""
    saved = [(parameter.data, parameter.grad) for parameter in parameters]
    stand_ins = [(Symbol(tape, parameter, float), Unreadable()) for parameter in parameters]
    try:
        for parameter, stand_in in zip(parameters, stand_ins):
            parameter.data, parameter.grad = stand_in
        yield
        if any(p.data is not d or p.grad is not g for p, (d, g) in zip(parameters, stand_ins)):
            refuse("the function changes a parameter. Leave that to the optimiser")
    finally:
        for parameter, numbers in zip(parameters, saved):
            parameter.data, parameter.grad = numbers
