"""A snapshot of all that a function can reach, to see what it changes and to put that back."""

import gc
import inspect
import random
import sys
from array import array
from collections import deque
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from heapq import heappop, heappush
from io import IOBase
from math import prod
from numbers import Real
from operator import attrgetter, is_
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from engine.jit.standins import OUR_PACKAGES
from engine.rows import as_column
from engine.support.standin import StandIn
from engine.value import Value

_MOST_OBJECTS = 20_000  # the search ends here, so that a large data set nearby does not slow it
_LARGEST_ARRAY = 100_000  # likewise, a larger one is saved only if the caller asks
_LARGEST_TENSOR, _MOST_TENSORS = 10_000, 20  # other libraries' arrays are slower to read
_PLAIN = {float, int, bool, str, bytes, type(None)}
_ABSENT = object()  # the content of a variable that has no value
# Objects of these packages change by themselves, or hold the program's plumbing and not its data.
_PLUMBING = ("logging", "threading", "queue", "asyncio", "concurrent", "tqdm", "ipykernel")


def same(x: object, y: object) -> bool:
    """Whether these are one object, or equal numbers: the engine turns a `.data` of 1 into 1.0."""
    return x is y or issubclass(type(x), Real) and issubclass(type(y), Real) and x == y


def is_opaque(kind: type) -> bool:
    """Whether such objects change unseen as they are used, as a generator or a queue does."""
    is_iterator = inspect.ismethoddescriptor(getattr(kind, "__next__", None))  # written in C
    is_source = is_iterator and not issubclass(kind, IOBase) or kind is random.SystemRandom
    return is_source or _package(kind) in ("queue", "tqdm")


class Place(NamedTuple):
    """Something that code can change, such as a list or one attribute, as a list of contents."""

    read: Callable[[], list[Any]]
    write: Callable[[list[Any]], object]
    saved: list[Any]
    container: object  # None for variables

    def changed(self) -> bool:
        now, saved = self.read(), self.saved
        return len(now) != len(saved) or not (
            all(map(is_, now, saved)) or all(map(same, now, saved))
        )


