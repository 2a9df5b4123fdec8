"""Recording: run a function once on stand-ins, and list the ops that it applies."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from engine import ops
from engine.jit.columns import Columns, like
from engine.jit.recording.snapshot import Snapshot
from engine.jit.recording.watch import watching
from engine.jit.standins import JitError, Unreadable, refusals_stand, refuse
from engine.jit.symbols import Symbol
from engine.jit.terms import fingerprint
from engine.op import Op, Real
from engine.support.numbers import as_number
from engine.value import Value

MAX_OPS, MAX_OPERANDS = 100_000, 2_000_000
_SIMPLE_POWERS = {0.5, -0.5, *range(-16, 17)}
_CONTAINERS = (list, tuple, np.ndarray)

# An entry is an op or a comparison with the refs that it reads, or one of
#   ("column", k)   the k-th number of the row      ("literal", x)   an exponent to build in
#   ("take", index, *table)   a choice among inputs
# A ref from 0 up is an entry. Inputs are too many to have entries: the k-th has the ref ~k.
Entry = tuple[Any, ...]


class Tape:
    """What a function did to one row. The numbers are kept apart, so that code can be reused."""

    def __init__(self, moving: Collection[Value] | None) -> None:
        self.entries: list[Entry] = []
        self.inputs: list[Value | float] = []  # the same for every row
        self.results: list[int] = []
        self.returned: type = Value
        self.user_ops: dict[Op, object] = {}
        self.open = True
        self._moving = moving
        self._refs: dict[Value, int] = {}
        self._held: list[Real] = []  # the .data of each of those when it was first used
        self._ops = self._operands = 0

    def add(self, *entry: Any) -> int:
        self.entries.append(entry)
        return len(self.entries) - 1

    def ref(self, operand: Real) -> int:
        """The entry or the input that holds an operand."""
        if type(operand) is Symbol:
            if operand.tape is not self or not self.open:
                refuse("this number belongs to another jitted call. Compute it inside the function")
            return operand.ref
        if isinstance(operand, Value):
            return self._refs.get(operand) or self._first_use(operand)
        if type(operand) is Unreadable:
            operand.record()
        self.inputs.append(as_number(operand))
        return -len(self.inputs)

    def _first_use(self, value: Value) -> int:
        data: Any = value.data
        if type(data) is Symbol and value not in (self._moving or ()):  # as in Value(x)
            if data.kind is Value:
                raise TypeError("expected a real number, got a Value. Use the Value as it is")
            return self.ref(data)
        self.inputs.append(value)
        self._held.append(data if value not in (self._moving or ()) else None)
        self._refs[value] = -len(self.inputs)
        return -len(self.inputs)

    def close(self) -> None:
        self.open = False
        if any(
            data is not None and value.data is not data
            for value, data in zip(self._refs, self._held)
        ):
            refuse("the function changes the .data of a Value that it has used. Make a new Value")

    def record(self, op: Op | str, operands: Sequence[Real]) -> Symbol:
        self._count(len(operands))
        if op is ops.POW and type(operands[1]) in (int, float) and operands[1] in _SIMPLE_POWERS:
            refs = [self.ref(operands[0]), self.add("literal", float(operands[1]))]
        else:
            refs = list(map(self.ref, operands))
        of_numpy = any(isinstance(x, np.generic) for x in operands)
        if isinstance(op, str):
            return Symbol(self, self.add(op, *refs), np.bool_ if of_numpy else bool)
        if (
            op in (ops.ADD, ops.SUB)
            and of_numpy
            and all(isinstance(x, (bool, np.bool_)) for x in operands)
        ):
            refuse("NumPy does not count comparisons with + or -. Write 1 * (a > b) for each")
        if not isinstance(op, ops.Builtin) and op not in self.user_ops:
            self.user_ops[op] = fingerprint(op, len(operands))
        return Symbol(self, self.add(op, *refs), _kind(operands))

    def take(self, sequence: Sequence[Real], index: Symbol) -> Real:
        items = [sequence[place] for place in range(len(sequence))]
        if not items:
            raise IndexError("take got an empty sequence")
        if all(isinstance(item, _CONTAINERS) for item in items):
            if len(set(map(len, items))) > 1:
                refuse("take needs rows of one length")
            return like(items[0], [self.take(column, index) for column in zip(*items)])
        self._count(len(items))
        if any(type(item) is Symbol for item in items):
            return self._take_computed(items, index)
        refs = list(map(self.ref, items))
        if max(refs) >= 0:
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
        return tuple(entries), tuple(self.results), len(self.inputs)

    def numbers(self) -> list[float]:
        numbers = (x if type(x) is float else x.data for x in self.inputs)  # type: ignore[union-attr]
        return [x if type(x) is float else as_number(x) for x in numbers]


def _kind(operands: Sequence[Real]) -> type:
    if any(isinstance(operand, Value) for operand in operands):
        return Value
    return np.float64 if any(isinstance(operand, np.generic) for operand in operands) else float


def record(
    function: Callable[..., Real], columns: Columns, parameters: Sequence[Value] | None = None
) -> Tape:
    """The tape of `function` on a row of `columns`. `parameters` are Values that are to move."""
    moving = None if parameters is None else set(parameters)
    before = Snapshot(function, moving=moving or ())
    first, second = Tape(moving), Tape(moving)
    with before.undoing():
        for tape in first, second:
            with watching(parameters or (), lambda value: Symbol(tape, value, float)):  # noqa: B023
                _run(function, columns, tape)
            if before.changed_a_value():
                raise JitError("jit: the function changes the .data of a Value. Make a new Value")
        _refuse_if_random(function, first, second, before)
    return first


def _refuse_if_random(function: object, first: Tape, second: Tape, before: Snapshot) -> None:
    same = first.shape() == second.shape() and first.numbers() == second.numbers()
    if not same or before.drew_random_numbers():
        code = getattr(function, "__code__", None)
        place = f"\n  {code.co_filename}, line {code.co_firstlineno}" if code else ""
        raise JitError(
            "jit: the function draws random numbers, or does something else at each call, and "
            f"compiled code would repeat one call. Draw them first, as a column of the data{place}"
        )


def _run(function: Callable[..., Real], columns: Columns, tape: Tape) -> None:
    row = columns.arrange(lambda place, kind: Symbol(tape, tape.add("column", place), kind))
    with refusals_stand():
        result = function(*row)
    if isinstance(result, _CONTAINERS):
        tape.returned, tape.results = list, list(map(tape.ref, result))
    else:
        tape.returned, tape.results = _kind([result]), [tape.ref(result)]
    tape.close()
