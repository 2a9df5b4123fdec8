"""A jitted function: `.mean` and `.map` over columns of data."""

import functools
from collections.abc import Callable, Sequence
from math import isfinite, nan
from typing import Any

import numpy as np

from engine import backprop, ops
from engine.jit import machine
from engine.jit.columns import Columns
from engine.jit.driver import Training
from engine.jit.machine import Machine, Options
from engine.jit.record import Tape, record
from engine.jit.runner import Floats, Rows, Runner
from engine.jit.standins import JitError
from engine.jit.trainer import Trainer
from engine.op import UNDEFINED, Op, Real
from engine.support.groups import group
from engine.value import Node, Value

_MACHINES_KEPT = 8


class Jitted:
    """`function(*row)`, ready to run on many rows at once. Calling it calls the function."""

    def __init__(self, function: Callable[..., Real], threads: int | None = None) -> None:
        if not callable(function):
            raise TypeError(f"jit takes a function of one row, got {function!r:.60}")
        if threads is not None and threads < 1:
            raise ValueError(f"threads must be at least 1, got {threads}")
        functools.update_wrapper(self, function, updated=())
        self.function, self.threads = function, threads
        self._machines: dict[object, Machine] = {}

    def __call__(self, *row: Real, **options: Any) -> Real:
        return self.function(*row, **options)

    def __get__(self, owner: object, kind: type | None = None) -> "Jitted":
        """As a decorator on a method, bind it to its object, and share the machine code."""
        if owner is None:
            return self
        bound = Jitted(self.function.__get__(owner), self.threads)
        bound._machines = self._machines
        return bound

    def __reduce__(self) -> tuple[Any, ...]:
        return Jitted, (self.function, self.threads)

    def mean(self, *columns: Any) -> Value:
        """The mean of the function over the rows, as a Value that can be back-propagated."""
        table = Columns(columns)
        if not table.rows:
            raise ValueError("the mean needs at least one row, got none")
        return self.mean_of(table, np.arange(table.rows))

    def map(self, *columns: Any) -> Floats:
        """The function's number for each row, or its list of numbers, as an array."""
        table = Columns(columns)
        if not table.rows:
            return np.empty(0)
        tape = record(self.function, table)
        runner = self.runner(tape, table, table.rows, wanted=None)
        out = np.empty((table.rows, len(tape.results)))
        runner.run(np.arange(table.rows), table.rows, out=out)
        for row in np.flatnonzero(~np.isfinite(out).all(axis=1)).tolist():
            result = self._eager(table, row)
            results = result if tape.returned is list else [result]
            out[row] = [x.data if isinstance(x, Value) else x for x in results]
        return out if tape.returned is list else out[:, 0]

    def trainer(self, run: Any) -> Trainer:
        """The hook through which `nn.fit` runs its loop in machine code."""
        return Trainer(self, run)

    def runner(
        self,
        tape: Tape,
        table: Columns,
        rows: int,
        wanted: Sequence[int] | None,
        training: Training | None = None,
    ) -> Runner:
        """Machine code for the mean and its gradient by the `wanted` inputs, or for each row."""
        if wanted is not None and tape.returned is list:
            raise JitError("jit: for a mean, the function must return one Value, not a list")
        host, mean = machine.host(), wanted is not None
        options = Options(
            host, host.shape(rows), frozenset(wanted or ()), mean, table.has_nan, training
        )
        key = tape.shape(), options
        # Taken out and put back, so that the one unused for longest comes first.
        self._machines[key] = found = self._machines.pop(key, None) or Machine(tape, options)
        for old in list(self._machines)[:-_MACHINES_KEPT]:
            self._machines.pop(old, None)
        runner = Runner(found, table, self.threads)
        runner.load(tape.numbers())
        return runner

    def mean_of(self, table: Columns, rows: Rows) -> Value:
        tape = record(self.function, table)
        wanted = [key for key, x in enumerate(tape.inputs) if isinstance(x, Value)]
        mean = _Mean(self.runner(tape, table, len(rows), wanted), tape, wanted, rows)
        if mean.hides_a_gate():
            return ops.mean(self._eager(table, row) for row in rows.tolist())  # type: ignore[no-any-return]
        result = Node(
            Op("jit mean", mean.value, mean.partials), mean.total, mean.values, mean.numbers
        )
        if not mean.failed:
            return result
        # Eager code has the last word on these: it raises, or gives what it gives.
        rest = ops.sum(self._eager(table, row) for row in mean.failed)
        return result + rest / len(rows)  # type: ignore[no-any-return]

    def _eager(self, table: Columns, row: int) -> Real:
        try:
            with group(f"row {row}"):
                return self.function(*table.row(row))
        except (*UNDEFINED, IndexError, TypeError, AttributeError) as error:
            error.args = (f"row {row}: {error}",)
            raise


class _Mean:
    """The value and the rule of a mean's node: the part of the rows that stay finite."""

    def __init__(self, runner: Runner, tape: Tape, wanted: list[int], rows: Rows) -> None:
        self.values = tuple(tape.inputs[key] for key in wanted)
        self._runner, self._places, self._share = runner, runner.places(wanted), 1 / len(rows)
        self.numbers = tuple(runner.weights[self._places].tolist())
        self.total, self._slopes = 0.0, np.zeros(len(wanted))
        self.failed: list[int] = []
        parts, finite = [rows], [rows[:0]]
        while parts:  # halve a part that fails, until the rows to blame are alone
            part = parts.pop()
            if outcome := self._run(part):
                self.total, self._slopes = self.total + outcome[0], self._slopes + outcome[1]
                finite.append(part)
            elif len(part) == 1:
                self.failed.append(int(part[0]))
            else:
                parts += part[len(part) // 2 :], part[: len(part) // 2]
        self._rows = np.concatenate(finite)

    def hides_a_gate(self) -> bool:
        """Whether a slope of 0, which may be a closed gate, would meet an infinite one below."""
        below: list[Any] = [self.values[place] for place in np.flatnonzero(self._slopes == 0)]
        inner = [value for value in below if value.operands]
        return bool(inner) and not all(map(isfinite, backprop.gradients(ops.sum(inner)).values()))

    def _run(self, rows: Rows) -> tuple[float, Floats] | None:
        runner = self._runner
        if not runner.run(rows, len(rows), self._share):
            return None
        return float(runner.gradient[runner.plan.loss]), runner.gradient[self._places]

    def _at(self, numbers: Sequence[Real]) -> tuple[float, Floats]:
        if any(type(number) is not float for number in numbers):
            raise JitError("a jit mean has first derivatives only. For more, use engine.mean")
        if tuple(numbers) == self.numbers:
            return self.total, self._slopes
        self._runner.weights[self._places] = numbers
        return self._run(self._rows) or (nan, self._slopes * nan)

    def value(self, *numbers: Real) -> float:
        return self._at(numbers)[0]

    def partials(self, out: Real, *numbers: Real) -> Any:
        return self._at(numbers)[1].tolist()
