"""Watching Values: one thread sees stand-ins in their `.data`, and all others see the numbers.

A parameter moves during `fit`, so the recording must notice each use of its number. Writing a
stand-in into `.data` would break any other thread that uses the model. Instead the Value is given
a subclass for a moment, in which `.data` is a property that asks who is reading.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import repeat
from typing import Any

from engine import ops
from engine.jit.standins import UNREADABLE, refuse
from engine.op import Op, Real
from engine.support.standin import operator
from engine.value import Value

Reader = Callable[[Value], Real]  # gives the stand-in for a Value's number


class _ThisThread(threading.local):
    reader: Reader | None = None


_thread = _ThisThread()
_one_at_a_time = threading.RLock()


def _guarded(name: str, read: Callable[[Reader, Value], Real]) -> property:
    slot = getattr(Value, name)

    def get(value: Value) -> Real:
        return read(_thread.reader, value) if _thread.reader else slot.__get__(value)

    def put(value: Value, number: Real) -> None:
        if _thread.reader:
            refuse("the function changes a parameter. Leave that to the optimiser")
        slot.__set__(value, number)

    return property(get, put)


@cache
def _watched(kind: Any) -> Any:
    class Watched(kind):  # type: ignore[misc]
        __slots__ = ()
        data = _guarded("data", lambda reader, value: reader(value))
        grad = _guarded("grad", lambda reader, value: UNREADABLE)

        # These two only save time: the core would find the stand-in in `.data` by itself.
        if kind is Value:
            __mul__ = operator(ops.MUL)

        def record(self, op: Op, operands: Sequence[Real]) -> Real:
            reader = _thread.reader
            return reader(self).record(op, operands) if reader else super().record(op, operands)

        def __reduce__(self) -> Any:
            if _thread.reader:
                refuse("a parameter cannot be copied inside the function. Use it, or detach() it")
            with _one_at_a_time:  # wait until it is a plain Value again
                return kind.__reduce__(self)

    return Watched


@contextmanager
def watching(values: Iterable[Value], reader: Reader) -> Iterator[None]:
    """Inside, this thread gets `reader(value)` for the `.data` of each of these leaves."""
    values = list(values)
    if not values:
        yield
        return
    with _one_at_a_time:
        kinds, outer = list(map(type, values)), _thread.reader
        try:
            _thread.reader = reader
            _set_classes(values, list(map(_watched, kinds)))
            yield
        finally:
            _thread.reader = outer
            _set_classes(values, kinds)


def _set_classes(values: list[Value], kinds: list[Any]) -> None:
    # A loop that runs in C, so that Ctrl-C cannot stop it half way.
    deque(map(setattr, values, repeat("__class__"), kinds), maxlen=0)
