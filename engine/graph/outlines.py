"""Which nodes a list, dict, array or module holds, noted without keeping any of them alive."""

from __future__ import annotations

import os
import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from inspect import CO_OPTIMIZED
from itertools import islice
from types import FrameType, FunctionType, SimpleNamespace
from typing import Any, TypeAlias

ENGINE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
CALL_METHODS = ("__call__", "forward")
SAMPLE = 100  # a collection is passed over if this many items at its start hold no Value
DEEPEST = 50  # how far collections may lie inside each other, well short of a RecursionError
PLAIN_DATA = frozenset({str, bytes, int, float, bool, type(None), FunctionType})


class Outline:
    """The contents of one collection or module. Each node in it is a number that stands for it."""

    __slots__ = ("items", "suffixes", "shape", "is_module", "module")

    def __init__(self) -> None:
        self.items: list[Item | None] = []
        self.suffixes: list[str] | None = None  # for a dict or a module, how each item is reached
        self.shape: tuple[int, ...] = ()  # for an array
        self.is_module = False
        self.module: weakref.ref[Any] | None = None

    def is_like(self, other: Outline) -> bool:
        """Whether two outlines say the same."""
        same_form = (self.suffixes, self.shape) == (other.suffixes, other.shape)
        return same_form and self.module is other.module and self.items == other.items

    def suffix(self, position: int) -> str:
        """What to write after the collection's name to reach one item: `[2]`, `[0, 1]` or `.w`."""
        if self.suffixes is not None:
            return self.suffixes[position]
        indices: list[int] = []
        for size in reversed(self.shape[1:]):
            position, index = divmod(position, size)
            indices.insert(0, index)
        return str([position, *indices])


Item: TypeAlias = int | Outline
Variable: TypeAlias = tuple[str, Item]


class Outliner:
    """Makes outlines, one for each collection however often it is met."""

    def __init__(
        self,
        kinds: tuple[type, ...],
        key_of: Callable[[Any], int],
        earlier: dict[int, Outline] | None = None,
    ) -> None:
        # An earlier outline of the same collection is used again if nothing in it has changed.
        self._earlier = {} if earlier is None else earlier
        self._kinds, self._key_of = kinds, key_of  # the classes of Values, and a number for each
        self._made: dict[int, tuple[Any, Outline | None]] = {}  # keeping the thing reserves its id

    def variables(self, named: Iterable[tuple[str, Any]]) -> list[Variable]:
        """Those of these variables that may hold a node."""
        found = []
        for name, thing in named:
            item = self.item(thing) if type(thing) not in PLAIN_DATA and name[0] != "_" else None
            if item is not None:
                found.append((name, item))
        return found

    def item(self, thing: Any, depth: int = 0) -> Item | None:
        """The key of a Value, the outline of something that holds Values, or else None."""
        # Only the type is asked, because even isinstance() can run the code of a lazy object.
        kind = type(thing)
        if kind in PLAIN_DATA:
            return None
        if issubclass(kind, self._kinds):
            return self._key_of(thing)
        if id(thing) in self._made:
            return self._made[id(thing)][1]
        outline = Outline()
        contents = self._contents(thing, outline) if depth < DEEPEST else None
        self._made[id(thing)] = thing, None if contents is None else outline
        if contents is None:
            return None
        kinds, key_of = self._kinds, self._key_of
        outline.items = [
            key_of(x) if issubclass(type(x), kinds) else self.item(x, depth + 1) for x in contents
        ]
        if (earlier := self._earlier.get(id(thing))) and earlier.is_like(outline):
            outline = earlier
            self._made[id(thing)] = thing, outline
        self._earlier[id(thing)] = outline
        return outline

    def _contents(self, thing: Any, outline: Outline) -> Iterable[Any] | None:
        kind = type(thing)
        if issubclass(kind, (list, tuple, deque)) and self._has_nodes(thing):
            return thing  # type: ignore[no-any-return]
        if issubclass(kind, dict) and self._has_nodes(thing.values()):
            outline.suffixes = [f"[{key!r}]" for key in thing]
            return list(thing.values())
        if _is_object_array(thing) and self._has_nodes(thing.flat):
            outline.shape = thing.shape
            return thing.flat  # type: ignore[no-any-return]
        if is_module(thing) or kind is SimpleNamespace:
            attributes = {k: x for k, x in getattr(thing, "__dict__", {}).items() if k[:2] != "__"}
            outline.suffixes = [f".{name}" for name in attributes]
            outline.is_module = kind is not SimpleNamespace
            with suppress(TypeError):  # a class with __slots__ may allow no weak reference
                outline.module = weakref.ref(thing)
            return list(attributes.values())
        return None

    def _has_nodes(self, items: Iterable[Any]) -> bool:
        """Judge a collection by how it starts, so that a large data set is quickly passed by."""
        waiting = deque([items])
        for _ in range(SAMPLE):
            for item in islice(waiting.popleft(), SAMPLE):
                kind = type(item)
                if kind in PLAIN_DATA:
                    continue
                if issubclass(kind, self._kinds) or is_module(item) or _is_object_array(item):
                    return True
                if issubclass(kind, (list, tuple, dict)):
                    waiting.append(item.values() if issubclass(kind, dict) else item)
            if not waiting:
                break
        return False


def may_hold_nodes(thing: Any, kinds: tuple[type, ...]) -> bool:
    """Whether this is a Value of one of these classes, or of a type that gets an outline."""
    is_collection = issubclass(
        type(thing), (list, tuple, deque, dict, SimpleNamespace)
    ) or _is_object_array(thing)
    return is_collection or issubclass(type(thing), kinds) or is_module(thing)


def is_module(thing: Any) -> bool:
    """Whether this is like a module of nn: it has parameters(), or a `__call__` or `forward`."""
    kind = type(thing)
    if callable(getattr(kind, "parameters", None)):
        return True
    calls = [getattr(kind, name, None) for name in CALL_METHODS]
    codes = [call.__code__ for call in calls if type(call) is FunctionType]
    return any(not code.co_filename.startswith(ENGINE_FOLDER) for code in codes)  # an Op is none


def _is_object_array(thing: Any) -> bool:
    return type(thing).__name__ == "ndarray" and thing.dtype.kind == "O"


def callers_variables() -> dict[str, Any]:
    """The local and then the global variables of whoever called into the engine."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(ENGINE_FOLDER):
        frame = frame.f_back
    local = local_variables(frame)
    return {**local, **frame.f_globals, **local}


def local_variables(frame: FrameType) -> dict[str, Any]:
    """A copy of a frame's variables."""
    snapshot, code = frame.f_locals, frame.f_code
    found = dict(snapshot)
    # Before Python 3.13, asking leaves a copy on the frame, which would keep a graph alive after
    # `del y`. It is emptied, unless a debugger or the function itself is using it.
    is_copy = type(snapshot) is dict and code.co_flags & CO_OPTIMIZED
    if is_copy and frame.f_trace is None and "locals" not in code.co_names:
        snapshot.clear()
    return found


def counts_as_name(name: Any) -> bool:
    """False for private variables, and for IPython's past results in `_`, `_7` and `Out`."""
    return isinstance(name, str) and name.isidentifier() and name[0] != "_" and name != "Out"
