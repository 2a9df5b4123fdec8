"""A snapshot of all that a function can reach, to see what it changes and to put that back."""

import inspect
import random
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import repeat
from numbers import Real
from operator import attrgetter, is_
from types import CellType, FunctionType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from engine.jit.standins import OUR_PACKAGES
from engine.support.standin import StandIn
from engine.value import Value

_MOST_OBJECTS = 20_000  # the search ends here, so that a large data set nearby does not slow it
_LARGEST_ARRAY = 100_000  # likewise
_PLAIN = {float, int, bool, str, bytes, type(None)}
_ABSENT = object()  # the content of a variable that has no value


class Place(NamedTuple):
    """Something that code can change: a list, some variables, or an object's attributes."""

    read: Callable[[], list[Any]]
    write: Callable[[list[Any]], object]
    saved: list[Any]
    is_attributes: bool

    def changed(self) -> bool:
        now = self.read()
        if len(now) != len(self.saved):
            return True
        return not (all(map(is_, now, self.saved)) or all(map(same, now, self.saved)))


def same(x: object, y: object) -> bool:
    """Whether these are one object, or equal numbers: the engine turns a `.data` of 1 into 1.0."""
    return x is y or issubclass(type(x), Real) and issubclass(type(y), Real) and x == y


class Snapshot:
    """Follows variables, attributes and containers from `root`, but stays out of libraries.

    The objects in `skipped` are not entered. The numbers in Values are saved only if `moving` is
    given, and it names those that are free to change.
    """

    def __init__(
        self, root: object, skipped: Iterable[object] = (), moving: Collection[Value] | None = None
    ) -> None:
        self.values: set[Value] = set()
        self._has_stand_in = False
        self._places: list[Place] = []
        self._arrays: list[tuple[Any, Any]] = []
        self._generators: list[Any] = [random, np.random]
        self._home = _package(root)
        reached, seen = [root], {id(root), *map(id, skipped)}
        for thing in reached:
            parts = self._enter(thing)
            kinds = set(map(type, parts))
            if kinds == {Value}:  # a neuron's weights, say
                self.values.update(parts)
            elif not kinds <= _PLAIN and len(reached) < _MOST_OBJECTS:
                fresh = {id(x): x for x in parts if type(x) not in _PLAIN and id(x) not in seen}
                seen.update(fresh)
                reached += fresh.values()
        if moving is not None:
            still = list(self.values.difference(moving))
            self._add(
                lambda: list(map(attrgetter("data"), still)),
                lambda saved: list(map(setattr, still, repeat("data"), saved)),
            )
        self._states = list(map(_state_of, self._generators))

    def changed(self) -> bool:
        """Whether anything but a random generator has changed."""
        arrays_differ = any(array.tobytes() != copy.tobytes() for array, copy in self._arrays)
        return arrays_differ or any(place.changed() for place in self._places)

    def has_stand_in(self) -> bool:
        return self._has_stand_in or any(isinstance(x.data, StandIn) for x in self.values)

    def drew_random_numbers(self) -> bool:
        return list(map(_state_of, self._generators)) != self._states

    def restore(self) -> None:
        for place in filter(Place.changed, self._places):
            place.write(place.saved)
        for array, copy in self._arrays:
            if array.tobytes() != copy.tobytes():
                array[...] = copy

    @contextmanager
    def undoing(self) -> Iterator[None]:
        """Put back what the code inside changes. If it succeeds, a log of plain things stays."""
        try:
            yield
        except BaseException:
            self.restore()
            raise
        for place in filter(Place.changed, self._places):
            if place.is_attributes or Snapshot(place.read(), place.saved).has_stand_in():
                place.write(place.saved)

    def _add(self, read: Any, write: Any, is_attributes: bool = False) -> list[Any]:
        self._places.append(Place(read, write, read(), is_attributes))
        return self._places[-1].saved

    def _enter(self, thing: Any) -> list[Any]:
        """Save what can change in one object, and give the objects that it holds."""
        kind = type(thing)  # not isinstance, which a stand-in answers as the number would
        if issubclass(kind, StandIn):
            self._has_stand_in = True
        elif issubclass(kind, Value):
            self.values.add(thing)
        elif issubclass(kind, (random.Random, np.random.Generator, np.random.RandomState)):
            self._generators.append(thing)
        elif kind is ModuleType or kind is CellType:
            return self._variables(thing, ["cell_contents"]) if kind is CellType else []
        elif kind is FunctionType and not self._is_library(thing):
            return self._named_by(thing)
        elif kind is partial:
            return [thing.func, thing.args, thing.keywords]
        elif inspect.isroutine(thing) or kind is property:
            names = "__self__", "__func__", "__wrapped__", "fget"
            return [getattr(thing, name, None) for name in names]
        elif issubclass(kind, type):
            own = not self._is_library(thing)
            return [*self._variables(thing, list(vars(thing))), *thing.__bases__] if own else []
        else:
            return self._items(thing) + self._attributes(thing)
        return []

    def _items(self, thing: Any) -> list[Any]:
        if isinstance(thing, (tuple, frozenset)):
            return list(thing)
        if isinstance(thing, (list, deque, set)):
            return self._add(partial(list, thing), partial(_refill, thing))
        if isinstance(thing, dict):
            return self._add(partial(_flattened, thing), partial(_refill, thing))
        if isinstance(thing, np.ndarray) and thing.dtype == object:
            return self._add(lambda: thing.ravel().tolist(), partial(_refill, thing))
        if isinstance(thing, np.ndarray) and thing.size <= _LARGEST_ARRAY:
            self._arrays.append((thing, thing.copy()))
        return []

    def _attributes(self, thing: Any) -> list[Any]:
        kind: Any = type(thing)
        if _package(kind) == "engine":  # an Op or a jitted function
            return [getattr(thing, name, None) for name in ("function", "value", "partials")]
        is_ours = _package(kind) == "nn" or hasattr(kind, "parameters") or kind is SimpleNamespace
        if self._is_library(kind) and not is_ours:
            return []
        found = [kind, *(self._variables(thing, _slots(kind), True) if _slots(kind) else ())]
        if hasattr(thing, "__dict__"):
            held = vars(thing)
            found += self._add(partial(_flattened, held), partial(_refill, held), True)
        return found

    def _variables(self, owner: Any, names: list[str], is_attributes: bool = False) -> list[Any]:
        """Save some attributes of a module, a class, a closure's cell or an object with slots."""

        def read(name: str) -> Any:
            with suppress(KeyError, AttributeError, ValueError):
                return vars(owner)[name] if isinstance(owner, type) else getattr(owner, name)
            return _ABSENT

        def write(saved: list[Any]) -> None:
            for name, content in zip(names, saved):
                if read(name) is not content:
                    delattr(owner, name) if content is _ABSENT else setattr(owner, name, content)

        return self._add(lambda: list(map(read, names)), write, is_attributes)

    def _named_by(self, function: FunctionType) -> list[Any]:
        """A function's defaults and closure, the globals that it names, and `module.name`."""
        codes = [function.__code__]
        for code in codes:
            codes += filter(inspect.iscode, code.co_consts)
        names = list({name for code in codes for name in code.co_names})
        found = self._variables(_as_attributes(function.__globals__), names)
        for module in filter(inspect.ismodule, found):
            if not self._is_library(module):
                found = found + self._variables(_as_attributes(vars(module)), names)
        defaults = function.__defaults__, function.__kwdefaults__
        return [*found, *defaults, function.__closure__, vars(function)]

    def _is_library(self, code: Any) -> bool:
        package = _package(code)
        if package in OUR_PACKAGES or package in sys.stdlib_module_names:
            return True
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package != self._home and ("site-packages" in file or "dist-packages" in file)


