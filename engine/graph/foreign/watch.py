"""Sees another engine's Values being made under `trace`.

Such an engine calls no hook of ours, and its class is not ours to change. So a profile function
waits for an `__init__` to return. What it sees is kept here, beside the Values.
"""

import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from operator import attrgetter
from types import CodeType, FrameType, FunctionType
from typing import Any

from engine.graph.foreign.layout import GRADIENT_NAMES, NUMBER_NAMES, attributes
from engine.value import Value, next_serial

# A method may reach __init__ through this many helpers, as in __mul__, Mul.apply, __init__.
MOST_HELPERS = 3


@dataclass(slots=True)
class Sighting:
    """How one Value was made."""

    serial: int
    keeper: Any  # a weak reference that removes the sighting, or else the Value itself
    place: Any = None
    method: CodeType | None = None
    arguments: tuple[tuple[int, Any], ...] = ()  # the id of each, and itself if it is a number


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
            sys.setprofile(self)

    def stop(self) -> None:
        """Take the profile function away again."""
        if sys.getprofile() is self:
            sys.setprofile(None)

    def key_function(self) -> Callable[[Any], int]:
        """What gives the serial number of a Value of any engine that has been seen."""
        if not self.kinds:
            return attrgetter("serial")
        return lambda value: value.serial if isinstance(value, Value) else _sight(value).serial

    def __call__(self, frame: FrameType, event: str, result: Any) -> None:
        if event == "return" and frame.f_code.co_name == "__init__" and frame.f_code.co_argcount:
            made = frame.f_locals.get(frame.f_code.co_varnames[0])
            if type(made) in self.kinds or self._is_new_kind(made):
                self._record(made, frame)

    def _is_new_kind(self, made: Any) -> bool:
        kind = type(made)
        if issubclass(kind, Value) or not (hasattr(kind, "__add__") or hasattr(kind, "__mul__")):
            return False
        names = attributes(made).keys()
        if names.isdisjoint(NUMBER_NAMES) or names.isdisjoint(GRADIENT_NAMES):
            return False
        members = [member for base in kind.__mro__ for member in vars(base).values()]
        self.kinds[kind] = {id(x.__code__) for x in members if type(x) is FunctionType}
        return True

    def _record(self, value: Any, frame: Any) -> None:
        while frame.f_back and frame.f_code.co_name == "__init__" and self._makes(frame, value):
            frame = frame.f_back
        methods, helpers, outer = [], 0, frame
        while outer and helpers <= MOST_HELPERS:
            helpers += 1
            if id(outer.f_code) in self.kinds[type(value)]:
                methods.append(outer)
                helpers = 0
            outer = outer.f_back
        # The innermost method is the op. The user's expression is what called the outermost.
        maker = methods[0] if methods else frame
        code, variables = maker.f_code, maker.f_locals
        given = [variables.get(name) for name in code.co_varnames[: code.co_argcount]]
        sighting = _sight(value)
        sighting.method = code
        sighting.arguments = tuple((id(x), x if isinstance(x, Real) else None) for x in given)
        sighting.place = self.locate(methods[-1].f_back if methods else frame)

    @staticmethod
    def _makes(frame: FrameType, value: Any) -> bool:
        return frame.f_locals.get(next(iter(frame.f_code.co_varnames), "")) is value
