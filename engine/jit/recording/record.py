"""Record a function: run it on stand-ins, once for each shape of row."""

from collections.abc import Callable, Collection, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.jit.ir.tape import Tape
from engine.jit.recording.columns import CONTAINERS, Columns
from engine.jit.recording.recorder import Recorder
from engine.jit.recording.snapshot import Snapshot
from engine.jit.recording.symbols import kind_of
from engine.jit.recording.watch import watching
from engine.jit.standins import JitError, refusals_stand
from engine.op import Real
from engine.support.numbers import as_number
from engine.value import Value


class Recording(NamedTuple):
    tape: Tape
    inputs: list[Value | float]  # what the tape's inputs stand for
    returned: set[type]  # Value, float or list, for the rows of any shape


def numbers_in(values: Sequence[Value]) -> NDArray[np.float64]:
    numbers = list(map(attrgetter("data"), values))
    is_plain = set(map(type, numbers)) <= {float}
    return np.array(numbers if is_plain else list(map(as_number, numbers)), np.float64)


def record(
    function: Callable[..., Real], columns: Columns, watched: Collection[Value] = ()
) -> Recording:
    """No number of a `watched` Value is built into the tape, so those are free to change later.

    Whether this succeeds or not, the user's objects are left as they were.
    """
    before, shortest = Snapshot(function), columns.examples[-1:]
    with before.undoing():
        first, second = (_run(function, columns, shortest, watched) for _ in range(2))
        whole = (
            second
            if shortest == columns.examples
            else _run(function, columns, columns.examples, watched)
        )
        if before.changed_a_value():
            raise _refusal(function, "changes the .data of a Value. Make a new Value")
        if _summary(first) != _summary(second) or before.drew_random_numbers():
            raise _refusal(
                function,
                "draws random numbers, or does something else at each call, and compiled code "
                "would repeat one call. Draw them first, as a column of the data",
            )
    return whole


def _run(
    function: Callable[..., Real], columns: Columns, rows: list[int], watched: Collection[Value]
) -> Recording:
    recorder, returned = Recorder(set(watched)), set[type]()
    try:
        with watching(watched, recorder.data_of), refusals_stand():
            for number in rows:
                row, widths = columns.stand_ins(number, recorder.column)
                try:
                    result = function(*row)
                except Exception as error:
                    if len(columns.examples) > 1:
                        error.add_note(f"while recording the function for rows like row {number}")
                    raise
                is_list = issubclass(type(result), CONTAINERS)
                returned.add(list if is_list else Value if kind_of([result]) is Value else float)
                recorder.end_variant(widths, result if is_list else [result])
    finally:
        recorder.is_open = False
    return Recording(recorder.tape, recorder.inputs, returned)


def _summary(recording: Recording) -> object:
    """Equal for two recordings that compute alike."""
    numbers: list[Any] = [x if type(x) is float else x.data for x in recording.inputs]  # type: ignore[union-attr]
    return recording.tape.key(), numbers


def _refusal(function: object, problem: str) -> JitError:
    code = getattr(function, "__code__", None)
    place = f"\n  {code.co_filename}, line {code.co_firstlineno}" if code else ""
    return JitError(f"jit: the function {problem}{place}")
