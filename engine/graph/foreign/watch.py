"""Sees another engine's Values being made under `trace`.

Such an engine calls no hook of ours, and its class is not ours to change. So a profile function
waits for an `__init__` to return. What it sees is kept here, beside the Values.
"""

import sys
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from types import CodeType, FrameType, FunctionType
from typing import Any

from engine.graph.foreign.layout import GRADIENT_NAMES, NUMBER_NAMES, attributes
from engine.graph.outlines import local_variables
from engine.value import Value, next_serial

# A method may reach __init__ through this many helpers, as in __mul__, Mul.apply, __init__.
MOST_HELPERS = 3


@dataclass(slots=True)
class Sighting:
    """How one Value was made."""

    serial: int
    keeper: Any  # a weak reference that removes the sighting, or else the Value itself
    place: Any = None
    # The calls that led to it, innermost first. Each argument has its id, and itself if a number.
    calls: tuple[tuple[CodeType, list[tuple[int, Any]]], ...] = ()


_sightings: dict[int, Sighting] = {}  # by the id of the Value
_kept_alive: list[int] = []


def sighting_of(value: Any) -> Sighting | None:
    """What a trace saw of this Value, if any did."""
    return _sightings.get(id(value))


def _sight(value: Any) -> Sighting:
    key, forget = id(value), _sightings.pop
    if key not in _sightings:
        try:
            keeper = weakref.ref(value, lambda _: forget(key, None))
        except TypeError:  # a class with __slots__. Its id is only safe while it is kept alive
            keeper = value
            _kept_alive.append(key)
        _sightings[key] = Sighting(next_serial(), keeper)
    return _sightings[key]


class Watcher:
    """The profile function of one trace. `locate(frame)` gives the place in the user's code."""

    def __init__(self, locate: Callable[[FrameType | None], Any]) -> None:
        self.locate = locate
        self.kinds: dict[type, set[int]] = {}  # each class of Value, with the ids of its methods

    def start(self) -> None:
        """Begin to watch, unless a profiler is running."""
        while _kept_alive:  # those of the last trace
            del _sightings[_kept_alive.pop()]
        if sys.getprofile() is None:
            sys.setprofile(self._profile)

    def stop(self) -> None:
        """Take the profile function away again."""
        if sys.getprofile() == self._profile:
            sys.setprofile(None)

    def key_function(self) -> Callable[[Any], int]:
        """What gives the serial number of a Value of any engine that has been seen."""
        if not self.kinds:
            return attrgetter("serial")
        return lambda value: value.serial if isinstance(value, Value) else _sight(value).serial

    def _profile(self, frame: FrameType, event: str, result: Any) -> None:
        if event == "return" and frame.f_code.co_name == "__init__" and frame.f_code.co_argcount:
            made = frame.f_locals.get(frame.f_code.co_varnames[0])
            if type(made) in self.kinds or self._is_new_kind(made):
                self._record(made, frame)

    def _is_new_kind(self, made: Any) -> bool:
        kind = type(made)
        if issubclass(kind, Value) or not (hasattr(kind, "__add__") or hasattr(kind, "__mul__")):
            return False
        names = attributes(made).keys()
        if names.isdisjoint(NUMBER_NAMES) or {*names, *dir(kind)}.isdisjoint(GRADIENT_NAMES):
            return False
        members = [member for base in kind.__mro__ for member in vars(base).values()]
        self.kinds[kind] = {id(x.__code__) for x in members if type(x) is FunctionType}
        return True

    def _record(self, value: Any, frame: Any) -> None:
        while frame.f_back and frame.f_code.co_name == "__init__" and self._makes(frame, value):
            frame = frame.f_back
        sighting = _sight(value)
        methods, calls = self.kinds[type(value)], []
        for caller in islice(_outwards(frame), MOST_HELPERS):
            calls.append((caller.f_code, _arguments(caller)))
            if caller.f_code.co_name.startswith("__"):  # an operator, which nothing outside refines
                break
        sighting.calls = tuple(calls)
        # The user's expression is the one that called the outermost method of the class.
        helpers = 0
        for caller in _outwards(frame):
            if id(caller.f_code) in methods:
                frame, helpers = caller.f_back, 0
            elif (helpers := helpers + 1) > MOST_HELPERS:
                break
        sighting.place = self.locate(frame)

    @staticmethod
    def _makes(frame: FrameType, value: Any) -> bool:
        return frame.f_locals.get(next(iter(frame.f_code.co_varnames), "")) is value


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _arguments(frame: FrameType) -> list[tuple[int, Any]]:
    names = frame.f_code.co_varnames[: frame.f_code.co_argcount]
    given = map(local_variables(frame).get, names) if names else ()
    return [(id(x), x if isinstance(x, (float, int)) else None) for x in given]