def _package(code: Any) -> str:
    name = code.__name__ if type(code) is ModuleType else getattr(code, "__module__", None)
    return str(name).partition(".")[0]


@cache
def _slots(kind: type) -> list[str]:
    members = (member for base in kind.__mro__[:-1] for member in vars(base).values())
    return [member.__name__ for member in members if type(member) is MemberDescriptorType]


class _as_attributes:
    """Shows the entries of a dict as attributes."""

    def __init__(self, entries: dict[str, Any]) -> None:
        self.__dict__ = entries


def _flattened(entries: dict[Any, Any]) -> list[Any]:
    return [*entries, *entries.values()]


def _refill(container: Any, saved: list[Any]) -> None:
    if isinstance(container, dict):
        entries = dict(zip(saved, saved[len(saved) // 2 :]))
        for key in container.keys() - entries.keys():
            del container[key]
        for key, content in entries.items():  # never emptied, as another thread may be reading
            container[key] = content
    elif isinstance(container, np.ndarray):
        container.flat[:] = np.fromiter(saved, object, len(saved))
    else:
        container.clear()
        (container.update if isinstance(container, set) else container.extend)(saved)


def _state_of(generator: Any) -> object:
    if isinstance(generator, np.random.Generator):
        return _comparable(generator.bit_generator.state)
    if hasattr(generator, "get_state"):
        return _comparable(generator.get_state(legacy=False))
    return None if isinstance(generator, random.SystemRandom) else generator.getstate()


def _comparable(state: Any) -> object:
    if isinstance(state, dict):
        return list(map(_comparable, state.values()))
    return state.tobytes() if isinstance(state, np.ndarray) else state
