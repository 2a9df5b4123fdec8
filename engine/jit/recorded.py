"""A function that has been recorded on some columns: its mean, its map, and the way back to eager.

Machine code only says that something was not finite. The rows are then halved until those to
blame are alone, and eager code runs them: it raises its usual error, or supplies the answer.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import count, filterfalse
from math import isfinite, nan
from typing import Any

import numpy as np

from engine import backprop, ops
from engine.jit.emitting.update import Update
from engine.jit.pipeline import Options, compile_tape
from engine.jit.planning.tiles import power_of_2
from engine.jit.recording.columns import Columns, naming_the_row
from engine.jit.recording.record import record
from engine.jit.running import llvm
from engine.jit.running.machine import Floats, Machine, Rows, Task
from engine.jit.standins import JitError
from engine.op import Op, Real
from engine.support.numbers import as_number
from engine.value import Node, Value

_KEPT = 8
_MANY_ROWS = 1024  # from here on, more rows call for no other code


class Cache:
    """What a jitted function keeps from call to call."""

    def __init__(self) -> None:
        self.machines: dict[object, Machine] = {}
        self.recordings: deque[int] = deque(maxlen=2 * _KEPT)  # see `record`


class Recorded:
    """Gradients are taken by `parameters`, or else by all the Values that the function reads."""

    def __init__(
        self,
        function: Callable[..., Real],
        columns: Columns,
        cache: Cache,
        threads: int | None,
        moving: Collection[Value] = (),
        parameters: Sequence[Value] | None = None,
    ) -> None:
        self.function, self.columns, self.threads = function, columns, threads
        self._record = partial(record, function, columns, moving, cache.recordings)
        recorder = self._record()
        self._summary = recorder.summary
        self.tape, inputs, self.returned = recorder.tape, recorder.inputs, recorder.returned
        self.read: list[Any] = [x for x in inputs if type(x) is not float]
        self.values: tuple[Any, ...] = tuple(parameters or self.read)
        # Weight decay moves even a parameter that is not used.
        unused = list(filterfalse(set(self.read).__contains__, self.values))
        self.tape.add_inputs(len(unused))
        self.inputs: list[Any] = inputs + unused
        places = dict(zip(self.inputs, count()))
        self.places = np.fromiter(map(places.get, self.values), np.int64)
        self._machines, self._own_machines = cache.machines, dict[object, Machine]()

    def options(self, rows: int, mean: bool = True, update: Update | None = None) -> Options:
        if mean and list in self.returned:
            raise JitError("jit: for a mean, the function must return one Value, not a list")
        wanted = np.zeros(len(self.inputs), bool)
        wanted[self.places] = True
        return Options(
            llvm.host(), rows, bytes(wanted) if mean else None, self.columns.has_nan, update
        )

    def machine(self, rows: int, mean: bool = True, update: Update | None = None) -> Machine:
        if update is None:  # so that a few pieces of code serve for any number of rows
            rows = min(power_of_2(rows), _MANY_ROWS)
        if (rows, mean, update) not in self._own_machines:
            options, kept = self.options(rows, mean, update), self._machines
            key = self.tape.key(), options
            # Taken out and put back, so that the one unused for longest comes first.
            kept[key] = found = kept.pop(key, None) or compile_tape(self.tape, options)
            self._own_machines[rows, mean, update] = found
            for old in list(kept)[:-_KEPT]:
                kept.pop(old, None)
        return self._own_machines[rows, mean, update]

    def numbers(self) -> Floats:
        """What the tape's inputs hold now."""
        held = [x if type(x) is float else x.data for x in self.inputs]
        is_plain = set(map(type, held)) <= {float}
        return np.array(held if is_plain else list(map(as_number, held)), np.float64)

    def map(self) -> Floats | list[Floats]:
        columns, widths = self.columns, [len(variant.results) for variant in self.tape.variants]
        machine, out = self.machine(columns.rows, mean=False), np.zeros((columns.rows, max(widths)))
        weights = machine.weights(self.numbers())

        def works(rows: Rows) -> bool:
            task = Task(weights, rows[None], np.zeros(1), out)
            return machine.run(task, columns, self.threads)[0] == 1

        out[list(_rows_that_fail(np.arange(columns.rows), works))] = nan
        for row in np.flatnonzero(~np.isfinite(out).all(axis=1)).tolist():
            results = np.array(self.eager(row), object).ravel()
            out[row, : len(results)] = [x.data if isinstance(x, Value) else x for x in results]
        if len(set(widths)) > 1:
            return [row[: widths[variant]] for row, variant in zip(out, columns.variants.tolist())]
        return out if list in self.returned else out[:, 0]

    def mean(self, rows: Rows, later: bool = False) -> Value:
        """`later` says that the function may no longer do what it did when it was recorded."""
        if not len(rows):
            raise ValueError("the mean needs at least one row, got none")
        mean = _Mean(self, self.machine(len(rows)), rows)
        all_eager = mean.hides_a_gate()
        if later and (all_eager or mean.failed) and self._record().summary != self._summary:
            raise JitError(
                "jit: a row needs eager code, but a number that the function reads has changed "
                "since bind. Call bind again, or keep that number in a Value"
            )
        if all_eager:
            return ops.mean(map(self.eager, rows.tolist()))  # type: ignore[no-any-return]
        result = Node(mean, mean.total, self.values, mean.inputs)
        if not mean.failed:
            return result
        return result + ops.sum(map(self.eager, mean.failed)) / len(rows)  # type: ignore[no-any-return]

    def eager(self, row: int) -> Real:
        with naming_the_row(row):
            return self.function(*self.columns.row(row))


