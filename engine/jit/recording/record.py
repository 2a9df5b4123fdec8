"""Record a function: run it on stand-ins, once for each shape of row."""

from collections.abc import Callable, Collection

from engine.jit.recording.columns import Columns
from engine.jit.recording.recorder import Recorder
from engine.jit.recording.snapshot import Snapshot
from engine.jit.recording.watch import watching
from engine.jit.standins import JitError, refusals_stand
from engine.op import Real
from engine.value import Value, next_serial


def record(function: Callable[..., Real], columns: Columns, moving: Collection[Value]) -> Recorder:
    """No number of a `moving` Value is built into the tape, so those are free to change later.

    Whether this succeeds or not, the user's objects are left as they were.
    """
    before, started = Snapshot(function), next_serial()

    def run(rows: list[int]) -> Recorder:
        recorder = Recorder(started)
        try:
            with watching(moving, recorder.data_of, before.values), refusals_stand():
                for number in rows:
                    row, widths = columns.stand_ins(number, recorder.column)
                    try:
                        recorder.end_variant(widths, function(*row))
                    except Exception as error:
                        if len(columns.examples) > 1:
                            error.add_note(f"while recording the function on row {number}")
                        raise
        finally:
            recorder.is_open = False
        return recorder

    with before.undoing():
        first, second = run(columns.examples[-1:]), run(columns.examples[-1:])  # the shortest
        whole = run(columns.examples) if len(columns.examples) > 1 else second
        if first.summary() != second.summary() or before.drew_random_numbers():
            code = getattr(function, "__code__", None)
            place = f"\n  {code.co_filename}, line {code.co_firstlineno}" if code else ""
            raise JitError(
                "jit: the function draws random numbers, or does something else at each call, and "
                f"compiled code would repeat one call. Draw them first, as a column of data{place}"
            )
    return whole
