"""Noticing that a function draws random numbers."""

import inspect
import random
import sys
from contextlib import suppress
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from engine.support.standin import StandIn
from engine.value import Value

_MOST_OBJECTS = 5000


def generator_states(function: object) -> list[object]:
    """The states of the global generators, and of those that the function can reach by name."""
    states: list[object] = [random.getstate(), _numpy_state(np.random.get_state(legacy=False))]
    reached, seen = [function], {id(function)}
    for thing in reached:
        if isinstance(thing, random.Random):
            with suppress(NotImplementedError):  # the system's generator has no state
                states.append(thing.getstate())
        elif isinstance(thing, np.random.Generator):
            states.append(_numpy_state(thing.bit_generator.state))
        elif isinstance(thing, np.random.RandomState):
            states.append(_numpy_state(thing.get_state(legacy=False)))
        elif len(reached) < _MOST_OBJECTS:
            for part in _parts(thing):
                if id(part) not in seen:
                    seen.add(id(part))
                    reached.append(part)
    return states


def _parts(thing: Any) -> list[Any]:
    if (
        isinstance(thing, (Value, StandIn))
        or isinstance(thing, (FunctionType, type))
        and _is_library(thing)
    ):
        return []
    if inspect.isfunction(thing):
        return _named_by(thing)
    if isinstance(thing, (list, tuple, dict)):
        items = thing.values() if isinstance(thing, dict) else thing
        is_data = len(items) > 100 or all(
            isinstance(x, (Value, StandIn, float, int)) for x in items
        )
        return [] if is_data else list(items)
    if isinstance(thing, partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if inspect.isroutine(thing):
        return [getattr(thing, "__self__", None), getattr(thing, "__func__", None)]
    if isinstance(thing, type):
        return [*vars(thing).values(), *thing.__bases__]
    if isinstance(thing, ModuleType) or type(thing).__module__ == "engine.jit.machine":
        return []
    attributes = getattr(thing, "__dict__", None)
    return [type(thing), *attributes.values()] if isinstance(attributes, dict) else []


def _named_by(function: FunctionType) -> list[Any]:
    parts = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            parts.append(cell.cell_contents)
    codes = [function.__code__]
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
    names = [name for code in codes for name in code.co_names]
    parts += map(function.__globals__.get, names)
    modules = [part for part in parts if isinstance(part, ModuleType)]
    return parts + [vars(module).get(name) for module in modules for name in names]


def _is_library(code: Any) -> bool:
    package = (getattr(code, "__module__", None) or "").partition(".")[0]
    return package in ("engine", "nn", "numpy") or package in sys.stdlib_module_names


def _numpy_state(state: Any) -> object:
    if isinstance(state, dict):
        return [_numpy_state(part) for part in state.values()]
    return state.tobytes() if isinstance(state, np.ndarray) else state