def _rows_that_fail(rows: Rows, works: Callable[[Rows], bool]) -> Iterator[int]:
    parts = [rows]
    while parts:
        if not works(part := parts.pop()):
            if len(part) == 1:
                yield int(part[0])
            else:
                parts += part[len(part) // 2 :], part[: len(part) // 2]


class _Mean(Op):
    """The op of a mean's node. It covers the rows that stay finite."""

    def __init__(self, recorded: Recorded, machine: Machine, rows: Rows) -> None:
        super().__init__("jit mean", lambda *numbers: self._at(numbers)[0], self._partials)
        self.partials = self._partials  # spared the checks that a user's rule gets
        self._recorded, self._machine, self._share = recorded, machine, 1 / len(rows)
        self._numbers = recorded.numbers()
        self.inputs = tuple(self._numbers[recorded.places].tolist())
        self.total, self._slopes = 0.0, np.zeros(len(self.inputs))

        def add(part: Rows) -> bool:
            if outcome := self._run(self._numbers, part):
                self.total, self._slopes = self.total + outcome[0], self._slopes + outcome[1]
            return outcome is not None

        self.failed = list(_rows_that_fail(rows, add))
        self._rows = rows[~np.isin(rows, self.failed)] if self.failed else rows

    def hides_a_gate(self) -> bool:
        """Whether a slope of 0, which may be a closed gate, would meet an infinite one below."""
        below = map(self._recorded.values.__getitem__, np.flatnonzero(self._slopes == 0).tolist())
        inner = [value for value in below if value.operands]
        return bool(inner) and not all(map(isfinite, backprop.gradients(ops.sum(inner)).values()))

    def _run(self, numbers: Floats, rows: Rows) -> tuple[float, Floats] | None:
        machine, recorded = self._machine, self._recorded
        task = Task(machine.weights(numbers), rows[None], np.array([self._share]))
        _, gradient = machine.run(task, recorded.columns, recorded.threads)
        if not np.isfinite(gradient).all():
            return None
        return float(gradient[-1]), gradient[machine.cells[recorded.places]]

    def _at(self, inputs: Sequence[Real]) -> tuple[float, Floats]:
        if not set(map(type, inputs)) <= {float}:
            raise JitError("a jit mean has first derivatives only. For more, use engine.mean")
        if tuple(inputs) == self.inputs or not len(self._rows):
            return self.total, self._slopes
        numbers = self._numbers.copy()
        numbers[self._recorded.places] = inputs
        return self._run(numbers, self._rows) or (nan, self._slopes * nan)

    def _partials(self, out: Real, *inputs: Real) -> Any:
        return self._at(inputs)[1].tolist()
