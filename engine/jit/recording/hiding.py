"""Hiding what a function changes at each call, to find out whether it also reads it.

A counter or a log does no harm if it is only written to. But `if self.calls > 10` would be decided
once, for all rows and steps. No number of trial calls would be sure to show that. So the function
is recorded with a `WriteOnly` in the place of each such thing. If that call changes nothing else,
then neither will the next one, and every call does the same.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from operator import is_
from threading import current_thread
from types import BuiltinMethodType, MethodType, MethodWrapperType
from typing import Any, Self

import numpy as np

from engine.jit.recording.columns import like
from engine.jit.recording.snapshot import Place, Snapshot, is_opaque, same
from engine.jit.standins import refusal
from engine.op import Real
from engine.support.standin import StandIn

REMEMBERS = (
    "the function reads something that changes at each call, such as a counter, the length of a "
    "log or random numbers, and compiled code would repeat one call. Move that to fit's callback, "
    "or make it a column of data"
)
_METHODS = MethodType, BuiltinMethodType, MethodWrapperType


class Hiding(ExitStack):
    """Inside, all that differs from the snapshot is hidden."""

    def __init__(self, since: Snapshot) -> None:
        super().__init__()
        reshaped = [place.container for place in since.places if _is_reshaped(place)]
        self._wholes = set(map(id, reshaped + [array for array, _ in since.changed_arrays()]))
        self._places = [x for x in since.places if id(x.container) not in self._wholes]
        self._shown: list[list[Any]] = []

    def __enter__(self) -> Self:
        for place in self._places:
            now, keys = place.read(), _keys(place)
            pairs = zip(now[keys:], place.saved[keys:])
            shown = now[:keys] + [self.hide(x) if same(x, y) else WriteOnly(x) for x, y in pairs]
            self._shown.append(shown)
            if not all(map(is_, shown, now)):
                self.callback(place.write, now)
                place.write(shown)
        return self

    def hide(self, thing: Any) -> Any:
        """The thing itself, unless it is to be hidden as a whole, or is fixed to one that is."""
        kind = type(thing)
        if issubclass(kind, tuple):
            parts = list(map(self.hide, thing))
            return thing if all(map(is_, parts, thing)) else like(thing, parts)
        if kind is partial and (arguments := self.hide(thing.args)) is not thing.args:
            return partial(thing.func, *arguments, **thing.keywords)
        owner = thing.__self__ if kind in _METHODS else thing
        return WriteOnly(thing) if id(owner) in self._wholes or is_opaque(type(owner)) else thing

    def has_spread(self) -> bool:
        """Whether something has changed that was not hidden, as when a queue moves up."""
        return any(
            type(shown) is not WriteOnly and not same(shown, now)
            for place, contents in zip(self._places, self._shown)
            for shown, now in zip(contents, place.read())
        )


def _is_reshaped(place: Place) -> bool:
    """Whether its contents have been added to or moved, so that it has to be hidden as a whole."""
    now, keys = place.read(), _keys(place)
    return len(now) != len(place.saved) or not all(map(same, now[:keys], place.saved))


def _keys(place: Place) -> int:
    """How many of its first contents cannot be hidden one by one."""
    if isinstance(place.container, dict):
        return len(place.container)
    takes_anything = place.container is None or isinstance(place.container, (list, np.ndarray))
    return 0 if takes_anything else len(place.saved)


class WriteOnly(StandIn):
    """Takes the place of a counter or a log. All that is done with it gives another.

    It refuses only where the outcome could steer the function. Other threads get the real thing.
    """

    refuse = refusal(REMEMBERS)

    def __init__(self, real: object) -> None:
        self._real, self._thread = real, current_thread()

    def record(self, *operands: Any) -> Real:
        return WriteOnly(None)

    def pick(self, sequence: Any) -> Real:
        return WriteOnly(None)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # NumPy asks for such names, to learn what it has been given
            raise AttributeError(name)
        return WriteOnly(None) if current_thread() is self._thread else getattr(self._real, name)

    def __bool__(self) -> bool:
        is_settled = is_opaque(type(self._real))  # `if bar:` only asks whether there is one
        if not is_settled and current_thread() is self._thread:
            self.refuse()
        return bool(self._real)

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        return "<something that changes at each call>"


def _method(name: str, steers: bool) -> Callable[..., Any]:
    def method(self: WriteOnly, *arguments: Any, **options: Any) -> Any:
        if current_thread() is not self._thread:
            return getattr(self._real, name)(*arguments, **options)
        return self.refuse() if steers else WriteOnly(None)

    return method


_STEERING = "index int float hash len iter contains"
_HARMLESS = "call next getitem setitem delitem lt le gt ge eq ne mod floordiv round array_ufunc"
for _name in f"{_STEERING} {_HARMLESS}".split():
    setattr(WriteOnly, f"__{_name}__", _method(f"__{_name}__", _name in _STEERING.split()))