class Snapshot:
    """Follows variables, attributes and containers from `root`, but not into libraries' code.

    The objects in `skipped` are not entered. The numbers in Values are saved only if `moving` is
    given, and it names those that are free to change. `large` are ids of arrays to save anyway.
    """

    def __init__(
        self,
        root: object,
        skipped: Iterable[object] = (),
        moving: Collection[Value] | None = None,
        large: Collection[int] = (),
    ) -> None:
        self.values: set[Value] = set()
        self.kinds: set[type] = set()  # of all the objects found
        self.places: list[Place] = []
        self._attributes: list[tuple[dict[str, Any], dict[str, Any]]] = []  # and a copy of them
        self._arrays: list[tuple[Any, Any]] = []  # likewise
        self._generators: list[Any] = [random, np.random]
        self._tensors = 0
        self._home, self._large = _package(root), large
        self.ids = {id(root), *map(id, skipped)}  # of all the objects found
        self._search(root)
        if moving is not None:
            still = list(self.values.difference(moving))
            self._add(
                lambda: list(map(attrgetter("data"), still)),
                lambda saved: list(map(setattr, still, ["data"] * len(still), saved)),
            )
        self._states = list(map(_state_of, self._generators))

    def _search(self, root: object) -> None:
        """Objects with few siblings come first, so that rows of data cannot crowd out the model."""
        waiting, entered = [(1, 0, [root])], 0
        while waiting and entered < _MOST_OBJECTS:
            crowd, _, siblings = heappop(waiting)
            for thing in siblings:
                parts, entered = self._enter(thing), entered + 1
                self.kinds |= (kinds := set(map(type, parts)))
                if kinds == {Value}:  # a neuron's weights, say
                    self.values.update(parts)
                elif not kinds <= _PLAIN and entered < _MOST_OBJECTS:
                    new = {
                        id(x): x for x in parts if type(x) not in _PLAIN and id(x) not in self.ids
                    }
                    self.ids.update(new)
                    heappush(waiting, (crowd * len(new), entered, list(new.values())))

    def changed(self) -> bool:
        """Whether anything but a random generator has changed."""
        return bool(self.changed_arrays()) or any(map(Place.changed, self.places))

    def drew_random_numbers(self) -> bool:
        return _comparable(list(map(_state_of, self._generators))) != _comparable(self._states)

    def holds_a_stand_in(self) -> bool:
        kinds = self.kinds | {type(value.data) for value in self.values}
        return any(issubclass(kind, StandIn) for kind in kinds)

    def restore(self) -> None:
        for place in filter(Place.changed, self.places):
            place.write(place.saved)
        for now, copy in self.changed_arrays():
            now[...] = copy
        if self.drew_random_numbers():
            list(map(_set_state, self._generators, self._states))

    def tidy(self) -> None:
        """Like `restore`, but two things stay: a log of plain things, and new weights."""
        for attributes, saved in self._attributes:
            if new := {name: x for name, x in attributes.items() if x is not saved.get(name)}:
                weights = {name: x for name, x in new.items() if _is_new_weights(x, self.values)}
                _refill(attributes, _flattened(saved | weights))
        for place in filter(Place.changed, self.places):
            if Snapshot(place.read(), place.saved).holds_a_stand_in():
                place.write(place.saved)

    def changed_arrays(self) -> list[tuple[Any, Any]]:
        return [(now, copy) for now, copy in self._arrays if now.tobytes() != copy.tobytes()]

    def _add(self, read: Any, write: Any, container: object = None) -> list[Any]:
        self.places.append(Place(read, write, read(), container))
        return self.places[-1].saved

    def _enter(self, thing: Any) -> list[Any]:
        """Save what can change in one object, and give the objects that it holds."""
        kind = type(thing)  # not isinstance, which a stand-in answers as the number would
        if issubclass(kind, Value):
            self.values.add(thing)
        elif issubclass(kind, (random.Random, np.random.Generator, np.random.RandomState)):
            self._generators += [thing] * (kind is not random.SystemRandom)  # that has no state
        elif kind in (list, tuple, dict):
            return self._items(thing)
        elif kind is CellType:
            return self._variables(thing, ["cell_contents"])
        elif kind is FunctionType and not self._is_library(thing):
            return self._named_by(thing)
        elif issubclass(kind, type) and not self._is_library(thing):
            return [*self._variables(thing, list(vars(thing))), *thing.__bases__]
        elif hasattr(kind, "cache_clear"):  # as from functools.cache
            return self._add(partial(gc.get_referents, thing), lambda _: thing.cache_clear(), thing)
        elif _package(kind) == "engine" and not issubclass(kind, StandIn):  # an Op, or a Jitted
            return [getattr(thing, name, None) for name in ("function", "value", "partials")]
        elif inspect.isroutine(thing) or kind in (property, partial):
            names = "__self__", "__func__", "__wrapped__", "fget", "func", "args", "keywords"
            return [getattr(thing, name, None) for name in names]
        elif not issubclass(kind, (type, ModuleType, StandIn)) and _package(kind) not in _PLUMBING:
            return self._items(thing) + self._attributes_of(thing)
        return []

    def _items(self, thing: Any) -> list[Any]:
        if isinstance(thing, (tuple, frozenset)):
            return list(thing)
        if isinstance(thing, (list, deque, set, array)):
            return self._add(partial(list, thing), partial(_refill, thing), thing)
        if isinstance(thing, dict):
            return self._add(partial(_flattened, thing), partial(_refill, thing), thing)
        if isinstance(thing, np.ndarray) and thing.dtype == object:
            return self._add(lambda: thing.ravel().tolist(), partial(_refill, thing), thing)
        if isinstance(thing, np.ndarray):
            if thing.size <= _LARGEST_ARRAY or id(thing) in self._large:
                self._arrays.append((thing, thing.copy()))
            return [thing.base]  # the array that it is a view of
        if self._tensors < _MOST_TENSORS and _is_small_tensor(thing):
            self._tensors += 1  # we can see that it changes, but cannot put it back
            self._add(lambda: [hash(repr(as_column(thing).tolist()))], lambda _: None, thing)
        return []

    def _attributes_of(self, thing: Any) -> list[Any]:
        kind, attributes = type(thing), getattr(thing, "__dict__", None)
        names = [name for base in kind.__mro__ for name in vars(base).get("__slots__", ())]
        slots = [name for name in names if inspect.ismemberdescriptor(getattr(kind, name, None))]
        found = [kind, *(self._variables(thing, slots) if slots else ())]
        if type(attributes) is not dict:
            return found
        if not self._is_library(kind) or _package(kind) in ("nn", "types"):
            self._attributes.append((attributes, dict(attributes)))
        return found + self._items(attributes)

    def _variables(self, owner: Any, names: list[str]) -> list[Any]:
        """Save some attributes of a module, a class, a closure's cell or an object with slots."""

        def read(name: str) -> Any:
            with suppress(KeyError, AttributeError, ValueError):
                return vars(owner)[name] if isinstance(owner, type) else getattr(owner, name)
            return _ABSENT

        def write(saved: list[Any]) -> None:
            put: Any = setattr if isinstance(owner, type) else object.__setattr__  # even if frozen
            for name, content in zip(names, saved):
                if read(name) is not content:
                    delattr(owner, name) if content is _ABSENT else put(owner, name, content)

        return self._add(lambda: list(map(read, names)), write)

    def _named_by(self, function: FunctionType) -> list[Any]:
        """A function's defaults and closure, the globals that it names, and `module.name`."""
        codes = [function.__code__]
        for code in codes:
            codes += filter(inspect.iscode, code.co_consts)
        names = list({name for code in codes for name in code.co_names})
        if "globals" in names:  # as in globals()["rate"]
            names += [text for code in codes for text in code.co_consts if type(text) is str]
        found = self._variables(_AsAttributes(function.__globals__), names)
        for module in filter(inspect.ismodule, found):
            if not self._is_library(module):
                found = found + self._variables(_AsAttributes(vars(module)), names)
        defaults = self._variables(function, ["__defaults__", "__kwdefaults__"])
        return [*found, *defaults, function.__closure__, vars(function)]

    def _is_library(self, code: Any) -> bool:
        package = _package(code)
        if package in OUR_PACKAGES or package in sys.stdlib_module_names:
            return True
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package != self._home and ("site-packages" in file or "dist-packages" in file)


