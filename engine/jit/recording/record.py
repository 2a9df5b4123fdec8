"""Record a function on stand-ins, once for each shape of row, and see that the tape is true."""

from collections import deque
from collections.abc import Callable, Collection
from operator import attrgetter, is_

from engine.jit.recording.columns import Columns
from engine.jit.recording.hiding import hiding_changes
from engine.jit.recording.recorder import Recorder
from engine.jit.recording.snapshot import Snapshot, is_opaque
from engine.jit.recording.spot_check import examples, find_difference
from engine.jit.recording.watch import watching
from engine.jit.standins import refusals_stand, refuse_function
from engine.op import Real
from engine.value import Value, next_serial


def record(
    function: Callable[..., Real], columns: Columns, moving: Collection[Value], seen: deque[int]
) -> Recorder:
    """No number of a `moving` Value is built into the tape, so those are free to change later.

    `seen` has hashes of the latest tapes and rows that passed, so that no check is made twice.
    Whether this succeeds or not, the user's objects are left as they were.
    """
    before, started = Snapshot(function), next_serial()
    weights = list(map(attrgetter("data"), before.values))

    def run(rows: list[int], function: Callable[..., Real] = function) -> Recorder:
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

    def expect_alike(first: Recorder, second: Recorder) -> None:
        if first.summary() != second.summary() or before.drew_random_numbers():
            refuse_function(
                function,
                "the function draws random numbers, or does something else at each call, and "
                "compiled code would repeat one call. Draw them first, as a column of data",
            )

    def check_on_real_rows(callee: Callable[..., Real]) -> None:
        if (checked := hash((digest, sample := examples(columns)))) in seen:
            return
        difference = find_difference(callee, columns, recorder, sample, gradients=is_new)
        # A difference means nothing if another thread has been training the model meanwhile.
        if difference and all(map(is_, weights, map(attrgetter("data"), before.values))):
            refuse_function(
                function,
                f"the function {difference}. It tells stand-ins from numbers, as type(x) and "
                "hasattr do, or ints from floats, as NumPy does, or it draws random numbers. "
                "Use isinstance(x, Value), and make the columns floats",
            )
        seen.extend((digest, checked))

    every_shape, shortest = columns.examples, columns.examples[-1:]
    with before.undoing():
        recorder = run(every_shape)
        is_new = (digest := hash(recorder.summary())) not in seen
        if before.changed() or any(map(is_opaque, before.kinds)):
            # What only the first call changes, such as a cache, does no harm.
            settled = Snapshot(function)
            expect_alike(recorder, recorder := run(every_shape))
            with hiding_changes(function, settled) as blind:
                expect_alike(recorder, run(every_shape, blind))
                check_on_real_rows(blind)
        else:
            if is_new or before.drew_random_numbers():
                expect_alike(recorder if shortest == every_shape else run(shortest), run(shortest))
            check_on_real_rows(function)
    return recorder
