"""A jitted function: what a user calls."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from engine.backprop import nodes
from engine.jit.pipeline import compile_tape
from engine.jit.recorded import Cache, Recorded
from engine.jit.recording.columns import Columns, copied
from engine.jit.recording.snapshot import Snapshot
from engine.jit.running.machine import Floats
from engine.jit.trainer import Trainer
from engine.loop import Run
from engine.op import Real
from engine.value import Value, next_serial


class Jitted:
    """`function(*row)`, ready to run on many rows at once. Calling it calls the function."""

    def __init__(self, function: Callable[..., Real], threads: int | None = None) -> None:
        if not callable(function):
            raise TypeError(f"jit takes a function of one row, got {function!r:.60}")
        if threads is not None and threads < 1:
            raise ValueError(f"threads must be at least 1, got {threads}")
        functools.update_wrapper(self, function, updated=())
        self.function, self.threads = function, threads
        self._cache = Cache()

    def __call__(self, *row: Real, **options: Any) -> Real:
        return self.function(*row, **options)

    def __get__(self, owner: object, kind: type | None = None) -> "Jitted":
        """As a decorator on a method, bind it to its object, and share the machine code."""
        if owner is None:
            return self
        bound = Jitted(self.function.__get__(owner), self.threads)
        bound._cache = self._cache
        return bound

    def __reduce__(self) -> tuple[Any, ...]:
        return Jitted, (self.function, self.threads)

    def mean(self, *columns: Any) -> Value:
        """The mean of the function over the rows, as a Value that can be back-propagated."""
        table = _with_rows(columns)
        return self._record(table).mean(np.arange(table.rows))

    def map(self, *columns: Any) -> Floats | list[Floats]:
        """The function's number for each row, or its list of numbers, as an array.

        If those lists differ in length, it gives a list of arrays.
        """
        table = Columns(columns)
        return self._record(table).map() if table.rows else np.empty(0)

    def bind(self, *columns: Any) -> Callable[..., Value]:
        """Record once, and give `loss(rows=None)`: the mean over those row numbers, or over all.

        It follows the `.data` of every Value. Other numbers, and the columns, stay as they are now.
        """
        recorded = self._record_following(_with_rows(copied(columns)))
        count = recorded.columns.rows

        def loss(rows: Sequence[int] | None = None) -> Value:
            numbers = np.arange(count) if rows is None else _row_numbers(rows, count)
            return recorded.mean(numbers, later=True)

        return loss

    def stages(self, *columns: Any, batch_size: int | None = None) -> dict[str, str]:
        """What each stage of the compiler makes of the mean and its gradient, as text."""
        recorded, texts = self._record_following(_with_rows(columns)), dict[str, str]()
        options = recorded.options(batch_size or recorded.columns.rows)
        compile_tape(recorded.tape, options, lambda name, stage: texts.update({name: str(stage)}))
        return texts

    def trainer(self, run: Run) -> Trainer:
        """The hook through which `nn.fit` runs its loop in machine code."""
        return Trainer(self.function, self._record, run)

    def _record(self, columns: Columns, *which: Any) -> Recorded:
        return Recorded(self.function, columns, self._cache, self.threads, *which)

    def _record_following(self, columns: Columns) -> Recorded:
        """Record with every older leaf free to move. Some show only when they are used."""
        moving, started = {x for x in Snapshot(self.function).values if x.is_leaf}, next_serial()
        while True:
            recorded = self._record(columns, moving)
            fresh = [value for value in recorded.read if value.serial > started]
            graph = *recorded.read, *nodes(*fresh)
            found = {x for x in graph if x.is_leaf and x.serial < started}
            if found <= moving:
                return recorded
            moving |= found


def _with_rows(columns: Sequence[Any]) -> Columns:
    table = Columns(columns)
    if not table.rows:
        raise ValueError("the mean needs at least one row, got none")
    return table


def _row_numbers(rows: Sequence[int], count: int) -> Any:
    numbers = np.asarray(rows)
    if numbers.ndim != 1 or numbers.size and numbers.dtype.kind not in "iu":
        raise TypeError(f"rows must be a list of whole row numbers, got {rows!r:.60}")
    if len(outside := numbers[(numbers < 0) | (numbers >= count)]):
        raise IndexError(f"row {outside[0]} is not among the rows 0 to {count - 1}")
    return numbers.astype(np.int64)