def _package(code: Any) -> str:
    name = code.__name__ if type(code) is ModuleType else getattr(code, "__module__", None)
    if type(code) is FunctionType:  # where it was written, whatever `functools.wraps` says
        name = code.__globals__.get("__name__")
    return str(name).partition(".")[0]


def _is_small_tensor(thing: Any) -> bool:
    """Whether this is another library's array, such as pandas' or PyTorch's, and quick to read."""
    kind = type(thing)
    if not issubclass(kind, np.generic) and (hasattr(kind, "tolist") or hasattr(kind, "to_numpy")):
        with suppress(Exception):  # a sparse tensor, say, has no list to give
            return prod(thing.shape) <= _LARGEST_TENSOR and as_column(thing).tolist() is not None
    return False


def _is_new_weights(thing: object, known: set[Value]) -> bool:
    found = Snapshot([thing])
    new = found.values - known
    return bool(new) and all(value.is_leaf for value in new) and not found.holds_a_stand_in()


class _AsAttributes:
    """Shows the entries of a dict as attributes."""

    def __init__(self, entries: dict[str, Any]) -> None:
        self.__dict__ = entries


def _flattened(entries: dict[Any, Any]) -> list[Any]:
    return [*entries, *entries.values()]


def _refill(container: Any, saved: list[Any]) -> None:
    if isinstance(container, dict):  # never emptied, as another thread may be reading it
        entries = dict(zip(saved, saved[len(saved) // 2 :]))
        for key in container.keys() - entries.keys():
            del container[key]
        for key, content in entries.items():
            container[key] = content
    elif isinstance(container, np.ndarray):
        container.flat[:] = np.fromiter(saved, object, len(saved))
    elif isinstance(container, set):
        container.clear()
        container.update(saved)
    else:
        container *= 0
        container.extend(saved)


def _state_of(generator: Any) -> object:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    is_numpy = hasattr(generator, "get_state")
    return generator.get_state(legacy=False) if is_numpy else generator.getstate()


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        (generator.set_state if hasattr(generator, "get_state") else generator.setstate)(state)


def _comparable(state: Any) -> object:
    if isinstance(state, (dict, list)):
        return list(map(_comparable, state.values() if isinstance(state, dict) else state))
    return state.tobytes() if isinstance(state, np.ndarray) else state
