"""Watching Values: one thread sees stand-ins in their `.data`, and all others see the numbers.

A parameter moves during `fit`, so the recording must notice each use of its number. Writing a
stand-in into `.data` would break any other thread that uses the model. Instead the Value is given
a subclass for a moment, in which `.data` is a property that asks who is reading.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
from functools import cache
from itertools import repeat
from typing import Any

from engine import ops
from engine.jit.recording.snapshot import same
from engine.jit.standins import UNREADABLE, refuse
from engine.op import Op, Real
from engine.support.standin import StandIn, operator
from engine.value import Value

Reader = Callable[[Value], Real]  # gives the stand-in for a Value's number


class _ThisThread(threading.local):
    reader: Any = None
    hidden: Set[Value] = frozenset()


_thread = _ThisThread()
_one_at_a_time = threading.RLock()


def _guarded(name: str, stand_in: Reader) -> property:
    slot = getattr(Value, name)

    def get(value: Value) -> Real:
        return stand_in(value) if value in _thread.hidden else slot.__get__(value)

    def put(value: Value, number: Real) -> None:
        if _thread.reader and not same(number, slot.__get__(value)):
            refuse(f"the function changes the .{name} of a Value. Leave that to the optimiser")
        slot.__set__(value, number)

    return property(get, put)


def _gradient_of(value: Value) -> Real:
    _thread.reader(value)  # which may refuse
    return UNREADABLE


@cache
def _watched(kind: Any) -> Any:
    class Watched(kind):  # type: ignore[misc]
        __slots__ = ()
        data = _guarded("data", lambda value: _thread.reader(value))
        grad = _guarded("grad", _gradient_of)

        # These two only save time: the core would find the stand-ins by itself.
        if kind is Value:
            __mul__ = operator(ops.MUL)

        def record(self, op: Op, operands: Sequence[Real]) -> Real:
            if self in _thread.hidden:
                return _thread.reader(self).record(op, operands)
            partner: Any = operands[len(operands) // 2]  # in a neuron, this weight's input
            if isinstance(partner, StandIn):
                return partner.record(op, operands)
            return super().record(op, operands)

        def __reduce__(self) -> Any:
            if _thread.reader:
                refuse("a Value cannot be copied inside the function. Use it, or detach() it")
            with _one_at_a_time:  # wait until it is a plain Value again
                return kind.__reduce__(self)

    return Watched


@contextmanager
def watching(
    hidden: Iterable[Value], reader: Reader = UNREADABLE.record, others: Iterable[Value] = ()
) -> Iterator[None]:
    """Inside, this thread gets `reader(value)` for the `.data` of each `hidden` Value.

    By default that is refused. It can read the `others` as usual, but change none of them.
    """
    hidden = set(hidden)
    values, outer = list(hidden.union(others)), (_thread.reader, _thread.hidden)
    with _one_at_a_time:
        kinds = list(map(type, values))
        watched = {kind: _watched(kind) for kind in set(kinds)}
        # These loops run in C, so that Ctrl-C cannot stop them half way.
        swap = map(setattr, values, repeat("__class__"), map(watched.get, kinds))
        swap_back = map(setattr, values, repeat("__class__"), kinds)
        try:
            _thread.reader, _thread.hidden = reader, hidden
            deque(swap, maxlen=0)
            yield
        finally:
            _thread.reader, _thread.hidden = outer
            deque(swap_back, maxlen=0)
