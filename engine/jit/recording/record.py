"""Record a function on stand-ins, once for each shape of row, and see that the tape is true."""

from collections import deque
from collections.abc import Callable, Collection
from operator import is_

from engine.jit.recording.columns import Columns
from engine.jit.recording.hiding import REMEMBERS, Hiding
from engine.jit.recording.recorder import Recorder
from engine.jit.recording.snapshot import Snapshot, is_opaque
from engine.jit.recording.spot_check import examples, find_difference
from engine.jit.recording.watch import watching
from engine.jit.standins import JitError, refusals_stand, refuse_function
from engine.op import Real
from engine.value import Value, next_serial

Function = Callable[..., Real]

_RANDOM = (
    "the function draws random numbers, or does something else at each call, and compiled code "
    "would repeat one call. Draw them first, as a column of data"
)
_UNLIKE = (
    "It may tell stand-ins from numbers, as type(x) does: use isinstance(x, Value). It may treat "
    "ints unlike floats: make the columns floats. Or it draws random numbers, or decides on a "
    "rounding error"
)


def record(
    function: Function, columns: Columns, moving: Collection[Value], passed: deque[int]
) -> Recorder:
    """No number of a `moving` Value is built into the tape, so those are free to change later.

    `passed` has hashes of the latest tapes and rows that passed, so that no check is made twice.
    Whether this succeeds or not, the user's objects are left as they were.
    """
    trial = _Trial(function, columns, moving, passed)
    try:
        recorder = trial.run(function, columns.examples)
        if trial.before.changed() or any(map(is_opaque, trial.before.kinds)):
            recorder = trial.check_with_side_effects(recorder)
        else:
            trial.check(recorder)
        trial.before.tidy()
    except BaseException:
        trial.before.restore()
        raise
    return recorder


class _Trial:
    def __init__(
        self, function: Function, columns: Columns, moving: Collection[Value], passed: deque[int]
    ) -> None:
        self.function, self.columns, self.moving, self.passed = function, columns, moving, passed
        self.before, self.started = Snapshot(function), next_serial()
        self.weights = [value.data for value in self.before.values]

    def run(self, function: Function, rows: list[int]) -> Recorder:
        recorder = Recorder(self.started)
        try:
            with watching(self.moving, recorder.data_of, self.before.values), refusals_stand():
                for number in rows:
                    row, widths = self.columns.stand_ins(number, recorder.column)
                    try:
                        recorder.end_variant(widths, function(*row))
                    except Exception as error:
                        if len(self.columns.examples) > 1:
                            error.add_note(f"while recording the function on row {number}")
                        raise
        finally:
            recorder.is_open = False
        if self.before.drew_random_numbers():
            refuse_function(self.function, _RANDOM)
        return recorder

    def check(self, recorder: Recorder) -> None:
        """For a function that changes nothing that a snapshot sees."""
        if hash(recorder.summary) not in self.passed:
            shortest, is_ragged = self.columns.examples[-1:], len(self.columns.examples) > 1
            first = self.run(self.function, shortest) if is_ragged else recorder
            if first.summary != self.run(self.function, shortest).summary:
                refuse_function(self.function, _RANDOM)
        self._spot_check(self.function, recorder)

    def check_with_side_effects(self, first: Recorder) -> Recorder:
        """What only the first call changes, such as a cache, does no harm. The rest is hidden."""
        settled = Snapshot(self.function)
        second = self.run(self.function, self.columns.examples)
        if first.summary != second.summary:
            refuse_function(self.function, REMEMBERS if settled.changed() else _RANDOM)
        with Hiding(settled) as hiding:
            blind = hiding.hide(self.function)
            try:
                third = self.run(blind, self.columns.examples)
            except JitError:
                raise
            except Exception:  # it ran well until those things were hidden
                refuse_function(self.function, REMEMBERS)
            if third.summary != second.summary or hiding.has_spread():
                refuse_function(self.function, REMEMBERS)
            self._spot_check(blind, second)
        return second

    def _spot_check(self, function: Function, recorder: Recorder) -> None:
        tape, sample = hash(recorder.summary), examples(self.columns)
        if (tape_and_rows := hash((tape, sample))) in self.passed:
            return
        is_new = tape not in self.passed
        difference = find_difference(function, self.columns, recorder, sample, gradients=is_new)
        if not difference:
            self.passed.extend((tape, tape_and_rows))
        # A difference means nothing if another thread has been training the model meanwhile.
        elif all(map(is_, self.weights, (x.data for x in self.before.values))):
            refuse_function(self.function, f"the function {difference}. {_UNLIKE}")
